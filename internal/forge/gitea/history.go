package gitea

import (
	"cmp"
	"context"
	"encoding/json"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
	"github.com/belay/belay/internal/forge/wip"
)

const (
	// maxRevisions is how many revisions Gitea keeps. Beyond that it drops some from the middle.
	maxRevisions    = 20
	maxHistoryBytes = 8 << 20
)

// The edit history is made for the browser. What people wrote is escaped in it, so they cannot forge this markup.
var (
	revisionTime = regexp.MustCompile(` datetime="([^"]+)"`)
	removedText  = regexp.MustCompile(`<span class=['"]gd['"]>[^<]*</span>`)
	tag          = regexp.MustCompile(`<[^>]*>`)
)

const deletedMark = "data-history-is-deleted='1'"

func (c *client) TextAt(ctx context.Context, repo forge.Repo, number int64, at time.Time) (forge.Text, error) {
	at = at.Truncate(time.Second)
	// The issue is read first, so the history and the timeline include every change that it has.
	var issue struct {
		sdk.Issue
		// ContentVersion counts the body's edits, on a server that gives it.
		ContentVersion *int `json:"content_version"`
	}
	if err := c.get(ctx, c.apiURL(repo, "/issues/%d", number), &issue); err != nil {
		return forge.Text{}, err
	}
	text := toIssue(&issue.Issue).Text
	if issue.Updated.Before(at) {
		return text, nil
	}
	if issue.ContentVersion == nil || *issue.ContentVersion > 0 {
		body, known, err := c.bodyAt(ctx, repo, &issue.Issue, at)
		if err != nil {
			return forge.Text{}, err
		}
		if !known {
			return forge.Text{}, forgehttp.Errorf(forge.Edited,
				"%s#%d may have been edited since, and the forge does not show a token the earlier text", repo, number)
		}
		text.Body = body
	}
	entries, err := c.timeline(ctx, repo, number, at)
	if err != nil {
		return forge.Text{}, err
	}
	if i := slices.IndexFunc(entries, func(e *entry) bool { return e.Type == "change_title" && !e.CreatedAt.Before(at) }); i >= 0 {
		text.Title = entries[i].OldTitle
		if issue.PullRequest != nil {
			text.Title = wip.Strip(text.Title)
		}
	}
	return text, nil
}

type revision struct {
	ID int64 `json:"value"`
	// Label is HTML that says who made the revision and when.
	Label string `json:"name"`
}

// bodyAt reads the edit history, which only the web pages have. They ignore a token, so it is known only for a public repository.
// The timeline is no substitute: it lacks edits, and any later activity overwrites the issue's time of change.
func (c *client) bodyAt(ctx context.Context, repo forge.Repo, issue *sdk.Issue, at time.Time) (body string, known bool, err error) {
	section := "issues"
	if issue.PullRequest != nil {
		section = "pulls"
	}
	var list struct{ Results json.RawMessage }
	if known, err := c.getPublic(ctx, c.webURL(repo, "/%s/%d/content-history/list?comment_id=0", section, issue.Index), &list); !known {
		return "", false, err
	}
	var revisions []revision
	if json.Unmarshal(list.Results, &revisions) != nil {
		return "", false, nil
	}
	slices.SortFunc(revisions, func(a, b revision) int { return cmp.Compare(a.ID, b.ID) })
	// The first revision is the original, which counts whatever its time.
	current := 0
	for i := 1; i < len(revisions); i++ {
		edited, ok := revisions[i].editedAt()
		if !ok {
			return "", false, nil
		}
		if edited.Before(at) {
			current = i
		}
	}
	if len(revisions) == 0 || current > 0 && current == len(revisions)-1 {
		return issue.Body, true, nil
	}
	if len(revisions) == 1 || len(revisions) >= maxRevisions || strings.Contains(revisions[current].Label, deletedMark) {
		return "", false, nil
	}
	var detail struct{ DiffHTML string }
	address := c.webURL(repo, "/%s/%d/content-history/detail?history_id=%d", section, issue.Index, revisions[current].ID)
	if known, err := c.getPublic(ctx, address, &detail); !known || detail.DiffHTML == "" {
		return "", false, err
	}
	return html.UnescapeString(tag.ReplaceAllString(removedText.ReplaceAllString(detail.DiffHTML, ""), "")), true, nil
}

func (r revision) editedAt() (_ time.Time, ok bool) {
	match := revisionTime.FindStringSubmatch(r.Label)
	if match == nil {
		return time.Time{}, false
	}
	at, err := time.Parse(time.RFC3339, html.UnescapeString(match[1]))
	return at, err == nil
}

// getPublic decodes the JSON of a web route. It reports false, with no error, if that route is only for those who have signed in.
func (c *client) getPublic(ctx context.Context, address string, answer any) (ok bool, err error) {
	err = c.server.Download(ctx, address, c.authorization(), "application/json", func(body io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(body, maxHistoryBytes))
		ok = err == nil && json.Unmarshal(data, answer) == nil
		return err
	})
	if forge.Is(err, forge.Unavailable) || forge.Is(err, forge.RateLimited) {
		return false, err
	}
	return ok, nil
}
