package route

import (
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/webhook"
)

// The inbox, and the webhooks that send its notices elsewhere.
var (
	ListInbox     = ListBy[InboxQuery, notice.Notice](company + "/inbox")
	GetNotice     = Get[notice.Notice]("/api/notices/{id}")
	DismissNotice = Post[None, notice.Notice]("/api/notices/{id}/dismiss")
	AllowHost     = Post[None, notice.Notice]("/api/notices/{id}/allow")

	ListWebhooks          = List[webhook.Webhook](company + "/webhooks")
	CreateWebhook         = Post[webhook.Draft, webhook.Webhook](company + "/webhooks")
	GetWebhook            = Get[webhook.Webhook]("/api/webhooks/{id}")
	UpdateWebhook         = Patch[webhook.Patch, webhook.Webhook]("/api/webhooks/{id}")
	DeleteWebhook         = Delete[webhook.Webhook]("/api/webhooks/{id}")
	RotateWebhookSecret   = Post[None, webhook.Webhook]("/api/webhooks/{id}/rotate-secret")
	TestWebhook           = Post[None, webhook.Delivery]("/api/webhooks/{id}/test")
	ListWebhookDeliveries = List[webhook.Delivery]("/api/webhooks/{id}/deliveries")
)

// InboxQuery selects notices.
type InboxQuery struct {
	notice.Filter
	Brief bool `query:"brief" doc:"Leave out each notice's work, which takes more queries"`
	control.PageRequest
}
