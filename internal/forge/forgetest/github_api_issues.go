package forgetest

import (
	"cmp"
	"slices"
	"strings"
)

func (c *call) wantsState(issue *issue) bool {
	state := cmp.Or(c.URL.Query().Get("state"), "open")
	return state == "all" || state == stateName(issue.open)
}

func (s *standIn) listIssues(c *call) (any, error) {
	issues, since := slices.Clone(c.repo.issues), c.since()
	if c.URL.Query().Get("sort") == "updated" {
		slices.SortStableFunc(issues, func(a, b *issue) int { return a.updated.Compare(b.updated) })
	}
	if c.URL.Query().Get("direction") != "asc" {
		slices.Reverse(issues)
	}
	return listOf(c, issues, func(i *issue) bool { return !i.updated.Before(since) && c.wantsState(i) }, c.site.issue)
}

func (s *standIn) getIssue(c *call) (any, error) { return c.site.issue(c.issue), nil }

func (s *standIn) listEvents(c *call) (any, error) { return listOf(c, c.issue.events, nil, c.event) }

func (s *standIn) listComments(c *call) (any, error) {
	since := c.since()
	return listOf(c, c.issue.comments, func(one *comment) bool { return !one.updated.Before(since) },
		func(one *comment) object { return c.comment(c.issue, one) })
}

// commentBody reads a request that holds only a body.
func (c *call) commentBody() (string, error) {
	var input struct{ Body string }
	if err := c.decode(&input); err != nil {
		return "", err
	}
	if strings.TrimSpace(input.Body) == "" {
		return "", invalid("Body cannot be blank")
	}
	return input.Body, nil
}

func (s *standIn) createComment(c *call) (any, error) {
	body, err := c.commentBody()
	if err != nil {
		return nil, err
	}
	return c.comment(c.issue, s.addComment(c.issue, c.user, body)), nil
}

func (s *standIn) updateComment(c *call) (any, error) {
	body, err := c.commentBody()
	if err != nil {
		return nil, err
	}
	id := c.id("comment_id")
	for _, issue := range c.repo.issues {
		for _, comment := range issue.comments {
			if comment.id != id {
				continue
			}
			if comment.author != c.user && !c.repo.canPush(c.user) {
				return nil, forbidden("Must have admin rights to Repository.")
			}
			comment.body, comment.updated, issue.updated = body, now(), now()
			return c.comment(issue, comment), nil
		}
	}
	return nil, errNotFound
}
