package forgetest

import (
	"strings"

	"github.com/belay/belay/internal/forge"
)

func (s *standIn) listPulls(c *call) (any, error) {
	head, base := c.URL.Query().Get("head"), c.URL.Query().Get("base")
	owner, branch, _ := strings.Cut(head, ":")
	return listOf(c, c.repo.issues, func(i *issue) bool {
		return i.pull != nil && c.wantsState(i) && (base == "" || base == i.pull.base) &&
			(branch == "" || branch == i.pull.head && strings.EqualFold(owner, i.pull.headRepo.owner.login))
	}, c.pull)
}

func (s *standIn) createPull(c *call) (any, error) {
	var input struct {
		forge.Text
		Head, Base string
		Draft      bool
	}
	if err := c.decode(&input); err != nil {
		return nil, err
	}
	if strings.TrimSpace(input.Title) == "" || len([]rune(input.Title)) > maxTitleRunes {
		return nil, invalidField("title")
	}
	added := &pull{headRepo: c.repo, head: input.Head, base: input.Base, draft: input.Draft}
	if owner, branch, ok := strings.Cut(input.Head, ":"); ok {
		added.headRepo, added.head = nil, branch
		for _, other := range s.repos {
			if !other.deleted && (other == c.repo || other.parent == c.repo) && strings.EqualFold(other.owner.login, owner) {
				added.headRepo = other
			}
		}
	}
	if added.headRepo == nil {
		return nil, invalidField("head")
	}
	opened, err := s.addPull(c.repo, c.user, input.Text, added)
	if err != nil {
		return nil, err
	}
	return c.pull(opened), nil
}

func (s *standIn) getPull(c *call) (any, error) {
	if strings.HasSuffix(c.Header.Get("Accept"), ".diff") {
		return c.issue.diff(c.issue.pull.headCommit)
	}
	return c.pull(c.issue), nil
}

func (i *issue) mayEdit(user *account) bool { return user == i.author || i.repo.canPush(user) }

func (s *standIn) updatePull(c *call) (any, error) {
	var input struct{ Title, Body, State *string }
	if err := c.decode(&input); err != nil {
		return nil, err
	}
	if !c.issue.mayEdit(c.user) {
		return nil, forbidden("Must have admin rights to Repository.")
	}
	if input.Title != nil {
		s.setTitle(c.issue, c.user, *input.Title)
	}
	if input.Body != nil {
		c.issue.setBody(*input.Body)
	}
	if input.State != nil && c.issue.pull.mergeCommit == "" {
		c.issue.open, c.issue.updated = *input.State == "open", now()
	}
	return c.pull(c.issue), nil
}

func (c *call) canSee(r *review) bool { return r.state != pendingReview || r.author == c.user }

func (s *standIn) listReviews(c *call) (any, error) {
	return listOf(c, c.issue.pull.reviews, c.canSee, func(r *review) object { return c.review(c.issue, r) })
}

func (s *standIn) listLineComments(c *call) (any, error) {
	return listOf(c, c.issue.pull.lines, func(line *lineComment) bool { return c.canSee(line.review) },
		func(line *lineComment) object { return c.lineComment(c.issue, line) })
}

func (s *standIn) createReview(c *call) (any, error) {
	var input struct {
		Body, Event string
		CommitID    string `json:"commit_id"`
		Comments    []struct {
			Path, Body, Side string
			Line             int64
			StartLine        int64 `json:"start_line"`
		}
	}
	if err := c.decode(&input); err != nil {
		return nil, err
	}
	switch {
	case input.Event != "COMMENT":
		return nil, unprocessable("the stand-in takes only the event COMMENT")
	case input.Body == "" && len(input.Comments) == 0:
		return nil, unprocessable("Review body cannot be blank")
	case c.issue.pull.pendingOf(c.user) != nil:
		return nil, unprocessable(secondPending)
	}
	draft := forge.ReviewDraft{Commit: input.CommitID, Body: input.Body}
	for _, line := range input.Comments {
		if line.Line == 0 || line.StartLine >= line.Line {
			return nil, unprocessable("Line could not be resolved")
		}
		place := forge.Place{Path: line.Path, Line: line.Line, StartLine: line.StartLine, Old: line.Side == "LEFT"}
		draft.Lines = append(draft.Lines, forge.LineComment{Place: place, Body: line.Body})
	}
	added, err := s.addReview(c.issue, c.user, "COMMENTED", draft)
	if err != nil {
		return nil, err
	}
	return c.review(c.issue, added), nil
}

func (s *standIn) createReply(c *call) (any, error) {
	body, err := c.commentBody()
	if err != nil {
		return nil, err
	}
	reply, err := s.addReply(c.issue, c.user, c.id("comment_id"), body)
	if err != nil {
		return nil, err
	}
	return c.lineComment(c.issue, reply), nil
}
