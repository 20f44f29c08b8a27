package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/attest"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/proof"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
)

func (a *app) checkpointCommand() *cobra.Command {
	add := &cobra.Command{
		Use: "add", Short: "Sign the activity log as it is now", Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			made, err := sendIn(ctx, s, route.CreateCheckpoint, route.None{})
			if err != nil {
				return err
			}
			return a.report(made, "Signed the log up to entry %d. Keep a copy elsewhere with: belay checkpoint save FILE", made.Seq)
		}),
	}
	save := &cobra.Command{
		Use: "save FILE", Short: "Sign the activity log as it is now, and write that checkpoint to a file, or - for stdout",
		Args: exactly("FILE"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			made, err := sendIn(ctx, s, route.CreateCheckpoint, route.None{})
			if err != nil {
				return err
			}
			return a.saveEnvelope(made.Envelope, args[0], fmt.Sprintf("the checkpoint of entry %d", made.Seq))
		}),
	}
	var limit int
	list := &cobra.Command{
		Use: "list", Short: "List checkpoints, newest first", Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			all, err := listIn(ctx, s, route.ListCheckpoints, limit)
			if err != nil {
				return err
			}
			return printList(a, all,
				"No checkpoints. Make one with: belay checkpoint add", []string{"ENTRY", "SIGNED", "HASH"}, func(c proof.Checkpoint) []string {
					return []string{fmt.Sprint(c.Seq), when(c.CreatedAt), c.Hash}
				})
		}),
	}
	list.Flags().IntVar(&limit, "limit", control.DefaultPageSize, "how many; 0 for all")
	return group("checkpoint", "Sign the activity log, and keep the signature elsewhere", list, add, save)
}

// saveEnvelope writes a signed envelope to a new file, or to stdout if path is "-". It never overwrites a file, since that
// file may be the only proof of an earlier state.
func (a *app) saveEnvelope(envelope attest.Envelope, path, what string) error {
	if path == "-" {
		return a.out.json(envelope)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fault.New(fault.Invalid, "cannot make %s: %w; name another file", path, errors.Unwrap(err))
	}
	_, err = file.WriteString(jsonx.Encode(envelope) + "\n")
	if err := errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
		return err
	}
	return a.report(envelope, "Saved %s to %s.", what, path)
}
