package issue

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// quotedText matches Markdown code and block quotes. An @name inside them is not a mention.
var quotedText = regexp.MustCompile("(?ms)^ {0,3}```.*?(^ {0,3}```|\\z)|`[^`\n]*`|^ {0,3}>[^\n]*")

func wakeMentioned(ctx context.Context, tx *store.Tx, actor control.Actor, on db.Issue, body string) error {
	if actor.Type == control.ActorSystem || !strings.Contains(body, "@") {
		return nil
	}
	agents, err := tx.ListAgentNames(ctx, on.CompanyID)
	if err != nil {
		return err
	}
	for _, agentID := range mentioned(body, agents) {
		if agentID != ptr.Value(on.AssigneeAgentID) {
			if err := org.CheckDelegation(ctx, tx.Queries, actor, agentID); err != nil {
				return err
			}
		}
		if err := wake.Agent(ctx, tx, actor, on, agentID, wake.Mention); err != nil {
			return err
		}
	}
	return nil
}

// mentioned returns the ids of the agents whose full name follows an @ in body, ignoring case. If several names match at the
// same @, only the longest counts.
func mentioned(body string, agents []db.ListAgentNamesRow) (ids []string) {
	slices.SortFunc(agents, func(a, b db.ListAgentNamesRow) int { return cmp.Compare(len(b.NameKey), len(a.NameKey)) })
	text := strings.ToLower(quotedText.ReplaceAllString(body, " "))
	for {
		before, rest, found := strings.Cut(text, "@")
		if !found {
			return ids
		}
		text = rest
		if last, _ := utf8.DecodeLastRuneInString(before); inName(last) {
			continue // the @ is part of an email address or a path
		}
		at := slices.IndexFunc(agents, func(agent db.ListAgentNamesRow) bool {
			after, named := strings.CutPrefix(rest, agent.NameKey)
			next, _ := utf8.DecodeRuneInString(after)
			return named && !inName(next)
		})
		if at >= 0 && !slices.Contains(ids, agents[at].ID) {
			ids = append(ids, agents[at].ID)
		}
	}
}

// inName reports whether r can be part of a name, so that a mention cannot start or end next to it.
func inName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_/", r)
}
