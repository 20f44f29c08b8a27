package gitea

import (
	"context"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

func (c *client) AddReview(ctx context.Context, repo forge.Repo, number int64, draft forge.ReviewDraft) (forge.Review, error) {
	review, err := c.submit(ctx, repo, number, draft)
	if err != nil {
		return forge.Review{}, err
	}
	submissions, err := c.submissions(ctx, repo, number, review.Submitted)
	if submissions[review.ID] == nil {
		// Any other cause would say that the review was not sent.
		return forge.Review{}, forgehttp.Errorf(forge.Unavailable, "the review of %s#%d was sent, but cannot be read back: %v", repo, number, err)
	}
	return toReview(review, submissions[review.ID]), nil
}

// Reply comments on the same place, since the API has no route for a reply.
func (c *client) Reply(ctx context.Context, repo forge.Repo, number int64, to forge.LineComment, body string) error {
	_, err := c.submit(ctx, repo, number, forge.ReviewDraft{Commit: to.Commit, Lines: []forge.LineComment{{Place: to.Place, Body: body}}})
	return err
}

func (c *client) submit(ctx context.Context, repo forge.Repo, number int64, draft forge.ReviewDraft) (*sdk.PullReview, error) {
	request := sdk.CreatePullReviewOptions{State: sdk.ReviewStateComment, Body: draft.Body, CommitID: draft.Commit}
	for _, line := range draft.Lines {
		// Gitea has no ranges, so a range's comment goes on its last line.
		comment := sdk.CreatePullReviewComment{Path: line.Path, Body: line.Body, NewLineNum: line.Line}
		if line.Old {
			comment.NewLineNum, comment.OldLineNum = 0, line.Line
		}
		request.Comments = append(request.Comments, comment)
	}
	if err := request.Validate(); err != nil {
		return nil, forgehttp.Errorf(forge.Refused, "a review's %v", err)
	}
	if err := c.clearPending(ctx, repo, number, draft); err != nil {
		return nil, err
	}
	review, _, err := c.api(ctx).CreatePullReview(repo.Owner, repo.Name, number, request)
	return review, forgehttp.Failure(err)
}

// clearPending makes sure that the account has no pending review, which Gitea would publish together with the draft.
// It deletes one that holds only comments of this draft, as an interrupted attempt leaves, and refuses any other.
func (c *client) clearPending(ctx context.Context, repo forge.Repo, number int64, draft forge.ReviewDraft) error {
	reviews, err := c.listReviews(ctx, repo, number)
	reviews = slices.DeleteFunc(reviews, func(review *sdk.PullReview) bool { return review.State != sdk.ReviewStatePending })
	if err != nil || len(reviews) == 0 {
		return err
	}
	self, err := c.Self(ctx)
	if err != nil {
		return err
	}
	for _, review := range reviews {
		if toUser(review.Reviewer) != self {
			continue // a site administrator sees everyone's
		}
		comments, err := c.reviewComments(ctx, repo, number, review)
		if err != nil {
			return err
		}
		if review.Body != "" || slices.ContainsFunc(comments, func(comment *sdk.PullReviewComment) bool { return !isIn(draft, comment) }) {
			return forgehttp.Errorf(forge.Refused,
				"%s has an unfinished review of %s#%d, which this would publish: submit or delete it in the browser", self.Login, repo, number)
		}
		if _, err := c.api(ctx).DeletePullReview(repo.Owner, repo.Name, number, review.ID); err != nil {
			return forgehttp.Failure(err)
		}
	}
	return nil
}

func isIn(draft forge.ReviewDraft, comment *sdk.PullReviewComment) bool {
	return slices.ContainsFunc(draft.Lines, func(line forge.LineComment) bool {
		return line.Path == comment.Path && line.Body == comment.Body
	})
}
