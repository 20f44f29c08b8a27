package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/runner/workspace/merge"
	"github.com/belay/belay/internal/wire"
)

type mergeOptions struct {
	squash, noCheck bool
	into, head      string
}

func (a *app) issueMerge() *cobra.Command {
	var options mergeOptions
	command := &cobra.Command{
		Use: "merge ISSUE", Short: "Merge an issue's branch into the branch that it is meant for, and close it", Args: exactly("ISSUE"),
		Long: "Merge exactly what `belay issue diff` shows, in this repository and with your git settings. " +
			"If the target has moved, the merged tree is checked first. No file that git does not track is replaced.",
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) error {
			b, err := s.findBranch(ctx, on)
			if err != nil {
				return err
			}
			made, files, err := s.merge(ctx, b, options)
			if err != nil {
				return fmt.Errorf("nothing was merged: %w", err)
			}
			made.Elsewhere = !sameRepository(ctx, b.here, b.project.Repository)
			if on, err = s.recordMerge(context.WithoutCancel(ctx), on, made); err != nil {
				return fmt.Errorf("%s is merged, but that was not recorded: %w; run this again", b.issue.Identifier, err)
			}
			if on.Merged == nil {
				a.err.styled(yellow, "%s has delivered newer work meanwhile, which is not merged.", on.Identifier)
			}
			result := struct {
				Issue  string `json:"issue"`
				Merged string `json:"merged"`
				Commit string `json:"commit"`
				Into   string `json:"into"`
			}{on.Identifier, made.Head, made.Commit, made.Into}
			return a.report(result, "%s%s is merged into %s as %s.", files, on.Identifier, made.Into, short(made.Commit))
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&options.squash, "squash", false, "make one commit of the issue's work")
	flags.BoolVar(&options.noCheck, "no-check", false, "merge although the check has failed, and do not check the merged tree")
	flags.StringVar(&options.into, "into", "", "another branch to merge into")
	flags.StringVar(&options.head, "head", "", "refuse unless the issue's branch is at this commit")
	return command
}

// merge merges the issue's branch in the current checkout. It returns the merge and a listing of the files that it changed.
func (s *session) merge(ctx context.Context, b issueBranch, options mergeOptions) (made wire.Merge, files string, err error) {
	on, repo := b.issue, userRepo(b.here)
	switch {
	case *on.Working:
		return made, "", fmt.Errorf("an agent is working on %s; wait for it, or run `belay run cancel %[1]s`", on.Identifier)
	case b.last.DeliveryReason != nil:
		return made, "", fmt.Errorf("the branch lacks the newest work: %s", *b.last.DeliveryReason)
	case on.Branch == nil:
		return made, "", fmt.Errorf("%s has changed nothing, so it has no branch", on.Identifier)
	case b.here == "":
		return made, "", fmt.Errorf("%s belongs to %s; run this in a checkout of it", on.Identifier, b.project.Repository)
	case options.into == "":
		if options.into, err = s.target(ctx, on); err != nil {
			return made, "", err
		}
	}
	branch, merged, err := b.in(ctx, b.here, options.into)
	switch {
	case err != nil:
		return made, "", err
	case !strings.HasPrefix(branch.Head, options.head):
		return made, "", fmt.Errorf("%s is at %s, not %s; read `belay issue diff %s` again",
			*on.Branch, short(branch.Head), options.head, on.Identifier)
	case merged != nil:
		return *merged, "", nil
	}
	preview, err := merge.NewPreview(ctx, repo, branch)
	if err != nil {
		return made, "", err
	}
	if err := preview.Refusal(ctx); err != nil {
		return made, "", err
	}
	if !options.noCheck {
		if err := s.checkMerge(ctx, b, preview); err != nil {
			return made, "", err
		}
	}
	changes, err := preview.Changes(ctx)
	if err != nil {
		return made, "", err
	}
	var stat strings.Builder
	if err := preview.WriteDiff(ctx, &stat, "--stat"); err != nil {
		return made, "", err
	}
	b.fetchLFS(ctx, preview)
	commit, err := preview.Commit(ctx, options.squash, git.Identity{Name: "Belay", Email: wire.AgentEmail})
	if err != nil {
		return made, "", err
	}
	if err := preview.Land(ctx, commit, false); err != nil {
		return made, "", err
	}
	s.app.remarkOnMerge(ctx, b, preview, changes)
	return wire.Merge{Head: branch.Head, Commit: commit, Into: branch.TargetBranch}, stat.String(), nil
}

// fetchLFS fetches the branch's Git LFS objects from the project's repository if the current checkout is a different clone,
// whose own remote may lack them. It ignores errors, since git reports a missing object later, when it checks the files out.
func (b issueBranch) fetchLFS(ctx context.Context, preview merge.Preview) {
	repo, from := userRepo(b.here), b.project.Repository
	if !git.HasLFS() || sameRepository(ctx, b.here, from) {
		return
	}
	changes, _ := repo.Changes(ctx, preview.Target, preview.Tree)
	var ids []string
	for _, changed := range changes {
		ids = append(ids, changed.ID)
	}
	if pointers, _ := repo.LFSPointers(ctx, ids); len(pointers) > 0 {
		if filepath.IsAbs(from) {
			from = "file://" + from
		}
		_ = repo.WithConfig("remote.belay.url="+from).Run(ctx, "lfs", "fetch", "belay", preview.Head)
	}
}

// remarkOnMerge prints the same warnings as belay issue diff, since the user may be merging without having run that command.
func (a *app) remarkOnMerge(ctx context.Context, b issueBranch, preview merge.Preview, changes wire.Changes) {
	on := b.issue
	b.warn(a.err)
	if on.Status != enum.IssueDone && on.Status != enum.IssueInReview {
		a.err.styled(yellow, "%s was %s, so its agent may not have finished.", on.Identifier, on.Status)
	}
	nameForeignCommits(a.err, on.Identifier, changes.Commits)
	if scripts := checkOf(on, preview.Head).ChangedScripts; len(scripts) > 0 {
		a.err.styled(yellow, "The branch changes the check's own script: %s.", strings.Join(scripts, ", "))
	}
	paths, _ := userRepo(b.here).Changes(ctx, preview.Target, preview.Tree) // this is only a hint
	if slices.ContainsFunc(paths, func(path git.Change) bool { return path.Mode == git.ModeSubmodule }) {
		a.err.styled(dim, "A submodule has moved; `git submodule update` checks it out.")
	}
}

// checkMerge asks a runner to check the merged tree, unless the same tree has a result already.
func (s *session) checkMerge(ctx context.Context, b issueBranch, preview merge.Preview) error {
	on := b.issue
	command, result := cmp.Or(ptr.Value(on.Check), b.project.Check), checkOf(on, preview.Head)
	switch judged := result.Command == command; {
	case strings.TrimSpace(command) == "", judged && result.Status == issue.CheckPassed && preview.IsHeadsTree(ctx):
		return nil
	case judged && result.Status == issue.CheckFailed:
		return fmt.Errorf("the check of %s failed; have the agent mend that, or merge with --no-check", on.Identifier)
	case preview.IsHeadsTree(ctx):
		s.app.err.styled(dim, "Checking %s: %s", short(preview.Head), command)
	default:
		s.app.err.styled(dim, "%s has moved, so the merged tree is checked: %s", preview.TargetBranch, command)
	}
	request := review.MergeCheckRequest{Head: preview.Head, Onto: preview.Target}
	checked, err := client.Send(ctx, s.Client, route.CheckMerge.At(on.ID), request)
	var failed review.FailedCheck
	refusal, refused := errors.AsType[*fault.Error](err)
	if refused && json.Unmarshal(refusal.Details, &failed) == nil && failed.Output != "" {
		s.app.err.line("%s", strings.TrimRight(failed.Output, "\n"))
	}
	if err == nil && checked.Tree != preview.Tree {
		return errors.New("git merges differently here than on the runner; have the agent merge its target, or use --no-check")
	}
	return err
}

func (a *app) issueDeliver() *cobra.Command {
	var request review.DeliverRequest
	command := &cobra.Command{
		Use: "deliver ISSUE", Short: "Push the work that an issue's last run could not, without running its agent", Args: exactly("ISSUE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) error {
			// findBranch also updates the project's path if its repository has moved.
			if _, err := s.findBranch(ctx, on); err != nil {
				return err
			}
			on, err := s.refresh(ctx, on)
			if err != nil {
				return err
			}
			on, err = client.Send(ctx, s.Client, route.DeliverWork.At(on.ID), request)
			if err != nil {
				return err
			}
			b, err := s.findBranch(ctx, on)
			if err != nil {
				return err
			}
			b.warn(a.err)
			if on.Branch == nil {
				return a.report(on, "%s has nothing to deliver. It is %s.", on.Identifier, on.Status)
			}
			return a.report(on, "Delivered %s. %s is %s; check %s.", *on.Branch, on.Identifier, on.Status, on.CheckResult.InWords())
		}),
	}
	command.Flags().BoolVar(&request.AllowLarge, "allow-large", false, "also deliver files that are over the size limits")
	return command
}
