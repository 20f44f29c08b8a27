package github

import (
	"context"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
	"github.com/belay/belay/internal/forge/wip"
)

func toIssue(issue *gh.Issue) forge.Issue {
	title := issue.GetTitle()
	if issue.IsPullRequest() {
		title = wip.Strip(title)
	}
	return forge.Issue{
		Text:   forge.Text{Title: title, Body: issue.GetBody()},
		Number: int64(issue.GetNumber()), URL: issue.GetHTMLURL(), Author: toUser(issue.GetUser()), Labels: labelNames(issue.Labels),
		IsPull: issue.IsPullRequest(), Open: issue.GetState() == "open",
		CreatedAt: issue.GetCreatedAt().UTC(), UpdatedAt: issue.GetUpdatedAt().UTC(),
	}
}

func labelNames(labels []*gh.Label) (names []string) {
	for _, label := range labels {
		names = append(names, label.GetName())
	}
	return names
}

// sinceParameter is a second early, so that it does not matter whether GitHub counts the second that it is given.
func sinceParameter(since time.Time) time.Time {
	if since.Unix() <= 1 {
		return time.Time{}
	}
	return since.UTC().Truncate(time.Second).Add(-time.Second)
}

func (c *client) Updated(ctx context.Context, repo forge.Repo, since time.Time) ([]forge.Issue, error) {
	// With the newest first, a change during the listing can repeat an item but cannot hide another.
	options := gh.IssueListByRepoOptions{State: "all", Sort: "updated", Direction: "desc", Since: sinceParameter(since)}
	found, err := listAll(func(at page) ([]*gh.Issue, *gh.Response, error) {
		options.ListOptions, options.After = at.ListOptions, at.after
		return c.api(repo).Issues.ListByRepo(ctx, repo.Owner, repo.Name, &options)
	})
	var issues []forge.Issue
	for _, issue := range found {
		if issue.GetUpdatedAt().Unix() >= since.Unix() {
			issues = append(issues, toIssue(issue))
		}
	}
	return issues, err
}

func (c *client) Issue(ctx context.Context, repo forge.Repo, number int64) (forge.Issue, error) {
	issue, _, err := c.api(repo).Issues.Get(ctx, repo.Owner, repo.Name, int(number))
	if err != nil {
		return forge.Issue{}, forgehttp.Failure(err)
	}
	return toIssue(issue), nil
}

func (c *client) issueEvents(ctx context.Context, repo forge.Repo, number int64) ([]*gh.IssueEvent, error) {
	return listAll(func(at page) ([]*gh.IssueEvent, *gh.Response, error) {
		return c.api(repo).Issues.ListIssueEvents(ctx, repo.Owner, repo.Name, int(number), &at.ListOptions)
	})
}

func (c *client) Events(ctx context.Context, repo forge.Repo, number int64) ([]forge.Event, error) {
	found, err := c.issueEvents(ctx, repo, number)
	var events []forge.Event
	for _, one := range found {
		event := forge.Event{ID: one.GetID(), Actor: toUser(one.Actor), At: one.GetCreatedAt().UTC()}
		switch {
		case one.GetEvent() == "labeled":
			event.Kind, event.Subject = forge.Labeled, one.GetLabel().GetName()
		case one.GetEvent() == "review_requested" && one.RequestedReviewer != nil:
			event.Kind, event.Subject = forge.ReviewRequested, one.RequestedReviewer.GetLogin()
			if one.ReviewRequester != nil {
				event.Actor = toUser(one.ReviewRequester)
			}
		default:
			continue
		}
		events = append(events, event)
	}
	return events, err
}

func toComment(comment *gh.IssueComment) forge.Comment {
	return forge.Comment{
		ID: comment.GetID(), URL: comment.GetHTMLURL(), Body: comment.GetBody(),
		Author: toUser(comment.GetUser()), CreatedAt: comment.GetCreatedAt().UTC(),
	}
}

func (c *client) Comments(ctx context.Context, repo forge.Repo, number int64, since time.Time) ([]forge.Comment, error) {
	var options gh.IssueListCommentsOptions
	if from := sinceParameter(since); !from.IsZero() {
		options.Since = &from
	}
	found, err := listAll(func(at page) ([]*gh.IssueComment, *gh.Response, error) {
		options.ListOptions = at.ListOptions
		return c.api(repo).Issues.ListComments(ctx, repo.Owner, repo.Name, int(number), &options)
	})
	var comments []forge.Comment
	for _, comment := range found {
		if comment.GetUpdatedAt().Unix() >= since.Unix() {
			comments = append(comments, toComment(comment))
		}
	}
	return comments, err
}

func (c *client) AddComment(ctx context.Context, repo forge.Repo, number int64, body string) (forge.Comment, error) {
	comment, _, err := c.api(repo).Issues.CreateComment(ctx, repo.Owner, repo.Name, int(number), gh.IssueCommentRequest{Body: body})
	if err != nil {
		return forge.Comment{}, forgehttp.Failure(err)
	}
	return toComment(comment), nil
}

func (c *client) EditComment(ctx context.Context, repo forge.Repo, id int64, body string) error {
	_, _, err := c.api(repo).Issues.UpdateComment(ctx, repo.Owner, repo.Name, id, gh.IssueCommentRequest{Body: body})
	return forgehttp.Failure(err)
}
