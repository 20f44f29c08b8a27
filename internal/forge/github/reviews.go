package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

// The sides of a diff.
const (
	oldSide = "LEFT"
	newSide = "RIGHT"
)

func toReview(review *gh.PullRequestReview) forge.Review {
	verdict := forge.Commented
	switch review.GetState() {
	case "APPROVED":
		verdict = forge.Approved
	case "CHANGES_REQUESTED":
		verdict = forge.ChangesRequested
	}
	return forge.Review{Verdict: verdict, Comment: forge.Comment{
		ID: review.GetID(), URL: review.GetHTMLURL(), Body: review.GetBody(),
		Author: toUser(review.GetUser()), CreatedAt: review.GetSubmittedAt().UTC(),
	}}
}

// toLineComment gives the place where the comment was made, which a later push neither moves nor clears.
func toLineComment(comment *gh.PullRequestComment) forge.LineComment {
	line := forge.LineComment{
		Place: forge.Place{Path: comment.GetPath()}, ID: comment.GetID(), ThreadID: cmp.Or(comment.GetInReplyTo(), comment.GetID()),
		Commit: comment.GetOriginalCommitID(), Hunk: comment.GetDiffHunk(), Body: comment.GetBody(), URL: comment.GetHTMLURL(),
	}
	if comment.GetSubjectType() == "file" {
		return line
	}
	line.Line, line.Old = int64(cmp.Or(comment.GetOriginalLine(), comment.GetLine())), comment.GetSide() == oldSide
	// A range that starts on the other side has no start in this side's numbers.
	if start := int64(comment.GetOriginalStartLine()); start < line.Line && comment.GetStartSide() == comment.GetSide() {
		line.StartLine = start
	}
	return line
}

func (c *client) Reviews(ctx context.Context, repo forge.Repo, number int64) ([]forge.Review, error) {
	pulls := c.api(repo).PullRequests
	found, err := listAll(func(at page) ([]*gh.PullRequestReview, *gh.Response, error) {
		return pulls.ListReviews(ctx, repo.Owner, repo.Name, int(number), &at.ListOptions)
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	// The comments are read second, so every review above has all of its own. Those of a newer review wait for the next call.
	comments, err := listAll(func(at page) ([]*gh.PullRequestComment, *gh.Response, error) {
		return pulls.ListComments(ctx, repo.Owner, repo.Name, int(number), &gh.PullRequestListCommentsOptions{ListOptions: at.ListOptions})
	})
	if err != nil {
		return nil, err
	}
	lines := map[int64][]forge.LineComment{}
	for _, comment := range comments {
		id := comment.GetPullRequestReviewID()
		lines[id] = append(lines[id], toLineComment(comment))
	}
	var reviews []forge.Review
	for _, one := range found {
		if one.GetState() != "PENDING" {
			review := toReview(one)
			review.Lines = lines[review.ID]
			reviews = append(reviews, review)
		}
	}
	slices.SortStableFunc(reviews, func(a, b forge.Review) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return reviews, nil
}

func (c *client) AddReview(ctx context.Context, repo forge.Repo, number int64, draft forge.ReviewDraft) (forge.Review, error) {
	request := gh.PullRequestReviewRequest{Event: new("COMMENT")}
	if draft.Commit != "" {
		request.CommitID = &draft.Commit
	}
	body := draft.Body
	for _, line := range draft.Lines {
		if line.Line == 0 {
			// The REST API takes no comment on a whole file as part of a review.
			body = strings.TrimLeft(fmt.Sprintf("%s\n\n`%s`: %s", body, line.Path, line.Body), "\n")
			continue
		}
		side := newSide
		if line.Old {
			side = oldSide
		}
		comment := &gh.DraftReviewComment{Path: &line.Path, Body: &line.Body, Side: &side, Line: new(int(line.Line))}
		if line.StartLine != 0 && line.StartLine != line.Line {
			comment.StartSide, comment.StartLine = &side, new(int(line.StartLine))
		}
		request.Comments = append(request.Comments, comment)
	}
	request.Body = &body
	review, _, err := c.api(repo).PullRequests.CreateReview(ctx, repo.Owner, repo.Name, int(number), &request)
	if err != nil {
		return forge.Review{}, forgehttp.Failure(err)
	}
	return toReview(review), nil
}

func (c *client) Reply(ctx context.Context, repo forge.Repo, number int64, to forge.LineComment, body string) error {
	// GitHub takes a reply only to a thread's first comment.
	path := fmt.Sprintf("%s/pulls/%d/comments/%d/replies", repoPath(repo), number, cmp.Or(to.ThreadID, to.ID))
	api := c.api(repo)
	request, err := api.NewRequest(ctx, http.MethodPost, path, gh.IssueCommentRequest{Body: body})
	if err != nil {
		return forgehttp.Failure(err)
	}
	_, err = api.Do(request, nil)
	return forgehttp.Failure(err)
}

const reviewersQuery = `query($owner: String!, $name: String!, $number: Int!) {
	repository(owner: $owner, name: $name) {
		pullRequest(number: $number) { reviews(last: 100) { nodes { author { login } authorCanPushToRepository } } }
	}
}`

func (c *client) WritingReviewers(ctx context.Context, repo forge.Repo, number int64) (logins []string, err error) {
	var data struct {
		Repository struct {
			PullRequest struct {
				Reviews struct {
					Nodes []struct {
						Author                    struct{ Login string }
						AuthorCanPushToRepository bool
					}
				}
			}
		}
	}
	err = c.graphQL(ctx, repo, reviewersQuery, variables{Owner: repo.Owner, Name: repo.Name, Number: number}, &data)
	for _, review := range data.Repository.PullRequest.Reviews.Nodes {
		if review.AuthorCanPushToRepository {
			logins = append(logins, review.Author.Login)
		}
	}
	return logins, err
}
