package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/runner/workspace/merge"
	"github.com/belay/belay/internal/wire"
)

// shownDiff is the output of belay issue diff --json.
type shownDiff struct {
	// BaseCommit is the target's tip, to which the diff applies.
	BaseCommit   string               `json:"baseCommit"`
	HeadCommit   string               `json:"headCommit"`
	TargetBranch string               `json:"targetBranch"`
	Commits      []wire.ChangedCommit `json:"commits"`
	Conflicts    []string             `json:"conflicts"`
	CheckResult  issue.CheckResult    `json:"checkResult"`
	Diff         string               `json:"diff"`
}

func (a *app) issueDiff() *cobra.Command {
	var stat bool
	command := &cobra.Command{
		Use: "diff ISSUE", Short: "Show what merging an issue's branch would bring now", Args: exactly("ISSUE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) error {
			b, err := s.findBranch(ctx, on)
			if err != nil {
				return err
			}
			b.warn(a.err)
			changes, write, err := s.readChanges(ctx, b, stat)
			if err != nil {
				return err
			}
			a.describeChanges(on.Identifier, changes)
			return a.showDiff(changes, write)
		}),
	}
	command.Flags().BoolVar(&stat, "stat", false, "show only which files changed")
	return command
}

type diffWriter func(io.Writer) error

// readChanges computes the issue's diff in the current checkout or, failing that, in the project's repository. If neither is
// a checkout on this machine, it asks a runner.
func (s *session) readChanges(ctx context.Context, b issueBranch, stat bool) (changes review.IssueChanges, write diffWriter, err error) {
	on, top := b.issue, b.here
	write = func(io.Writer) error { return nil }
	changes.Changes, changes.CheckResult = merge.NoChanges(merge.Branch{}), on.CheckResult
	if on.Branch == nil {
		return changes, write, nil
	}
	if top == "" && s.home != "" {
		top, _ = findTop(ctx, b.project.Repository) // a URL or a bare repository has none
	}
	if top == "" {
		changes, err = s.changes(ctx, on, !stat)
		return changes, func(to io.Writer) error { return writeRemoteDiff(to, changes.Changes, stat) }, err
	}
	target, err := s.target(ctx, on)
	if err != nil {
		return changes, write, err
	}
	branch, merged, err := b.in(ctx, top, target)
	if err != nil {
		return changes, write, err
	}
	changes.Changes, changes.CheckResult = merge.NoChanges(branch), checkOf(on, branch.Head)
	if merged != nil {
		changes.Merged = &issue.Merged{Commit: merged.Commit, Into: merged.Into}
		return changes, write, nil
	}
	preview, err := merge.NewPreview(ctx, userRepo(top), branch)
	if err != nil {
		return changes, write, err
	}
	format := "--patch"
	if stat {
		format = "--stat"
	}
	changes.Changes, err = preview.Changes(ctx)
	return changes, func(to io.Writer) error { return preview.WriteDiff(ctx, to, format) }, err
}

func writeRemoteDiff(to io.Writer, changes wire.Changes, stat bool) error {
	text := changes.Patch
	for i := 0; stat && i < len(changes.Files); i++ {
		file := changes.Files[i]
		text += fmt.Sprintf(" %s | +%d -%d\n", oneLine(file.Path), file.LinesAdded, file.LinesRemoved)
	}
	if _, err := io.WriteString(to, text); err != nil || !changes.Truncated {
		return err
	}
	return errors.New("the diff was cut at 4 MiB; run this in a checkout of the repository to see all of it")
}

// describeChanges prints a summary to standard error, so that standard output holds only the patch.
func (a *app) describeChanges(identifier string, changes review.IssueChanges) {
	switch {
	case changes.Merged != nil:
		a.err.line("%s is merged into %s as %s, so there is nothing more to bring.",
			identifier, changes.Merged.Into, short(changes.Merged.Commit))
		return
	case changes.HeadCommit == "":
		a.err.line("%s has no branch, so there is nothing to bring.", identifier)
		return
	}
	tone := dim
	if changes.CheckResult.Status == issue.CheckFailed || len(changes.CheckResult.ChangedScripts) > 0 {
		tone = yellow
	}
	a.err.styled(tone, "%s at %s, into %s. Check %s.",
		identifier, short(changes.HeadCommit), changes.TargetBranch, changes.CheckResult.InWords())
	nameForeignCommits(a.err, identifier, changes.Commits)
	if len(changes.Conflicts) > 0 {
		a.err.styled(yellow, "It conflicts with %s in %s, and the diff shows the markers.",
			changes.TargetBranch, oneLine(strings.Join(changes.Conflicts, ", ")))
	}
}

func (a *app) showDiff(changes review.IssueChanges, write diffWriter) error {
	switch {
	case a.json:
		var text strings.Builder
		if err := write(&text); err != nil {
			return err
		}
		return a.out.json(shownDiff{
			BaseCommit: changes.TargetCommit, HeadCommit: changes.HeadCommit, TargetBranch: changes.TargetBranch,
			Commits: changes.Commits, Conflicts: changes.Conflicts, CheckResult: changes.CheckResult, Diff: text.String(),
		})
	case a.out.terminal:
		text, input := io.Pipe()
		written := make(chan error, 1)
		go func() {
			written <- write(input)
			_ = input.Close()
		}()
		a.out.diff(text)
		return <-written
	default:
		// Write the exact bytes, so that the patch can still be applied.
		return write(a.out.verbatim())
	}
}

var diffStyles = map[byte]style{'+': green, '-': red, '@': cyan, 'd': bold}

// diff prints a unified diff in colour.
func (p *printer) diff(text io.Reader) {
	for lines := bufio.NewReader(text); ; {
		line, _ := lines.ReadString('\n')
		if line == "" {
			return
		}
		p.styled(diffStyles[line[0]], "%s", strings.TrimSuffix(line, "\n"))
	}
}
