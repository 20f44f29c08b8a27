package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/notice"
)

func (a *API) registerNotices() {
	const lifecycle, admin = control.PolicyLifecycle, control.PolicyAdmin
	type inboxQuery struct {
		notice.Filter
		control.PageRequest
	}
	register(a, operation{id: "GET " + company + "/inbox", policy: lifecycle, summary: "List the inbox", description: "The notices that need attention, oldest first."},
		func(ctx context.Context, r request, in *inboxQuery) (*page[notice.Notice], error) {
			return replyPage(a.Inbox.List(ctx, r.actor, r.id(), in.Filter, in.PageRequest))
		})
	plain(a, operation{id: "GET /api/notices/{id}", policy: lifecycle, summary: "Get a notice"}, a.Inbox.Get)
	plain(a, operation{id: "POST /api/notices/{id}/dismiss", policy: lifecycle, summary: "Dismiss a notice"}, a.Inbox.Dismiss)

	const all, one = company + "/webhooks", "/api/webhooks/{id}"
	paged(a, operation{id: "GET " + all, policy: admin, summary: "List outgoing webhooks"}, a.Webhooks.List)
	withBody(a, operation{id: "POST " + all, policy: admin, status: http.StatusCreated, summary: "Create an outgoing webhook", description: "Sends notices to a URL, such as Slack's."}, a.Webhooks.Create)
	plain(a, operation{id: "GET " + one, policy: admin, summary: "Get an outgoing webhook"}, a.Webhooks.Get)
	withBody(a, operation{id: "PATCH " + one, policy: admin, summary: "Update an outgoing webhook"}, a.Webhooks.Update)
	plain(a, operation{id: "DELETE " + one, policy: admin, summary: "Delete an outgoing webhook"}, a.Webhooks.Delete)
	plain(a, operation{id: "POST " + one + "/rotate-secret", policy: admin, summary: "Rotate an outgoing webhook's signing key"}, a.Webhooks.RotateSecret)
	plain(a, operation{id: "POST " + one + "/test", policy: admin, status: http.StatusAccepted, summary: "Test an outgoing webhook"}, a.Webhooks.Test)
	paged(a, operation{id: "GET " + one + "/deliveries", policy: admin, summary: "List an outgoing webhook's deliveries"}, a.Webhooks.Deliveries)
}
