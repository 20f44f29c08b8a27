package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

func (a *app) agentInstructions() *cobra.Command {
	return group("instructions", "Read, replace and restore an agent's instructions",
		a.instructionsShow(), a.instructionsSet(), a.instructionsHistory(), a.instructionsRestore())
}

// onInstructions returns a cobra RunE for a command whose first argument names an agent. It calls do with the agent's id and
// the remaining arguments.
func (a *app) onInstructions(
	do func(ctx context.Context, s *session, agentID string, args []string) error,
) func(*cobra.Command, []string) error {
	return a.connected(func(ctx context.Context, s *session, args []string) error {
		agent, err := agentNoun.find(ctx, s, args[0])
		if err != nil {
			return err
		}
		return do(ctx, s, agent.ID, args[1:])
	})
}

func (a *app) instructionsShow() *cobra.Command {
	var revision string
	command := &cobra.Command{
		Use: "show AGENT", Short: "Print the instructions in force", Args: exactly("AGENT"),
		RunE: a.onInstructions(func(ctx context.Context, s *session, agentID string, _ []string) error {
			request := route.GetInstructions.At(agentID)
			if revision != "" {
				request = route.GetInstructionRevision.At(agentID, revision)
			}
			found, err := client.Call(ctx, s.Client, request)
			if err != nil {
				return err
			}
			if a.json {
				return a.out.json(found)
			}
			a.printInstructions(found)
			return nil
		}),
	}
	command.Flags().StringVar(&revision, "revision", "", "print this revision in its place")
	return command
}

const noInstructions = "The agent has no instructions. Give it some with: belay agent instructions set AGENT PATH"

func (a *app) printInstructions(found org.Instructions) {
	if found.RevisionID == nil {
		a.err.line(noInstructions)
	}
	a.out.write(plain, found.Files[found.EntryPath])
	for _, name := range slices.Sorted(maps.Keys(found.Files)) {
		if name != found.EntryPath {
			a.out.styled(bold, "\n==> %s <==", name)
			a.out.write(plain, found.Files[name])
		}
	}
	for _, name := range found.BinaryFiles {
		a.out.styled(bold, "\n==> %s (not text) <==", name)
	}
	if found.Source != nil {
		a.err.line("This is %s as it was last read. Each run reads it again.", *found.Source)
	}
	for _, conflict := range found.Conflicts {
		a.err.styled(yellow, "Revision %d is an edit by the agent that was set aside; read it with --revision, and accept it with restore.",
			conflict.RevisionNumber)
	}
}

func (a *app) instructionsSet() *cobra.Command {
	var entry string
	var follow bool
	command := &cobra.Command{
		Use: "set AGENT PATH", Short: "Replace the instructions with a file or a folder", Args: exactly("AGENT", "PATH"),
		RunE: a.onInstructions(func(ctx context.Context, s *session, agentID string, args []string) error {
			draft, err := readInstructions(args[0], entry, follow)
			if err != nil {
				return err
			}
			return a.printRevision(client.Send(ctx, s.Client, route.PutInstructions.At(agentID), draft))
		}),
	}
	command.Flags().StringVar(&entry, "entry", "", "the file of the folder that the agent is given (by default "+org.DefaultEntryPath+")")
	command.Flags().BoolVar(&follow, "follow", false, "have the server read the folder again before each run")
	return command
}

func (a *app) printRevision(saved org.Instructions, err error) error {
	if err != nil {
		return err
	}
	if a.json {
		return a.out.json(saved)
	}
	a.out.line("Revision %d is in force (%s).", saved.RevisionNumber, short(saved.Digest))
	return nil
}

func (a *app) instructionsHistory() *cobra.Command {
	return &cobra.Command{
		Use: "history AGENT", Short: "List the revisions, newest first", Args: exactly("AGENT"),
		RunE: a.onInstructions(func(ctx context.Context, s *session, agentID string, _ []string) error {
			revisions, err := client.List(ctx, s.Client, route.ListInstructionRevisions.At(agentID), client.All)
			if err != nil {
				return err
			}
			return printList(a, revisions, noInstructions,
				[]string{"REVISION", "STATUS", "CREATED", "DIGEST", "FROM"}, func(r org.Revision) []string {
					from := cmp.Or(ptr.Value(r.Source), userNoun.nameOf(ctx, s, r.AuthorUserID))
					if r.RunID != nil {
						from = "run " + shortID(*r.RunID)
					}
					return []string{strconv.FormatInt(r.RevisionNumber, 10), string(r.Status), when(*r.CreatedAt), short(r.Digest), from}
				})
		}),
	}
}

func (a *app) instructionsRestore() *cobra.Command {
	return &cobra.Command{
		Use: "restore AGENT REVISION", Short: "Put an earlier revision or a conflict in force", Args: exactly("AGENT", "REVISION"),
		RunE: a.onInstructions(func(ctx context.Context, s *session, agentID string, args []string) error {
			if now, err := client.Call(ctx, s.Client, route.GetInstructions.At(agentID)); err == nil && now.Source != nil {
				a.err.styled(yellow, "After a restore the agent no longer follows %s; `set --follow` makes it do so again.", *now.Source)
			}
			return a.printRevision(client.Send(ctx, s.Client, route.RestoreInstructionRevision.At(agentID, args[0]), nil))
		}),
	}
}
