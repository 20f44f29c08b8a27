package forgetest

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/forge"
)

const (
	pendingReview = "PENDING"
	noDrafts      = "Draft pull requests are not supported in this repository."
	secondPending = "User can only have one pending review per pull request"
)

func (s *standIn) addPull(repo *repository, author *account, text forge.Text, added *pull) (*issue, error) {
	for _, other := range repo.issues {
		if p := other.pull; other.open && p != nil && p.headRepo == added.headRepo && p.head == added.head && p.base == added.base {
			return nil, invalid(fmt.Sprintf("A pull request already exists for %s:%s.", p.headRepo.owner.login, p.head))
		}
	}
	head, err := added.headRepo.git("rev-parse", "--verify", "refs/heads/"+added.head)
	if err != nil {
		return nil, invalidField("head")
	}
	if _, err := repo.git("rev-parse", "--verify", "refs/heads/"+added.base); err != nil {
		return nil, invalidField("base")
	}
	if _, err := repo.git("merge-base", "--is-ancestor", head, "refs/heads/"+added.base); err == nil {
		return nil, invalid(fmt.Sprintf("No commits between %s and %s", added.base, added.head))
	}
	if added.draft && repo.noDrafts {
		return nil, invalid(noDrafts)
	}
	opened := s.addIssue(repo, author, text)
	opened.pull = added
	return opened, opened.moveHead(head)
}

func (s *standIn) mergePull(issue *issue, style MergeStyle) error {
	pull, repo, base := issue.pull, issue.repo, "refs/heads/"+issue.pull.base
	if !issue.open || pull.draft {
		return errors.New("a closed or draft pull request cannot be merged")
	}
	tree, err := repo.git("merge-tree", "--write-tree", base, pull.headCommit)
	if err != nil {
		return fmt.Errorf("the pull request has a conflict: %w", err)
	}
	args := []string{"commit-tree", tree, "-m", fmt.Sprintf("%s (#%d)", issue.Title, issue.number), "-p", base}
	if style == MergeCommit {
		args = append(args, "-p", pull.headCommit)
	}
	if pull.mergeCommit, err = repo.git(args...); err != nil {
		return err
	}
	issue.open, issue.updated = false, now()
	if _, err := repo.git("update-ref", base, pull.mergeCommit); err != nil {
		return err
	}
	return s.followBranches(repo)
}

func (i *issue) diff(commit string, paths ...string) (string, error) {
	return runGit(i.repo.dir, "", append([]string{"diff", i.pull.baseCommit + "..." + commit, "--"}, paths...)...)
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)\S* \+(\d+)`)

// hunkTo returns the part of a file's diff that ends at the place, or "" if the place is not within one hunk.
func hunkTo(diff string, place forge.Place) string {
	otherSide, group := "-", 2
	if place.Old {
		otherSide, group = "+", 1
	}
	var hunk string
	var first, next int64
	for line := range strings.Lines(diff) {
		if header := hunkHeader.FindStringSubmatch(line); header != nil {
			first, _ = strconv.ParseInt(header[group], 10, 64) // the pattern allows only digits
			hunk, next = line, first
			continue
		}
		if hunk == "" {
			continue
		}
		hunk += line
		if strings.HasPrefix(line, otherSide) || strings.HasPrefix(line, `\`) {
			continue
		}
		if next == place.Line && cmp.Or(place.StartLine, place.Line) >= first {
			return strings.TrimSuffix(hunk, "\n")
		}
		next++
	}
	return ""
}

// pendingOf returns the account's unsubmitted review, or nil.
func (p *pull) pendingOf(author *account) *review {
	if i := slices.IndexFunc(p.reviews, func(r *review) bool { return r.author == author && r.state == pendingReview }); i >= 0 {
		return p.reviews[i]
	}
	return nil
}

// addReview goes on with the author's pending review, if there is one.
func (s *standIn) addReview(issue *issue, author *account, state string, draft forge.ReviewDraft) (*review, error) {
	pull := issue.pull
	commit := cmp.Or(draft.Commit, pull.headCommit)
	var lines []*lineComment
	for _, line := range draft.Lines {
		diff, err := issue.diff(commit, line.Path)
		if err != nil || diff == "" {
			return nil, unprocessable("Path could not be resolved")
		}
		hunk := hunkTo(diff, line.Place)
		if hunk == "" && line.Line != 0 {
			return nil, unprocessable("Line could not be resolved")
		}
		lines = append(lines, &lineComment{comment: s.newComment(author, line.Body), Place: line.Place, commit: commit, hunk: hunk})
	}
	added := pull.pendingOf(author)
	if added == nil {
		added = &review{comment: s.newComment(author, "")}
		pull.reviews = append(pull.reviews, added)
	}
	added.state, added.commit, added.body, added.created = state, commit, draft.Body, now()
	for _, line := range lines {
		line.review = added
	}
	pull.lines = append(pull.lines, lines...)
	if state != pendingReview {
		issue.updated = now()
	}
	return added, nil
}

// addReply puts the reply in a review of its own, as GitHub does.
func (s *standIn) addReply(issue *issue, author *account, to int64, body string) (*lineComment, error) {
	pull := issue.pull
	i := slices.IndexFunc(pull.lines, func(line *lineComment) bool { return line.id == to && line.replyTo == 0 })
	if i < 0 {
		return nil, errNotFound
	}
	if pull.pendingOf(author) != nil {
		return nil, invalid(secondPending)
	}
	reply := *pull.lines[i]
	reply.review = &review{comment: s.newComment(author, ""), state: "COMMENTED", commit: pull.headCommit}
	reply.comment, reply.replyTo = s.newComment(author, body), to
	pull.reviews, pull.lines, issue.updated = append(pull.reviews, reply.review), append(pull.lines, &reply), now()
	return &reply, nil
}
