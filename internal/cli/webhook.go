package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/webhook"
)

var webhookNoun = noun[webhook.Webhook]{
	singular: "webhook", plural: "webhooks", header: []string{"NAME", "FORMAT", "ENABLED", "KINDS", "LAST DELIVERY"},
	names: func(w webhook.Webhook) []string { return []string{w.ID, w.Name} },
	row: func(w webhook.Webhook) []string {
		var last string
		if d := w.LastDelivery; d != nil {
			last = when(d.CreatedAt) + " " + d.Status + " " + control.Text(d.Error)
		}
		return []string{w.Name, w.Format, strconv.FormatBool(w.Enabled), cmp.Or(strings.Trim(fmt.Sprint(w.Kinds), "[]"), "all"), last}
	},
	details: func(w webhook.Webhook) []string { return []string{"URL", w.URL} },
}

func (a *app) webhookCommand() *cobra.Command {
	n := webhookNoun
	var patch webhook.Patch
	edit := n.edit(a, &patch, func(f *form) {
		f.text(&patch.Name, "name", "its new name")
		f.longText(&patch.URL, "url", "its new URL")
		webhookFlags(f, &patch.Fields)
	})
	rotate := n.on(a, "rotate", "Give a webhook a new secret", func(ctx context.Context, s *session, w webhook.Webhook) error {
		return s.sendForSecret(ctx, "Updated", n.path(w)+"/rotate-secret", nil)
	})
	return group("webhook", "Send notices to Slack or to your own server", n.list(a), n.show(a), a.webhookAdd(), edit, n.rm(a), rotate,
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
		path, err := webhookNoun.listPath(ctx, s)
		if err = cmp.Or(err, f.fill(ctx, s)); err != nil {
			return err
		}
		return s.sendForSecret(ctx, "Created", path, draft)
	})
	return command
}

func (s *session) sendForSecret(ctx context.Context, done, path string, body any) error {
	w, err := client.Send[webhook.Webhook](ctx, s.Client, http.MethodPost, path, body)
	if err != nil {
		return err
	}
	return s.app.report(w, "%s the webhook %s.\nSecret (shown once)  %s", done, w.Name, w.Secret)
}

// deliveryWait is the pause between looks at a test's delivery.
const deliveryWait = 100 * time.Millisecond

func testWebhook(ctx context.Context, s *session, w webhook.Webhook) error {
	progress := s.app.showProgress("Sending a test to " + w.Name)
	sent, err := client.Post[webhook.Delivery](ctx, s.Client, webhookNoun.path(w)+"/test", nil)
	for err == nil && sent.Status == webhook.Pending {
		time.Sleep(deliveryWait)
		var latest []webhook.Delivery
		latest, err = deliveriesOf(ctx, s, w)
		if at := slices.IndexFunc(latest, func(d webhook.Delivery) bool { return d.ID == sent.ID }); at >= 0 {
			sent = latest[at]
		} else if err == nil {
			err = fmt.Errorf("the test's outcome is no longer kept; see `belay webhook deliveries %s`", w.ID)
		}
	}
	switch progress.end(); {
	case err != nil:
		return err
	case sent.Status == webhook.Failed:
		return fmt.Errorf("the test of %s failed: %s", w.Name, control.Text(sent.Error))
	}
	return s.app.report(sent, "The test reached %s.", w.Name)
}

func deliveriesOf(ctx context.Context, s *session, w webhook.Webhook) ([]webhook.Delivery, error) {
	return client.List[webhook.Delivery](ctx, s.Client, webhookNoun.path(w)+"/deliveries", nil, client.All)
}

func listDeliveries(ctx context.Context, s *session, w webhook.Webhook) error {
	deliveries, err := deliveriesOf(ctx, s, w)
	if err != nil {
		return err
	}
	header := []string{"DELIVERY", "TIME", "KIND", "STATUS", "ATTEMPTS", "ERROR"}
	return printList(s.app, deliveries, "Nothing was sent yet. See: belay webhook test --help", header, func(d webhook.Delivery) []string {
		return []string{d.ID, when(d.CreatedAt), string(d.Kind), d.Status, strconv.FormatInt(d.Attempts, 10), control.Text(d.Error)}
	})
}
