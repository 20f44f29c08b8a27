package gitea

import (
	"cmp"
	"context"
	"slices"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
)

// entry is something that happened to an issue. The library's type lacks most of these fields, and cannot decode a label.
type entry struct {
	ID              int64
	Type, Body      string
	User, Assignee  *sdk.User
	Label           *sdk.Label
	RemovedAssignee bool      `json:"removed_assignee"`
	OldTitle        string    `json:"old_title"`
	ReviewID        int64     `json:"review_id"`
	CreatedAt       time.Time `json:"created_at"`
}

// timeline lists the entries that were made or edited at or after since, oldest first.
func (c *client) timeline(ctx context.Context, repo forge.Repo, number int64, since time.Time) ([]*entry, error) {
	address := func(since time.Time) string {
		return c.apiURL(repo, "/issues/%d/timeline?since=%s", number, time.Unix(max(since.Unix(), 1), 0).UTC().Format(time.RFC3339))
	}
	// The answer's total is only that of its page, so it is not passed on.
	entries, err := listAll(func(e *entry) int64 { return e.ID }, func(at sdk.ListOptions) (page []*entry, _ *sdk.Response, err error) {
		err = c.get(ctx, address(since)+pageQuery(at), &page)
		return page, nil, err
	})
	if err != nil {
		return nil, c.issueFailure(ctx, repo, number, err)
	}
	// Gitea drops line comments after it has cut a page, so an empty page may not be the last. With no page it gives all that is left.
	if len(entries) > 0 {
		since = entries[len(entries)-1].CreatedAt
	}
	var rest []*entry
	if err := c.get(ctx, address(since), &rest); err != nil {
		return nil, err
	}
	entries = append(entries, rest...)
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(entries, func(a, b *entry) bool { return a.ID == b.ID }), nil
}

func (c *client) Events(ctx context.Context, repo forge.Repo, number int64) ([]forge.Event, error) {
	entries, err := c.timeline(ctx, repo, number, time.Time{})
	var events []forge.Event
	for _, entry := range entries {
		event := forge.Event{ID: entry.ID, Actor: toUser(entry.User), At: entry.CreatedAt.UTC()}
		switch {
		case entry.Type == "label" && entry.Label != nil && entry.Body == "1": // a removal has no body
			event.Kind, event.Subject = forge.Labeled, entry.Label.Name
		case entry.Type == "review_request" && entry.Assignee != nil && !entry.RemovedAssignee:
			event.Kind, event.Subject = forge.ReviewRequested, entry.Assignee.UserName
		default:
			continue
		}
		events = append(events, event)
	}
	return events, err
}
