package gitea

import (
	"cmp"
	"context"
	"slices"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

func (c *client) listReviews(ctx context.Context, repo forge.Repo, number int64) ([]*sdk.PullReview, error) {
	return listAll(func(r *sdk.PullReview) int64 { return r.ID }, func(at sdk.ListOptions) ([]*sdk.PullReview, *sdk.Response, error) {
		return c.api(ctx).ListPullReviews(repo.Owner, repo.Name, number, sdk.ListPullReviewsOptions{ListOptions: at})
	})
}

// reviewComments lists a review's line comments, oldest first.
func (c *client) reviewComments(
	ctx context.Context, repo forge.Repo, number int64, review *sdk.PullReview,
) ([]*sdk.PullReviewComment, error) {
	if review.CodeCommentsCount == 0 {
		return nil, nil
	}
	comments, _, err := c.api(ctx).ListPullReviewComments(repo.Owner, repo.Name, number, review.ID)
	if err != nil {
		return nil, forgehttp.Failure(err)
	}
	slices.SortFunc(comments, func(a, b *sdk.PullReviewComment) int { return cmp.Compare(a.ID, b.ID) })
	return comments, nil
}

// submissions returns the timeline's entry for each submitted review, by the review's id.
func (c *client) submissions(ctx context.Context, repo forge.Repo, number int64, since time.Time) (map[int64]*entry, error) {
	entries, err := c.timeline(ctx, repo, number, since)
	submissions := map[int64]*entry{}
	for _, entry := range entries {
		if entry.Type == "review" {
			submissions[entry.ReviewID] = entry
		}
	}
	return submissions, err
}

// toReview takes the id and the time from the submission. The review's own are from when its author began to write it,
// and its id could equal that of a reply, while a submission is numbered as the line comments are.
func toReview(review *sdk.PullReview, submission *entry) forge.Review {
	verdict := forge.Commented
	switch {
	case review.Dismissed:
	case review.State == sdk.ReviewStateApproved:
		verdict = forge.Approved
	case review.State == sdk.ReviewStateRequestChanges:
		verdict = forge.ChangesRequested
	}
	return forge.Review{Verdict: verdict, Comment: forge.Comment{
		ID: submission.ID, URL: review.HTMLURL, Body: review.Body, Author: toUser(review.Reviewer), CreatedAt: submission.CreatedAt.UTC(),
	}}
}

func toPlace(comment *sdk.PullReviewComment) forge.Place {
	return forge.Place{Path: comment.Path, Line: int64(cmp.Or(comment.OldLineNum, comment.LineNum)), Old: comment.OldLineNum != 0}
}

func (c *client) Reviews(ctx context.Context, repo forge.Repo, number int64) ([]forge.Review, error) {
	found, err := c.listReviews(ctx, repo, number)
	found = slices.DeleteFunc(found, func(review *sdk.PullReview) bool {
		return review.State == sdk.ReviewStatePending || review.State == sdk.ReviewStateRequestReview
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	submissions, err := c.submissions(ctx, repo, number, found[0].Submitted)
	if err != nil {
		return nil, err
	}
	var reviews []forge.Review
	for _, one := range found {
		submission := submissions[one.ID]
		if submission == nil {
			continue // deleted since the list was read
		}
		comments, err := c.reviewComments(ctx, repo, number, one)
		if err != nil {
			return nil, err
		}
		reviews = append(reviews, splitReplies(toReview(one, submission), one.CommitID, comments)...)
	}
	slices.SortFunc(reviews, func(a, b forge.Review) int { return cmp.Compare(a.ID, b.ID) })
	joinThreads(reviews)
	return reviews, nil
}

// splitReplies returns the review with its own line comments, and a review for each reply.
// Gitea files a reply under the review that it answers, whoever wrote it and however much later.
func splitReplies(review forge.Review, commit string, comments []*sdk.PullReviewComment) []forge.Review {
	var replies []forge.Review
	for _, comment := range comments {
		// The comment's own commit is the one that last changed its line, and not the head that was reviewed.
		line := forge.LineComment{
			Place: toPlace(comment), ID: comment.ID, Commit: cmp.Or(commit, comment.CommitID),
			Hunk: comment.DiffHunk, Body: comment.Body, URL: comment.HTMLURL,
		}
		author := toUser(comment.Reviewer)
		if comment.ID < review.ID && author == review.Author {
			review.Lines = append(review.Lines, line)
			continue
		}
		replies = append(replies, forge.Review{
			Comment: forge.Comment{ID: comment.ID, URL: comment.HTMLURL, Author: author, CreatedAt: comment.Created.UTC()},
			Verdict: forge.Commented, Lines: []forge.LineComment{line},
		})
	}
	return append(replies, review)
}

// joinThreads sets each ThreadID. To Gitea, the comments at one place are a thread.
func joinThreads(reviews []forge.Review) {
	first := map[forge.Place]int64{}
	for _, review := range reviews {
		for i, line := range review.Lines {
			first[line.Place] = cmp.Or(first[line.Place], line.ID)
			review.Lines[i].ThreadID = first[line.Place]
		}
	}
}
