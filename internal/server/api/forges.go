package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/control/signature"
	"github.com/belay/belay/internal/route"
)

// maxForgeHookBody is the most that GitHub sends.
const maxForgeHookBody = 25 << 20

func (a *API) registerForges() {
	const admin, credential = control.PolicyAdmin, control.PolicyCredential
	paged(a, route.ListForges, operation{policy: admin, summary: "List forges"}, a.Pulls.ListForges)
	withBody(a, route.CreateForge, operation{
		policy: credential, status: http.StatusCreated, summary: "Add a forge", description: "GitHub, Gitea or Forgejo.",
	}, a.Pulls.CreateForge)
	plain(a, route.GetForge, operation{policy: admin, summary: "Get a forge"}, a.Pulls.GetForge)
	withBody(a, route.UpdateForge, operation{policy: admin, summary: "Update a forge"}, a.Pulls.UpdateForge)
	plain(a, route.DeleteForge, operation{policy: admin, summary: "Delete a forge"}, a.Pulls.DeleteForge)
	plain(a, route.RotateForgeSecret, operation{policy: credential, summary: "Make a secret for a forge's webhook"}, a.Pulls.RotateSecret)
	serve(a, route.DeliverForgeHook, operation{
		policy: control.PolicyProtocol, public: true, signed: true, status: http.StatusAccepted, maxBody: maxForgeHookBody,
		summary: "Deliver a forge's webhook", description: "Makes the next poll come early. The forge's signature stands in for a token.",
	}, func(ctx context.Context, r request, in signature.ForgeHeaders) (pull.ForgeDelivery, error) {
		return a.Pulls.Deliver(ctx, r.id(), in, r.raw)
	})

	own := func(summary string) operation { return operation{summary: summary, policy: credential, anyRole: true} }
	plain(a, route.ListForgeCredentials, own("List a forge's accounts"), a.Pulls.ListCredentials)
	withBody(a, route.PutForgeCredential, own("Sign in to a forge"), a.Pulls.SetCredential)
	serve(a, route.DeleteForgeCredential, own("Sign out of a forge"),
		func(ctx context.Context, r request, in pull.ForgeOwner) (pull.ForgeAccount, error) {
			return a.Pulls.DeleteCredential(ctx, r.actor, r.id(), in)
		})

	withBody(a, route.CheckForge, operation{
		policy: control.PolicyLifecycle, summary: "Check that a pull request can be opened", description: "Says where it would go, and as whom.",
	}, a.Pulls.CheckForge)
	withBody(a, route.CreateForgeTask, operation{
		policy: control.PolicyLifecycle, status: http.StatusCreated, summary: "Import an issue from a forge",
		description: "Its text is quoted to the agent as someone else's words.",
	}, a.Pulls.CreateTask)
	withQuery(a, route.RequestPullRequest, operation{
		policy: control.PolicyLifecycle, summary: "Ask for a pull request",
		description: "Pushes the branch and opens one, or brings that up to date. It waits for that, unless an agent is still working.",
	}, a.Pulls.Request)
	plain(a, route.AwaitPullRequest, operation{
		policy: control.PolicyLifecycle, summary: "Wait for a pull request",
		description: "Answers once it is up to date, has a problem or waits for an agent, and after two minutes at most.",
	}, a.Pulls.Await)
}
