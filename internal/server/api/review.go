package api

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerReview() {
	a.registerDiffs()
	a.registerLineComments()
	serve(a, route.GetChanges, operation{
		policy: control.PolicyLifecycle, summary: "Get what merging an issue's branch would bring",
		description: "The commits, files and patch against its target branch as that is now. A runner must be online.",
	}, func(ctx context.Context, r request, in review.ChangesQuery) (review.IssueChanges, error) {
		return a.Review.Changes(ctx, r.actor, r.id(), in)
	})
	withBody(a, route.Merge, operation{
		policy: control.PolicyLifecycle, summary: "Merge an issue's branch",
		description: "Through a runner. It is a 409 unless head is the branch's tip, " +
			"the merged tree passes the check, and a checked-out target is clean.",
	}, a.Review.Merge)
	withBody(a, route.CheckMerge, operation{
		policy: control.PolicyLifecycle, summary: "Check a merge without making it",
		description: "For a merge that is made in a person's own checkout. It is a 409 if the check fails.",
	}, a.Review.CheckMerge)
	withBody(a, route.RecordMerge, operation{
		policy: control.PolicyLifecycle, summary: "Record a merge that was made elsewhere",
	}, a.Review.RecordMerge)
	withBody(a, route.DeliverWork, operation{
		policy: control.PolicyLifecycle, summary: "Push an issue's undelivered work",
		description: "Its runner commits, checks and pushes what the workspace holds. No agent runs.",
	}, a.Review.Deliver)
	withBody(a, route.DiscardWork, operation{
		policy: control.PolicyLifecycle, summary: "Discard a branch's work", description: "The branch and the workspace are kept.",
	}, a.Review.Discard)
	serveBody(a, route.CollectGarbage, operation{policy: control.PolicyAdmin, summary: "Free what merged and deleted issues have left"},
		func(ctx context.Context, r request, in review.CollectRequest) ([]review.RunnerCollection, error) {
			return a.Review.Collect(ctx, r.actor, in)
		})
}
