package workspace

import (
	"context"
	"io"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/runner/workspace/merge"
	"github.com/belay/belay/internal/wire"
)

// mergingRepo returns the repository in which merges are computed: the user's checkout, so that its settings and
// attributes apply, or the mirror if there is no checkout or that lacks the commits.
func (m *mirror) mergingRepo() git.Repo {
	if m.source.hasCheckout && !m.aheadOfSource {
		return m.source.repo()
	}
	return m.Repo
}

// Changes describes what merging the branch now would change in its target.
func (r *Repository) Changes(ctx context.Context, job wire.ChangesJob) (wire.Changes, error) {
	b := r.branch.mergeOf(r.spec.Issue)
	found := merge.Find(ctx, r.mirror.mergingRepo(), b, r.spec.Issue.Merge)
	if found != nil || r.branch.remote == "" {
		b.Head = r.branch.remote
		changes := merge.NoChanges(b)
		changes.Merge, changes.Undone = found, found == nil && r.mergeIsUndone(ctx)
		return changes, nil
	}
	preview, err := r.Preview(ctx, job.RunIDs, r.branch.remote, "")
	if err != nil {
		return wire.Changes{}, err
	}
	changes, err := preview.Changes(ctx)
	changes.Undone = r.mergeIsUndone(ctx)
	if err != nil || job.NoPatch {
		return changes, err
	}
	patch, err := firstBytes(wire.MaxChangesPatchBytes, func(to io.Writer) error { return preview.WriteDiff(ctx, to, "--patch") })
	changes.Patch, changes.Truncated = string(patch), len(patch) == wire.MaxChangesPatchBytes
	return changes, err
}

// mergeIsUndone reports whether a recorded merge was undone. The caller has found that the target lacks the branch's
// work. It returns false if the branch's commits were pruned, since the merge cannot be searched for then.
func (r *Repository) mergeIsUndone(ctx context.Context) bool {
	known := r.spec.Issue.Merge
	return known != nil && !known.Elsewhere && r.branch.target != "" && r.branch.mergeOf(r.spec.Issue).Head == known.Head &&
		r.mirror.mergingRepo().Commit(ctx, known.Head) != ""
}

// FindMerge returns the merge that brought the branch into its target, or nil if it is not merged.
func (r *Repository) FindMerge(ctx context.Context) *wire.Merge {
	return merge.Find(ctx, r.mirror.mergingRepo(), r.branch.mergeOf(r.spec.Issue), r.spec.Issue.Merge)
}

// Preview works out the merge of head, which must be the branch's tip, with onto or else with the target's tip.
func (r *Repository) Preview(ctx context.Context, runIDs []string, head, onto string) (merge.Preview, error) {
	b, repo := r.branch.mergeOf(r.spec.Issue), r.mirror.mergingRepo()
	b.RunIDs, b.Name = runIDs, r.branch.name
	if onto != "" {
		b.Target = repo.Commit(ctx, onto)
	}
	var refusal error
	switch {
	case r.branch.remote == "":
		refusal = fault.New(fault.Conflict, "the branch %s is not in %s; `belay issue deliver %s` pushes it again",
			r.branch.name, r.mirror.source, b.Identifier)
	case head != b.Head:
		refusal = fault.New(fault.Conflict, "the tip of %s is %s, not %s; review that commit, and give its full id as head",
			r.branch.name, b.Head, head)
	case b.Target == "" && onto != "":
		refusal = fault.New(fault.Conflict,
			"%s lacks the commit %s, so the merge with it cannot be checked; push it first, or use --no-check",
			r.mirror.source, git.Short(onto))
	case b.Target == "":
		refusal = fault.New(fault.Conflict, "%s has no branch %q to merge into; name one with `belay issue edit %s --target-branch NAME`",
			r.mirror.source, b.TargetBranch, b.Identifier)
	}
	if refusal != nil {
		return merge.Preview{}, refusal
	}
	return merge.NewPreview(ctx, repo, b)
}

// PrepareCheck returns a commit with the merged tree, ready for CheckOut.
func (r *Repository) PrepareCheck(ctx context.Context, p merge.Preview) (commit string, err error) {
	m := r.mirror
	commit = p.Head
	if !p.IsHeadsTree(ctx) {
		if commit, err = p.Draft(ctx, r.spec.agent()); err != nil {
			return "", err
		}
	}
	r.spec.author = r.spec.agent()
	return commit, m.locked(ctx, func() error {
		if m.source.hasCheckout {
			if err := m.copyCommits(ctx, commit); err != nil {
				return err
			}
		}
		notes, err := r.fetchFiles(ctx, commit)
		for _, note := range notes {
			r.spec.notify(note)
		}
		return err
	})
}

// Merge makes the merge and moves the target. A checked-out target moves only together with its clean working tree.
func (r *Repository) Merge(ctx context.Context, p merge.Preview, squash bool) (*wire.Merge, error) {
	commit, err := p.Commit(ctx, squash, r.findAuthor(ctx))
	if err != nil {
		return nil, err
	}
	if r.mirror.sourceIsForge() {
		if err := r.mirror.signIn(ctx, r.spec.Forge); err != nil {
			return nil, err
		}
	}
	if r.mirror.source.hasCheckout {
		err = p.Land(ctx, commit, true)
	} else if refusal, failure := r.mirror.push(ctx, nil, p.TargetBranch, commit, p.Target); failure != nil {
		err = fault.New(fault.Conflict, "%s did not take the merge: %s %w", r.mirror.source, refusal, failure)
	}
	return &wire.Merge{Head: p.Head, Commit: commit, Into: p.TargetBranch}, err
}
