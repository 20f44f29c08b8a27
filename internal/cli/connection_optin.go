package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/route"
)

func (a *app) connectionOptIn() *cobra.Command {
	var consent connection.Consent
	command := connectionNoun.on(a, "opt-in", "Let it be used on the work that you are responsible for",
		func(ctx context.Context, s *session, c connection.Connection) error {
			opted, err := client.Send(ctx, s.Client, route.OptIn.At(c.ID), &consent)
			if err != nil {
				return err
			}
			if opted.Phone != "" {
				return a.report(opted, "Agents on your tasks can now call you at %s. Calls in 24 hours: at most %d.", opted.Phone, c.CallsPerDay)
			}
			return a.report(opted, "You have opted in to %s.", c.Name)
		})
	command.Flags().StringVar(&consent.Phone, "phone", "", "for a voice connection: your own number, with its country code")
	return command
}

func (a *app) connectionOptOut() *cobra.Command {
	return connectionNoun.on(a, "opt-out", "Take that back", func(ctx context.Context, s *session, c connection.Connection) error {
		opted, err := client.Call(ctx, s.Client, route.OptOut.At(c.ID))
		if err != nil {
			return err
		}
		return a.report(opted, "You have opted out of %s.", c.Name)
	})
}
