//go:build integration && linux

package faults

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// checkWrites compares the answers that callers got with the database, the shop's log and the repository.
func (c *campaign) checkWrites(b database) {
	effects := map[effect]map[string]int{
		aComment:     tally(rows[string](b, `SELECT body FROM comments`)),
		aProject:     tally(rows[string](b, `SELECT name FROM projects`)),
		anAttachment: tally(rows[string](b, `SELECT title FROM assets WHERE attachment_id IS NOT NULL`)),
		anIssue:      tally(rows[string](b, `SELECT title FROM issues`)),
		anOrder:      tally(c.shop.log),
	}
	receipts := tally(rows[string](b, `SELECT key FROM receipts`))
	type asset struct{ ID, Title, SHA256 string }
	byID, byTitle := map[string]string{}, map[string]string{}
	for _, a := range rows[asset](b, `SELECT id, title, sha256 FROM assets`) {
		byID[a.ID], byTitle[a.Title] = a.SHA256, a.SHA256
	}
	for _, made := range c.calls {
		if made.artifact != nil && byID[made.artifact.ArtifactID] != made.artifact.SHA256 {
			c.violated("acknowledged", "the artifact of %s is not there: %v", made.mark, *made.artifact)
		}
		if made.effect == noEffect {
			continue
		}
		happened, receipted := effects[made.effect][made.mark], receipts[made.mark] > 0
		sum := sha256.Sum256([]byte(made.mark))
		switch {
		case happened > 1:
			c.violated("once", "the %s %s, sent %d times, happened %d times", made.effect, made.mark, made.sends, happened)
		case happened == 0 && made.fate == acknowledged:
			c.violated("acknowledged", "the %s %s is not there", made.effect, made.mark)
		case happened == 1 && !receipted && !made.byCodex:
			c.violated("receipts", "the %s %s has no receipt", made.effect, made.mark)
		case happened == 0 && receipted && made.effect != anOrder: // an order's receipt is written before the order is sent
			c.violated("receipts", "the %s %s has a receipt, and did not happen", made.effect, made.mark)
		case happened == 1 && made.effect == anAttachment && byTitle[made.mark] != hex.EncodeToString(sum[:]):
			c.violated("acknowledged", "the attachment %s is not the file that was sent", made.mark)
		}
	}
	for _, key := range rows[string](b, `SELECT key FROM receipts WHERE name = 'shop__placeOrder' AND key LIKE 'mark-%' AND NOT `+
		b.unknownOutcome()) {
		if effects[anOrder][key] == 0 {
			c.violated("receipts", "the order %s has a receipt with an answer, and is not in the shop's log", key)
		}
	}
	c.checkBranches(b)
}

// unknownOutcome is the SQL condition for a receipt whose outside call never got its answer.
func (b database) unknownOutcome() string {
	if b.c.postgres != nil {
		return `(encode(response, 'escape') LIKE '%api_outcome_unknown%')`
	}
	return `(CAST(response AS TEXT) LIKE '%api_outcome_unknown%')`
}

// checkBranches checks that each pushed commit is on its branch, or was when that was merged. An unfinished run's commit may have
// been replaced by a later one that contains its work.
func (c *campaign) checkBranches(b database) {
	type run struct{ ID, Status, Facts, Issue, ProjectID, Merged string }
	c.refresh(c.company.forgeCopy)
	for _, r := range rows[run](b, `SELECT r.id, r.status, r.facts, i.identifier, i.project_id, i.merged
		FROM runs r JOIN issues i ON i.id = r.issue_id WHERE r.facts LIKE '%"delivery":"pushed"%'`) {
		repository, facts := c.company.repositories()[r.ProjectID], decode[struct{ Branch, HeadCommit string }](c, r.Facts)
		tip := facts.Branch
		if r.Merged != "" {
			tip = c.task(r.Issue).tip
		}
		trail := func(revision string) []string {
			lines, _ := c.git(repository, "show", revision+":"+trailFile(r.Issue))
			return strings.Fields(lines)
		}
		pushed, atTip := trail(facts.HeadCommit), tally(trail(tip))
		lost := slices.ContainsFunc(pushed, func(mark string) bool { return atTip[mark] == 0 })
		// The forge no longer serves a commit that was replaced.
		if r.Status != "succeeded" && (len(pushed) > 0 || repository == c.company.forgeCopy) && !lost {
			continue
		}
		if commits, err := c.git(repository, "rev-list", tip); !strings.Contains(commits, facts.HeadCommit) {
			c.violated("acknowledged", "the run %s pushed %s, which %s lacks (%v)", r.ID, facts.HeadCommit, facts.Branch, err)
		}
	}
}
