package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

func (a *app) agentInstructions() *cobra.Command {
	return group("instructions", "Read, replace and restore an agent's instructions",
		a.instructionsShow(), a.instructionsSet(), a.instructionsHistory(), a.instructionsRestore())
}

// onInstructions makes the body of a command whose first argument is an agent.
func (a *app) onInstructions(do func(ctx context.Context, s *session, path string, args []string) error) func(*cobra.Command, []string) error {
	return a.connected(func(ctx context.Context, s *session, args []string) error {
		agents, err := listIn[org.Agent](ctx, s, "/agents", nil, client.All)
		if err != nil {
			return err
		}
		agent, err := pick(agents, "agent", args[0], agentNames)
		if err != nil {
			return err
		}
		return do(ctx, s, client.Path("/api/agents/%s/instructions", agent.ID), args[1:])
	})
}

func (a *app) instructionsShow() *cobra.Command {
	var revision string
	command := &cobra.Command{
		Use: "show AGENT", Short: "Print the instructions in force", Args: exactly("AGENT"),
		RunE: a.onInstructions(func(ctx context.Context, s *session, path string, _ []string) error {
			if revision != "" {
				path += client.Path("/revisions/%s", revision)
			}
			found, err := client.Get[org.Instructions](ctx, s.Client, path)
			if err != nil {
				return err
			}
			if a.json {
				return a.out.json(found)
			}
			a.out.write(plain, found.Files[found.EntryPath])
			delete(found.Files, found.EntryPath)
			for _, name := range slices.Sorted(maps.Keys(found.Files)) {
				a.out.styled(bold, "\n==> %s <==", name)
				a.out.write(plain, found.Files[name])
			}
			for _, conflict := range found.Conflicts {
				a.err.styled(yellow, "Revision %d is an edit by the agent that was set aside; read it with --revision, and accept it with restore.", conflict.RevisionNumber)
			}
			return nil
		}),
	}
	command.Flags().StringVar(&revision, "revision", "", "print this revision in its place")
	return command
}

func (a *app) instructionsSet() *cobra.Command {
	var entry string
	var follow bool
	command := &cobra.Command{
		Use: "set AGENT PATH", Short: "Replace the instructions with a file or a folder", Args: exactly("AGENT", "PATH"),
		Example: "belay agent instructions set codex ./AGENTS.md\nbelay agent instructions set codex ./team/reviewer --follow",
		RunE: a.onInstructions(func(ctx context.Context, s *session, path string, args []string) error {
			draft, err := readInstructions(args[0], entry, follow)
			if err != nil {
				return err
			}
			return a.printRevision(client.Send[org.Instructions](ctx, s.Client, http.MethodPut, path, draft))
		}),
	}
	command.Flags().StringVar(&entry, "entry", "", "the file of the folder that the agent is given (by default "+org.DefaultEntryPath+")")
	command.Flags().BoolVar(&follow, "follow", false, "have the server read the folder again before each run")
	return command
}

func readInstructions(path, entry string, follow bool) (draft org.InstructionsDraft, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return draft, err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return draft, err
	case follow && !info.IsDir():
		return draft, fault.New(fault.Usage, "--follow takes a folder; name the file in it with --entry")
	case follow:
		return org.InstructionsDraft{EntryPath: entry, Source: path}, nil
	}
	draft = org.InstructionsDraft{EntryPath: entry, Files: map[string]string{}}
	inputs := []bundle.Input{{Path: cmp.Or(entry, filepath.Base(path)), Open: func() (io.ReadCloser, error) { return os.Open(path) }}}
	if !info.IsDir() {
		draft.EntryPath = inputs[0].Path
	} else {
		root, err := os.OpenRoot(path)
		if err != nil {
			return draft, err
		}
		defer func() { _ = root.Close() }()
		if inputs, err = bundle.ReadDir(root); err != nil {
			return draft, err
		}
	}
	for _, input := range inputs {
		if draft.Files[input.Path], err = readText(input); err != nil {
			return draft, err
		}
	}
	return draft, nil
}

func readText(input bundle.Input) (string, error) {
	file, err := input.Open()
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, manifest.MaxInstructionBytes+1))
	switch {
	case len(text) > manifest.MaxInstructionBytes:
		err = fmt.Errorf("%s is over the 1 MiB limit of an instruction file; split it", input.Path)
	case err == nil && (!utf8.Valid(text) || slices.Contains(text, 0)):
		err = fmt.Errorf("%s is not UTF-8 text; convert it, or use --follow, which takes other files beside the entry", input.Path)
	}
	return string(text), err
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
		RunE: a.onInstructions(func(ctx context.Context, s *session, path string, _ []string) error {
			revisions, err := client.List[org.Revision](ctx, s.Client, path+"/revisions", nil, client.All)
			if err != nil {
				return err
			}
			return printList(a, revisions, "The agent has no instructions. Give it some with: belay agent instructions set AGENT PATH",
				[]string{"REVISION", "STATUS", "CREATED", "DIGEST", "FROM"}, func(r org.Revision) []string {
					from := cmp.Or(control.Text(r.Source), control.Text(r.AuthorUserID), "run "+control.Text(r.RunID))
					return []string{strconv.FormatInt(r.RevisionNumber, 10), r.Status, when(*r.CreatedAt), short(r.Digest), from}
				})
		}),
	}
}

func (a *app) instructionsRestore() *cobra.Command {
	return &cobra.Command{
		Use: "restore AGENT REVISION", Short: "Put an earlier revision or a conflict in force", Args: exactly("AGENT", "REVISION"),
		RunE: a.onInstructions(func(ctx context.Context, s *session, path string, args []string) error {
			return a.printRevision(client.Post[org.Instructions](ctx, s.Client, path+client.Path("/revisions/%s/restore", args[0]), nil))
		}),
	}
}
