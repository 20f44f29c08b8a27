package workspace

import (
	"context"
	_ "embed" // for clone.sh
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/mask"
	"github.com/belay/belay/internal/wire"
)

// cloneScript holds all that Belay does inside a clone. It is one script so that a step costs one
// sandboxed launch, not one for each of its dozen git commands.
//
//go:embed clone.sh
var cloneScript string

// scriptLimit bounds a step, which may run filters that the agent configured.
const scriptLimit = 10 * time.Minute

// cloneState is what a step reports. It comes from the sandbox, so it is only a claim about the agent's own branch.
type cloneState struct {
	head                          string
	bundled, conflict, incomplete bool
	// unmerged has a letter for each branch of the team, in order: y if the head does not hold it.
	unmerged string
}

// script runs a step of clone.sh in dir, inside the sandbox, and returns the end of its output.
func (w *Workspace) script(ctx context.Context, dir, step, subject string, bundle io.Writer) (string, error) {
	output := &proc.Tail{Limit: 8 << 10}
	trailers := wire.Trailers(w.spec.RunID, w.spec.ContextDigest)
	err := proc.Run(ctx, proc.Spec{
		Argv: []string{"/bin/sh", "-c", cloneScript, "belay-workspace", step},
		Dir:  dir,
		Env: []string{
			"PATH=" + os.Getenv("PATH"), "TMPDIR=" + w.spec.TempDir, "LC_ALL=C",
			"mirror=" + w.mirror.dir, "branch=" + w.branch.name,
			"kept=" + w.branch.kept, "published=" + w.branch.published, "remote=" + w.branch.remote,
			"team=" + w.team.lines(w.spec.Throwaway), "as_of=" + strconv.FormatInt(w.spec.Issue.AsOf/1000, 10),
			"author=" + authorName(w.spec.Author), "trailers=" + trailers,
			"subject=" + mask.New(w.spec.Secrets...).String(subject),
		},
		Stdout:  bundle,
		Stderr:  output,
		Sandbox: w.spec.Sandbox.With([]string{w.mirror.dir}, []string{dir, w.spec.TempDir, os.DevNull}),
		Lease:   proc.NewTimeLimit(scriptLimit),
		Locks:   []*os.File{w.lock},
	})
	if errors.Is(err, proc.ErrLeaseEnded) {
		return "", fmt.Errorf("git took longer than %v", scriptLimit)
	}
	return output.String(), gitFailure(err, output.String())
}

// authorName gives git a name that it accepts.
func authorName(name string) string {
	if name = strings.Join(strings.Fields(name), " "); strings.Trim(name, ` .,:;<>"\'`) == "" {
		return "Belay agent"
	}
	return name
}

// parseState reads a step's last line: "state HEAD FLAG...".
func parseState(output string) (cloneState, error) {
	output = strings.TrimSpace(output)
	fields := strings.Fields(output[strings.LastIndexByte(output, '\n')+1:])
	if len(fields) < 2 || fields[0] != "state" || !isCommitID(fields[1]) {
		return cloneState{}, errors.New("git did not report the branch's head")
	}
	var unmerged string
	for _, field := range fields {
		if letters, found := strings.CutPrefix(field, "unmerged="); found {
			unmerged = letters
		}
	}
	return cloneState{
		unmerged:   unmerged,
		head:       fields[1],
		bundled:    slices.Contains(fields, "bundled"),
		conflict:   slices.Contains(fields, "conflict"),
		incomplete: slices.Contains(fields, "incomplete"),
	}, nil
}
