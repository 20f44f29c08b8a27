package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/runner/workspace/merge"
	"github.com/belay/belay/internal/wire"
)

// issueBranch holds what is needed to diff or merge an issue's branch on this machine: the issue, its project, its runs and
// a checkout.
type issueBranch struct {
	issue   issue.Issue
	project issue.Project
	// last is the newest run that pushed, or tried to push, commits to the branch.
	last   run.Run
	runIDs []string
	// here is the top folder of the checkout that the command is run in. It is empty unless that checkout is a clone of the
	// issue's repository.
	here string
}

func (s *session) findBranch(ctx context.Context, on issue.Issue) (b issueBranch, err error) {
	b.issue = on
	if err := s.requirePick(ctx, on); err != nil {
		return b, err
	}
	if on.BaseCommit == nil && on.TrialOf != "" && on.Status.Closed() {
		return b, fmt.Errorf("%s pushed no branch; `belay run diff` compares a trial's work with another's", on.Identifier)
	}
	if on.BaseCommit == nil || on.ProjectID == nil {
		return b, fmt.Errorf("%s has no branch, because no run has worked on it in a repository", on.Identifier)
	}
	if b.project, err = client.Call(ctx, s.Client, route.GetProject.At(*on.ProjectID)); err != nil {
		return b, err
	}
	runs, err := listIn(ctx, s, route.ListRuns.Where(route.RunQuery{Filter: run.Filter{IssueID: on.ID}}), client.All)
	if err != nil {
		return b, err
	}
	at := slices.IndexFunc(runs, func(r run.Run) bool { return r.Delivery != nil })
	if at >= 0 {
		b.last = runs[at]
	} else if *on.Working {
		return b, fmt.Errorf("%s has no branch until its run ends; follow it with `belay run logs -f %[1]s`", on.Identifier)
	}
	for _, r := range runs {
		b.runIDs = append(b.runIDs, r.ID)
	}
	top, err := findTop(ctx, "")
	if errors.Is(err, errNoRepository) || err == nil && !b.belongsIn(ctx, top) {
		return b, nil
	}
	b.here = top
	if s.hasMoved(ctx, b.project, top, *on.BaseCommit) {
		b.project, err = s.moveProject(ctx, b.project, top)
	}
	return b, err
}

// belongsIn reports whether the checkout at top is a clone of the issue's repository: it has the base commit, or a remote
// with the project's URL.
func (b issueBranch) belongsIn(ctx context.Context, top string) bool {
	repo := userRepo(top)
	if top == b.project.Repository || repo.Commit(ctx, *b.issue.BaseCommit) != "" {
		return true
	}
	config, _ := repo.Config(ctx) // on error no remote matches
	for _, value := range config {
		if value == b.project.Repository {
			return true
		}
	}
	return false
}

// warn prints warnings about any of the last run's work that is missing from the branch.
func (b issueBranch) warn(to *printer) {
	for _, problem := range b.last.Problems {
		to.styled(yellow, "%s", problem)
	}
	if ignored := b.last.LeftBehind; len(ignored) > 0 {
		to.styled(dim, "Git ignores these files that the agent wrote, so the branch lacks them: %s", strings.Join(ignored, ", "))
	}
	if b.last.DeliveryReason != nil {
		to.styled(yellow, "The branch lacks the newest work: %s", *b.last.DeliveryReason)
	}
}

// target returns the branch that the issue should be merged into. If none is recorded, it asks a runner.
func (s *session) target(ctx context.Context, on issue.Issue) (string, error) {
	if on.TargetBranch != nil {
		return *on.TargetBranch, nil
	}
	changes, err := s.changes(ctx, on, false)
	return changes.TargetBranch, err
}

func (s *session) changes(ctx context.Context, on issue.Issue, withPatch bool) (review.IssueChanges, error) {
	return client.Call(ctx, s.Client, route.GetChanges.Where(review.ChangesQuery{NoPatch: !withPatch}).At(on.ID))
}

// in resolves the issue's branch and the target branch in the checkout at top. If that checkout is a different clone from
// the project's repository, it fetches the issue's branch first. If the branch has already been merged into the target, it
// also returns that merge.
func (b issueBranch) in(ctx context.Context, top, target string) (merge.Branch, *wire.Merge, error) {
	on, repo := b.issue, userRepo(top)
	branch := merge.Branch{
		Identifier: on.Identifier, Title: on.Title, RunIDs: b.runIDs, Base: *on.BaseCommit,
		TargetBranch: target, Target: repo.Commit(ctx, "refs/heads/"+target),
	}
	if target == *on.Branch {
		return branch, nil, fmt.Errorf("%s cannot be merged into its own branch; name another", on.Identifier)
	}
	if branch.Target == "" {
		return branch, nil, fmt.Errorf("%s is meant for the branch %q, which %s does not have; "+
			"name another with `belay issue edit %[1]s --target-branch NAME`", on.Identifier, target, top)
	}
	ref := "refs/heads/" + *on.Branch
	var unfetched error
	if !sameRepository(ctx, top, b.project.Repository) {
		unfetched = repo.Run(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", b.project.Repository, ref)
		ref = "FETCH_HEAD"
	}
	var tip string
	if unfetched == nil {
		tip = repo.Commit(ctx, ref)
	}
	branch.Head = tip
	if tip == "" {
		branch.Head = ptr.Value(on.HeadCommit)
	}
	var known *wire.Merge
	if on.Merged != nil {
		known = &wire.Merge{Head: ptr.Value(on.HeadCommit), Commit: on.Merged.Commit, Into: on.Merged.Into}
	}
	found := merge.Find(ctx, repo, branch, known)
	switch {
	case found != nil || tip != "":
		return branch, found, nil
	case unfetched != nil:
		return branch, nil, fmt.Errorf("fetch %s from %s: %w", *on.Branch, b.project.Repository, unfetched)
	}
	return branch, nil, fmt.Errorf("the branch %s is not in %s; `belay issue deliver %s` pushes it again",
		*on.Branch, b.project.Repository, on.Identifier)
}

// sameRepository reports whether the checkout at top is the given repository, or shares its git directory as a linked
// worktree does.
func sameRepository(ctx context.Context, top, repository string) bool {
	gitDir := func(dir string) string {
		// empty if dir is not a repository
		found, _ := git.Repo{Dir: dir}.Output(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
		return found
	}
	return top == repository || filepath.IsAbs(repository) && gitDir(top) == gitDir(repository)
}

func (s *session) recordMerge(ctx context.Context, on issue.Issue, made wire.Merge) (issue.Issue, error) {
	return client.Send(ctx, s.Client, route.RecordMerge.At(on.ID), review.MergeRecord(made))
}

// nameForeignCommits warns of the commits that a merge would bring in although the issue's runs did not make them.
func nameForeignCommits(to *printer, identifier string, commits []wire.ChangedCommit) {
	const most = 20
	foreign := slices.DeleteFunc(slices.Clone(commits), func(c wire.ChangedCommit) bool { return c.Own })
	if len(foreign) > 0 {
		to.styled(yellow, "The merge also brings commits that are not %s's:", identifier)
	}
	for _, c := range foreign[:min(len(foreign), most)] {
		to.styled(yellow, "  %s %s (%s)", short(c.Commit), oneLine(c.Subject), oneLine(c.Author))
	}
	if len(foreign) > most {
		to.styled(yellow, "  and %d more", len(foreign)-most)
	}
}

// checkOf returns the issue's check result if it is for this commit, and otherwise "not run".
func checkOf(on issue.Issue, head string) issue.CheckResult {
	if on.CheckResult.Commit != head {
		return issue.CheckResult{Status: issue.CheckNotRun}
	}
	return on.CheckResult
}

func mergedInWords(merged *issue.Merged) string {
	if merged == nil {
		return ""
	}
	return fmt.Sprintf("into %s as %s, %s", merged.Into, short(merged.Commit), when(merged.At))
}
