package workspace

import (
	"cmp"
	"context"
	"path/filepath"
	"strconv"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/runner/workspace/compare"
	"github.com/belay/belay/internal/runner/workspace/merge"
	"github.com/belay/belay/internal/wire"
)

// readingRepo returns a repository that has the objects of both the user's checkout and the mirror, since a merge is worked out
// in either. Nothing may be written to it, or the checkout would get objects that refer to the mirror's.
func (m *mirror) readingRepo() git.Repo {
	if !m.source.hasCheckout {
		return m.Repo
	}
	objects := filepath.Join(m.Dir, "objects")
	if len(filepath.SplitList(objects)) > 1 {
		objects = strconv.Quote(objects)
	}
	return m.source.repo().WithEnv("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + objects)
}

// ReadDiff reads from the trees that Diff has found. It fetches nothing and takes no lock.
func ReadDiff(ctx context.Context, spec Spec, job wire.ReadJob) (wire.ReadResult, error) {
	m, err := findMirror(ctx, spec.Home, spec.Issue.ID, spec.Project.Repository)
	if err != nil {
		return wire.ReadResult{}, err
	}
	comparison, err := compare.Open(ctx, m.readingRepo(), job.Trees)
	if err != nil {
		return wire.ReadResult{}, err
	}
	return comparison.Read(ctx, job)
}

// Diff finds what a review compares: the target and the tree that a merge would give it, or what a merge has brought.
func (r *Repository) Diff(ctx context.Context, job wire.DiffJob) (diff wire.Diff, err error) {
	b := r.branch.mergeOf(r.spec.Issue)
	found := r.FindMerge(ctx)
	if found != nil || r.branch.remote == "" {
		b.Head = r.branch.remote
		diff.Changes = merge.NoChanges(b)
		diff.Changes.Merge, diff.Trees = found, r.mergedTrees(ctx, found)
	} else if diff, err = r.previewDiff(ctx, job); err != nil {
		return diff, err
	}
	diff.Changes.Undone = found == nil && r.mergeIsUndone(ctx)
	if diff.Trees == (wire.Trees{}) {
		return diff, nil
	}
	comparison, err := compare.Open(ctx, r.mirror.readingRepo(), diff.Trees)
	if err != nil {
		return diff, err
	}
	diff.FileCount, diff.Places = comparison.Count(), comparison.Places(ctx, job.Anchors)
	diff.Files, err = comparison.Files(ctx, wire.FileRange{Count: job.Count})
	return diff, err
}

func (r *Repository) previewDiff(ctx context.Context, job wire.DiffJob) (diff wire.Diff, err error) {
	preview, err := r.Preview(ctx, job.RunIDs, r.branch.remote, "")
	if err != nil {
		return diff, err
	}
	diff.Trees = wire.Trees{From: preview.Target, To: preview.Tree, Target: preview.Target, Head: preview.Head}
	diff.IsHeadsTree = preview.IsHeadsTree(ctx)
	if earlier := r.earlierTree(ctx, preview.Branch, job.Since); earlier != "" {
		diff.Trees.From, diff.Trees.Since, diff.Since = earlier, job.Since, job.Since
	}
	for _, part := range job.Parts {
		into := merge.Branch{Head: part, Target: preview.Head}
		if git.IsID(part) && merge.Find(ctx, r.mirror.Repo, into, nil) == nil {
			diff.MissingParts = append(diff.MissingParts, part)
		}
	}
	diff.Changes, err = preview.Outline(ctx)
	return diff, err
}

// earlierTree merges an earlier tip with today's target, so that a comparison with it shows none of the target's own changes.
// It returns "" if the tip is gone.
func (r *Repository) earlierTree(ctx context.Context, b merge.Branch, tip string) string {
	if !git.IsID(tip) {
		return ""
	}
	b.Head = tip
	for _, repo := range []git.Repo{r.mirror.mergingRepo(), r.mirror.Repo} {
		if preview, err := merge.NewPreview(ctx, repo, b); err == nil {
			return preview.Tree
		}
	}
	return ""
}

// mergedTrees compares a merge commit or a squash with its first parent, and a fast-forward with where the branch started.
func (r *Repository) mergedTrees(ctx context.Context, merged *wire.Merge) wire.Trees {
	if merged == nil {
		return wire.Trees{}
	}
	var parent string
	if merged.Commit != merged.Head {
		parent = r.mirror.readingRepo().Commit(ctx, merged.Commit+"^")
	}
	from := cmp.Or(parent, r.branch.base)
	if from == "" {
		return wire.Trees{}
	}
	return wire.Trees{From: from, To: merged.Commit, Target: from, Head: merged.Head}
}
