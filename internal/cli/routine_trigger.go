package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

func (a *app) triggerCommand() *cobra.Command {
	var patch routine.TriggerPatch
	var f *form
	edit := a.onTrigger("edit", "Change a trigger", func(ctx context.Context, s *session, id string) error {
		if err := f.fillSome(ctx, s); err != nil {
			return err
		}
		return sendTrigger(ctx, s, "Updated", route.UpdateTrigger.At(id), patch)
	})
	f = newForm(edit, func(f *form) { triggerFlags(f, &patch) })
	return group("trigger", "Manage a routine's schedules and webhooks", a.triggerList(), a.triggerAdd(), edit,
		a.onTrigger("rm", "Delete a trigger", func(ctx context.Context, s *session, id string) error {
			return sendTrigger(ctx, s, "Deleted", route.DeleteTrigger.At(id), route.None{})
		}),
		a.onTrigger("rotate", "Give a webhook a new secret", func(ctx context.Context, s *session, id string) error {
			return sendTrigger(ctx, s, "Updated", route.RotateTriggerSecret.At(id), route.None{})
		}))
}

func triggerFlags(f *form, to *routine.TriggerPatch) {
	f.text(&to.CronExpression, "cron", `a schedule, such as "0 9 * * mon-fri" or @daily`)
	f.text(&to.Timezone, "timezone", "the schedule's zone, such as Europe/Berlin; UTC by default")
	f.text(&to.Label, "label", "what it is for")
	f.boolean(&to.Enabled, "enabled", "whether it fires")
}

func (a *app) onTrigger(verb, short string, do func(ctx context.Context, s *session, id string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " TRIGGER", Short: short, Args: exactly("TRIGGER"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			id, err := s.triggerID(ctx, args[0])
			if err != nil {
				return err
			}
			return do(ctx, s, id)
		}),
	}
}

func triggerNames(t routine.Trigger) []string { return []string{t.ID, cmp.Or(t.Label, shortID(t.ID))} }

// triggerID returns the id of the trigger that has the given id or label.
func (s *session) triggerID(ctx context.Context, name string) (string, error) {
	if uuid.Validate(name) == nil {
		return name, nil
	}
	triggers, err := s.allTriggers(ctx)
	if err != nil {
		return "", err
	}
	found, err := pick(triggers, "trigger", name, triggerNames)
	if fault.Is(err, fault.NotFound) {
		err = fmt.Errorf("%w; see `belay routine trigger list ROUTINE`", err)
	}
	return found.ID, err
}

func (s *session) allTriggers(ctx context.Context) (all []routine.Trigger, err error) {
	routines, err := routineNoun.all(ctx, s)
	for i := 0; i < len(routines) && err == nil; i++ {
		var triggers []routine.Trigger
		triggers, err = client.List(ctx, s.Client, route.ListTriggers.At(routines[i].ID), client.All)
		all = append(all, triggers...)
	}
	return all, err
}

func (a *app) triggerList() *cobra.Command {
	return routineNoun.on(a, "list", "List a routine's triggers", func(ctx context.Context, s *session, r routine.Routine) error {
		triggers, err := client.List(ctx, s.Client, route.ListTriggers.At(r.ID), client.All)
		if err != nil {
			return err
		}
		header := []string{"ID", "KIND", "ENABLED", "CRON", "TIMEZONE", "NEXT", "LABEL"}
		return printList(a, triggers, "No triggers. See: belay routine trigger add --help", header, func(t routine.Trigger) []string {
			return []string{shortID(t.ID), t.Kind, strconv.FormatBool(t.Enabled), t.CronExpression, t.Timezone, nextFiring(t), t.Label}
		})
	})
}

func (a *app) triggerAdd() *cobra.Command {
	draft := routine.TriggerDraft{Kind: routine.Cron}
	var webhook bool
	var f *form
	command := routineNoun.on(a, "add", "Add a schedule or a webhook", func(ctx context.Context, s *session, r routine.Routine) error {
		if err := f.fill(ctx, s); err != nil {
			return err
		}
		if webhook == (draft.CronExpression != nil) {
			return fault.New(fault.Usage, "give either --cron EXPRESSION or --webhook")
		}
		if webhook {
			draft.Kind = routine.Webhook
		}
		return sendTrigger(ctx, s, "Added", route.CreateTrigger.At(r.ID), draft)
	})
	f = newForm(command, func(f *form) { triggerFlags(f, &draft.TriggerPatch) })
	command.Flags().BoolVar(&webhook, "webhook", false, "fire on signed requests")
	return command
}

func sendTrigger[Body any](ctx context.Context, s *session, done string, request route.Request[Body, routine.Trigger], body Body) error {
	t, err := client.Send(ctx, s.Client, request, body)
	if err != nil {
		return err
	}
	if err := s.app.report(t, "%s the %s trigger %s.", done, t.Kind, t.ID); err != nil || s.app.json || request.Method == http.MethodDelete {
		return err
	}
	s.app.out.fields("Next", nextFiring(t), "Path", t.WebhookPath, "Secret (shown once)", t.Secret)
	return nil
}

func nextFiring(t routine.Trigger) string {
	if t.NextRunAt == nil {
		return ""
	}
	return when(*t.NextRunAt)
}
