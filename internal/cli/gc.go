package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/wire"
)

func (a *app) gcCommand() *cobra.Command {
	var request review.CollectRequest
	command := &cobra.Command{
		Use: "gc", Short: "Free the workspaces, homes and branches of merged and deleted issues now", Args: noArgs,
		Long: "Runners do this by themselves every half minute. This also frees the spare clones of large repositories. " +
			"The only copy of any work is never removed: this says what is kept, and why.",
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			collections, err := client.Send(ctx, s.Client, route.CollectGarbage.At(), request)
			if err != nil {
				return err
			}
			var failures []error
			if len(collections) == 0 {
				failures = append(failures, errors.New("no runner is online, so nothing was freed; start one"))
			}
			for _, collection := range collections {
				if collection.Error != "" {
					failures = append(failures, fmt.Errorf("%s did not finish: %s", collection.Runner, collection.Error))
				}
				if !a.json {
					a.printCollection(collection, request.DryRun)
				}
			}
			if a.json {
				failures = append(failures, a.out.json(collections))
			}
			return errors.Join(failures...)
		}),
	}
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "only say what would be freed")
	return command
}

func (a *app) printCollection(collection review.RunnerCollection, dryRun bool) {
	freed, total := "Freed", int64(0)
	if dryRun {
		freed = "Would free"
	}
	for _, item := range collection.Items {
		total += item.Bytes
		what := item.What + " of " + item.Issue
		if item.What == wire.CollectedSpare {
			what = "spare clone"
		}
		if item.Freed {
			a.out.line("%s the %s (%s): %s.", freed, what, oneLine(item.Name), oneLine(item.Reason))
		} else {
			a.out.styled(yellow, "Kept the %s (%s): %s.", what, oneLine(item.Name), oneLine(item.Reason))
		}
	}
	a.out.styled(bold, "%s %s on %s.", freed, humanize.IBytes(uint64(total)), collection.Runner)
}
