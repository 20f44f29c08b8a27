package github

import (
	"context"
	"time"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
	"github.com/belay/belay/internal/forge/wip"
)

const historyQuery = `query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) {
      __typename
      ... on Issue { title }
      ... on PullRequest { title }
      ... on Comment { body lastEditedAt userContentEdits(first: 100) { nodes { editedAt deletedAt diff } } }
    }
  }
}`

// maxRevisions is how many revisions the query asks for, and how many GitHub keeps.
const maxRevisions = 100

type history struct {
	Type         string `json:"__typename"`
	Title, Body  string
	LastEditedAt *time.Time
	// UserContentEdits has the newest revision first, and the original last.
	UserContentEdits struct{ Nodes []revision }
}

type revision struct {
	EditedAt  time.Time
	DeletedAt *time.Time
	// Text is the whole body, despite the field's name.
	Text string `json:"diff"`
}

func (c *client) TextAt(ctx context.Context, repo forge.Repo, number int64, at time.Time) (forge.Text, error) {
	at = at.Truncate(time.Second)
	var data struct {
		Repository struct{ IssueOrPullRequest *history }
	}
	if err := c.graphQL(ctx, repo, historyQuery, variables{Owner: repo.Owner, Name: repo.Name, Number: number}, &data); err != nil {
		return forge.Text{}, err
	}
	found := data.Repository.IssueOrPullRequest
	if found == nil {
		return forge.Text{}, forgehttp.Errorf(forge.NotFound, "%s has no issue or pull request %d", repo, number)
	}
	body, ok := found.bodyAt(at)
	if !ok {
		return forge.Text{}, forgehttp.Errorf(forge.Edited, "%s#%d was edited since, and GitHub has not kept the earlier text", repo, number)
	}
	// The events are read after the title, so they include every change that it has.
	events, err := c.issueEvents(ctx, repo, number)
	if err != nil {
		return forge.Text{}, err
	}
	title := found.Title
	for _, event := range events {
		if event.GetEvent() == "renamed" && !event.GetCreatedAt().Before(at) {
			title = event.GetRename().GetFrom()
			break
		}
	}
	if found.Type == "PullRequest" {
		title = wip.Strip(title)
	}
	return forge.Text{Title: title, Body: body}, nil
}

func (h *history) bodyAt(at time.Time) (_ string, ok bool) {
	if h.LastEditedAt == nil || h.LastEditedAt.Before(at) {
		return h.Body, true
	}
	revisions := h.UserContentEdits.Nodes
	// GitHub documents neither the order nor that a revision is a whole text, so the newest must prove both.
	if len(revisions) < 2 || revisions[0].Text != h.Body || revisions[0].EditedAt.Before(revisions[len(revisions)-1].EditedAt) {
		return "", false
	}
	for _, older := range revisions[1 : len(revisions)-1] {
		if older.EditedAt.Before(at) {
			return older.Text, older.DeletedAt == nil
		}
	}
	// In a full list, revisions that followed the original may be missing.
	original := revisions[len(revisions)-1]
	return original.Text, original.DeletedAt == nil && len(revisions) < maxRevisions
}
