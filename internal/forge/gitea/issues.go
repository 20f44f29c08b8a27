package gitea

import (
	"context"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
	"github.com/belay/belay/internal/forge/wip"
)

func toIssue(issue *sdk.Issue) forge.Issue {
	title := issue.Title
	if issue.PullRequest != nil {
		title = wip.Strip(title)
	}
	return forge.Issue{
		Text:   forge.Text{Title: title, Body: issue.Body},
		Number: issue.Index, URL: issue.HTMLURL, Author: toAuthor(issue.Poster, issue.OriginalAuthor), Labels: labelNames(issue.Labels),
		IsPull: issue.PullRequest != nil, Open: issue.State == sdk.StateOpen, CreatedAt: issue.Created.UTC(), UpdatedAt: issue.Updated.UTC(),
	}
}

func labelNames(labels []*sdk.Label) (names []string) {
	for _, label := range labels {
		names = append(names, label.Name)
	}
	return names
}

func (c *client) Updated(ctx context.Context, repo forge.Repo, since time.Time) ([]forge.Issue, error) {
	found, err := listAll(func(i *sdk.Issue) int64 { return i.ID }, func(at sdk.ListOptions) ([]*sdk.Issue, *sdk.Response, error) {
		return c.api(ctx).ListRepoIssues(repo.Owner, repo.Name, sdk.ListIssueOption{ListOptions: at, State: sdk.StateAll, Since: since.UTC()})
	})
	var issues []forge.Issue
	for _, issue := range found {
		issues = append(issues, toIssue(issue))
	}
	return issues, err
}

func (c *client) Issue(ctx context.Context, repo forge.Repo, number int64) (forge.Issue, error) {
	issue, _, err := c.api(ctx).GetIssue(repo.Owner, repo.Name, number)
	if err != nil {
		return forge.Issue{}, forgehttp.Failure(err)
	}
	return toIssue(issue), nil
}

// issueFailure is forgehttp.Failure for the routes that answer 500 when the issue does not exist.
func (c *client) issueFailure(ctx context.Context, repo forge.Repo, number int64, err error) error {
	if forge.Is(err, forge.Unavailable) {
		if _, missing := c.Issue(ctx, repo, number); forge.Is(missing, forge.NotFound) {
			return missing
		}
	}
	return forgehttp.Failure(err)
}

func toComment(comment *sdk.Comment) forge.Comment {
	return forge.Comment{
		ID: comment.ID, URL: comment.HTMLURL, Body: comment.Body,
		Author: toAuthor(comment.Poster, comment.OriginalAuthor), CreatedAt: comment.Created.UTC(),
	}
}

func (c *client) Comments(ctx context.Context, repo forge.Repo, number int64, since time.Time) ([]forge.Comment, error) {
	found, err := listAll(func(c *sdk.Comment) int64 { return c.ID }, func(at sdk.ListOptions) ([]*sdk.Comment, *sdk.Response, error) {
		return c.api(ctx).ListIssueComments(repo.Owner, repo.Name, number, sdk.ListIssueCommentOptions{ListOptions: at, Since: since.UTC()})
	})
	var comments []forge.Comment
	for _, comment := range found {
		comments = append(comments, toComment(comment))
	}
	return comments, c.issueFailure(ctx, repo, number, err)
}

func (c *client) AddComment(ctx context.Context, repo forge.Repo, number int64, body string) (forge.Comment, error) {
	request := sdk.CreateIssueCommentOption{Body: body}
	if err := request.Validate(); err != nil {
		return forge.Comment{}, forgehttp.Errorf(forge.Refused, "the comment's %v", err)
	}
	comment, _, err := c.api(ctx).CreateIssueComment(repo.Owner, repo.Name, number, request)
	if err != nil {
		return forge.Comment{}, c.issueFailure(ctx, repo, number, err)
	}
	return toComment(comment), nil
}

func (c *client) EditComment(ctx context.Context, repo forge.Repo, id int64, body string) error {
	request := sdk.EditIssueCommentOption{Body: body}
	if err := request.Validate(); err != nil {
		return forgehttp.Errorf(forge.Refused, "the comment's %v", err)
	}
	_, _, err := c.api(ctx).EditIssueComment(repo.Owner, repo.Name, id, request)
	return forgehttp.Failure(err)
}
