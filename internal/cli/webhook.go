package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/webhook"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

var webhookNoun = noun[webhook.Webhook]{
	singular: "webhook", plural: "webhooks", header: []string{"NAME", "FORMAT", "ENABLED", "KINDS", "LAST DELIVERY"},
	listRoute: route.ListWebhooks, getRoute: route.GetWebhook,
	names: func(w webhook.Webhook) []string { return []string{w.ID, w.Name} },
	row: func(w webhook.Webhook) []string {
		var last string
		if d := w.LastDelivery; d != nil {
			last = when(d.CreatedAt) + " " + string(d.Status) + " " + ptr.Value(d.Error)
		}
		return []string{w.Name, w.Format, strconv.FormatBool(w.Enabled), cmp.Or(strings.Trim(fmt.Sprint(w.Kinds), "[]"), "all"), last}
	},
	details: func(w webhook.Webhook) []string { return []string{"URL", w.URL} },
}

func (a *app) webhookCommand() *cobra.Command {
	n := webhookNoun
	var patch webhook.Patch
	edit := editCommand(a, n, route.UpdateWebhook, &patch, func(f *form) {
		f.text(&patch.Name, "name", "its new name")
		f.longText(&patch.URL, "url", "its new URL")
		webhookFlags(f, &patch.Fields)
	})
	rotate := n.on(a, "rotate", "Give a webhook a new secret", func(ctx context.Context, s *session, w webhook.Webhook) error {
		return sendForSecret(ctx, s, "Updated", route.RotateWebhookSecret.At(w.ID), route.None{})
	})
	return group("webhook", "Send notices to Slack or to your own server",
		n.list(a), n.show(a), a.webhookAdd(), edit, n.rm(a, route.DeleteWebhook), rotate,
		n.on(a, "test", "Send a test notice, and say how it went", testWebhook),
		n.on(a, "deliveries", "List a webhook's deliveries, newest first", listDeliveries))
}

func webhookFlags(f *form, to *webhook.Fields) {
	f.text(&to.Format, "format", "json or slack")
	f.boolean(&to.Enabled, "enabled", "whether it gets notices")
	kinds := f.command.Flags().StringSlice("kinds", nil, `only these kinds of notice, such as question,budget_stop; "" for all`)
	f.when("kinds", func(context.Context, *session) error {
		to.Kinds = &[]notice.Kind{}
		for _, kind := range *kinds {
			*to.Kinds = append(*to.Kinds, notice.Kind(kind))
		}
		return nil
	})
}

func (a *app) webhookAdd() *cobra.Command {
	var draft webhook.Draft
	command := &cobra.Command{Use: "add NAME URL", Short: "Create one webhook; URL may be - for stdin", Args: exactly("NAME", "URL")}
	f := newForm(command, func(f *form) { webhookFlags(f, &draft.Fields) })
	command.RunE = a.connected(func(ctx context.Context, s *session, args []string) (err error) {
		draft.Name = &args[0]
		if draft.URL, err = textOrStdin(args[1]); err != nil {
			return err
		}
		create, err := inCompany(ctx, s, route.CreateWebhook)
		if err != nil {
			return err
		}
		if err := f.fill(ctx, s); err != nil {
			return err
		}
		return sendForSecret(ctx, s, "Created", create, draft)
	})
	return command
}

func sendForSecret[Body any](ctx context.Context, s *session, done string, request route.Request[Body, webhook.Webhook], body Body) error {
	w, err := client.Send(ctx, s.Client, request, body)
	if err != nil {
		return err
	}
	return s.app.report(w, "%s the webhook %s.\nSecret (shown once)  %s", done, w.Name, w.Secret)
}

// deliveryWait is the polling interval while waiting for a test delivery.
const deliveryWait = 100 * time.Millisecond

func testWebhook(ctx context.Context, s *session, w webhook.Webhook) error {
	progress := s.app.showProgress("Sending a test to " + w.Name)
	sent, err := client.Call(ctx, s.Client, route.TestWebhook.At(w.ID))
	for err == nil && sent.Status == enum.WebhookPending {
		time.Sleep(deliveryWait)
		var latest []webhook.Delivery
		latest, err = deliveriesOf(ctx, s, w)
		if at := slices.IndexFunc(latest, func(d webhook.Delivery) bool { return d.ID == sent.ID }); at >= 0 {
			sent = latest[at]
		} else if err == nil {
			err = fmt.Errorf("the test's outcome is no longer kept; see `belay webhook deliveries %s`", w.ID)
		}
	}
	progress.end()
	switch {
	case err != nil:
		return err
	case sent.Status == enum.WebhookFailed:
		return fmt.Errorf("the test of %s failed: %s", w.Name, ptr.Value(sent.Error))
	}
	return s.app.report(sent, "The test reached %s.", w.Name)
}

func deliveriesOf(ctx context.Context, s *session, w webhook.Webhook) ([]webhook.Delivery, error) {
	return client.List(ctx, s.Client, route.ListWebhookDeliveries.At(w.ID), client.All)
}

func listDeliveries(ctx context.Context, s *session, w webhook.Webhook) error {
	deliveries, err := deliveriesOf(ctx, s, w)
	if err != nil {
		return err
	}
	header := []string{"DELIVERY", "TIME", "KIND", "STATUS", "ATTEMPTS", "ERROR"}
	return printList(s.app, deliveries, "Nothing was sent yet. See: belay webhook test --help", header, func(d webhook.Delivery) []string {
		return []string{d.ID, when(d.CreatedAt), string(d.Kind), string(d.Status), strconv.FormatInt(d.Attempts, 10), ptr.Value(d.Error)}
	})
}
