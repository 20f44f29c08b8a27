package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/route"
)

// withQuery is like plain, for a service method that also takes the request's query.
func withQuery[Q, T any](
	a *API, at route.Route[Q, route.None, T], op operation, method func(context.Context, control.Actor, string, Q) (T, error),
) {
	serve(a, at, op, func(ctx context.Context, r request, in Q) (T, error) { return method(ctx, r.actor, r.id(), in) })
}

func (a *API) registerDiffs() {
	const policy = control.PolicyLifecycle
	withQuery(a, route.GetDiff, operation{
		policy: policy, summary: "Open a branch's diff, to read it piece by piece", description: "A runner must be online.",
	}, a.Review.Diff)
	withQuery(a, route.ListDiffFiles, operation{policy: policy, summary: "Get more of the paths in a diff"}, a.Review.DiffFiles)
	withQuery(a, route.ListDiffLines, operation{policy: policy, summary: "Get the lines of a diff"}, a.Review.DiffLines)
	withQuery(a, route.GetDiffImage, operation{policy: policy, summary: "Get an image in a diff"}, a.Review.DiffImage)
	withBody(a, route.SetFileViewed, operation{policy: policy, summary: "Tick off a path in a diff as viewed"}, a.Review.SetViewed)
}

func (a *API) registerLineComments() {
	const policy = control.PolicyLifecycle
	plain(a, route.GetReview, operation{policy: policy, summary: "Get where a code review stands"}, a.Review.State)
	withBody(a, route.SendReview, operation{
		policy: policy, summary: "Send a code review", description: "The caller's drafts start one follow-up.",
	}, a.Review.Send)
	plain(a, route.ListLineComments, operation{
		policy: policy, summary: "Get a code review's remarks on lines", description: "With their answers, and the caller's drafts.",
	}, a.Review.LineComments)
	withBody(a, route.AddDraftComment, operation{
		policy: policy, status: http.StatusCreated, summary: "Draft a remark on lines of a diff",
	}, a.Review.AddDraft)
	serve(a, route.GetDraftComment, operation{policy: policy, summary: "Get a draft"},
		func(ctx context.Context, r request, _ route.None) (review.ReviewComment, error) {
			return a.Review.GetDraft(ctx, r.actor, r.id(), r.params[1])
		})
	nestedWithBody(a, route.UpdateDraftComment, operation{policy: policy, summary: "Reword a draft"}, a.Review.UpdateDraft)
	serve(a, route.DeleteDraftComment, operation{policy: policy, summary: "Delete a draft"},
		func(ctx context.Context, r request, _ route.None) (review.ReviewComment, error) {
			return a.Review.DeleteDraft(ctx, r.actor, r.id(), r.params[1])
		})
}
