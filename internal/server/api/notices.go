package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerNotices() {
	const lifecycle, admin = control.PolicyLifecycle, control.PolicyAdmin
	servePage(a, route.ListInbox, operation{
		policy: lifecycle, summary: "List the inbox", description: "The notices that need attention, oldest first.",
	}, func(ctx context.Context, r request, in route.InboxQuery) (control.Page[notice.Notice], error) {
		notices, err := a.Inbox.List(ctx, r.actor, r.id(), in.Filter, in.PageRequest)
		if err != nil || in.Brief {
			return notices, err
		}
		return notices, a.Review.DescribeWork(ctx, notices.Items)
	})
	serve(a, route.GetNotice, operation{policy: lifecycle, summary: "Get a notice"},
		func(ctx context.Context, r request, _ route.None) (notice.Notice, error) {
			found, err := a.Inbox.Get(ctx, r.actor, r.id())
			if err != nil {
				return found, err
			}
			described := []notice.Notice{found}
			err = a.Review.DescribeWork(ctx, described)
			return described[0], err
		})
	plain(a, route.DismissNotice, operation{policy: lifecycle, summary: "Dismiss a notice"}, a.Inbox.Dismiss)
	plain(a, route.AllowHost, operation{
		policy: admin, summary: "Allow the host that a notice is about", description: "Adds it to the project's hosts, for live runs too.",
	}, a.Runs.AllowHost)

	paged(a, route.ListWebhooks, operation{policy: admin, summary: "List outgoing webhooks"}, a.Webhooks.List)
	withBody(a, route.CreateWebhook, operation{
		policy: admin, status: http.StatusCreated, summary: "Create an outgoing webhook", description: "Sends notices to a URL, such as Slack's.",
	}, a.Webhooks.Create)
	plain(a, route.GetWebhook, operation{policy: admin, summary: "Get an outgoing webhook"}, a.Webhooks.Get)
	withBody(a, route.UpdateWebhook, operation{policy: admin, summary: "Update an outgoing webhook"}, a.Webhooks.Update)
	plain(a, route.DeleteWebhook, operation{policy: admin, summary: "Delete an outgoing webhook"}, a.Webhooks.Delete)
	plain(a, route.RotateWebhookSecret, operation{policy: admin, summary: "Rotate an outgoing webhook's signing key"}, a.Webhooks.RotateSecret)
	plain(a, route.TestWebhook, operation{policy: admin, status: http.StatusAccepted, summary: "Test an outgoing webhook"}, a.Webhooks.Test)
	paged(a, route.ListWebhookDeliveries, operation{policy: admin, summary: "List an outgoing webhook's deliveries"}, a.Webhooks.Deliveries)
}
