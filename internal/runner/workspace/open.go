package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace/clone"
)

// The suffixes of the temporary folders next to an issue's clone.
const (
	stagingSuffix   = ".new"
	throwawaySuffix = ".read-only"
)

func (w *Workspace) openClone(ctx context.Context, spec Spec, folder string) error {
	m, err := findMirror(ctx, spec.Home, spec.Issue.ID, spec.Project.Repository)
	if err != nil {
		return err
	}
	w.Repository = &Repository{spec: spec, mirror: m}
	// An issue that moves to another repository gets another clone, and the old one keeps its work.
	w.Dir = filepath.Join(folder, m.key())
	if spec.Throwaway {
		w.Dir += throwawaySuffix
	}
	var related relatedWork
	var forgeErr error
	if m.source.isPath() {
		forgeErr = m.signIn(ctx, spec.Forge)
	}
	err = m.open(ctx, spec, func() (err error) {
		if forgeErr == nil {
			forgeErr = m.followForge(ctx, spec)
		}
		if forgeErr != nil && spec.Issue.BaseRef+spec.Issue.Branch == "" {
			return forgeErr // the work is to start from what the forge has
		} else if forgeErr != nil {
			spec.notify("the forge was not read, so the work goes on from your own copy: " + forgeErr.Error())
		}
		if w.branch, err = m.branchFor(ctx, spec); err != nil {
			return err
		}
		related = m.findRelatedWork(ctx, spec.Issue)
		var commits []string
		for _, member := range related.members {
			commits = append(commits, member.commit)
		}
		w.Notes, err = w.fetchFiles(ctx, commits...)
		return err
	})
	if err != nil {
		return err
	}
	w.spec.author = w.findAuthor(ctx)
	if w.Fresh, err = w.createIfMissing(ctx); err != nil {
		return err
	}
	if err := w.loadIncluded(ctx); err != nil {
		return fmt.Errorf("read which files were copied into the workspace: %w", err)
	}
	if err := w.prepare(ctx, related); err != nil {
		return fmt.Errorf("prepare the workspace %s: %w", w.Dir, err)
	}
	if err := w.include(ctx); err != nil {
		return err
	}
	w.Branch = w.branch.name
	w.TargetBranch = w.branch.targetName
	w.BranchBase = w.branch.base
	w.BaseCommit = w.branch.local
	w.Guidance, err = m.guidance(ctx, w.BaseCommit)
	return err
}

// createIfMissing creates the clone if there is none. It checks out into a staging folder and then renames that,
// because an interrupted checkout would later look as if the agent had deleted files.
func (w *Workspace) createIfMissing(ctx context.Context) (created bool, err error) {
	if entries, err := os.ReadDir(w.Dir); len(entries) > 0 && !w.spec.Throwaway && !w.spec.Adopt {
		return false, nil
	} else if err != nil && !os.IsNotExist(err) {
		return false, fmt.Errorf("read the workspace: %w", err)
	}
	staging := w.Dir + stagingSuffix
	for _, leftover := range []string{staging, w.Dir} {
		if err := proc.RemoveTree(leftover); err != nil {
			return false, fmt.Errorf("make the workspace: %w", err)
		}
	}
	defer func() { _ = proc.RemoveTree(staging) }() // clean up now, as the issue may never run here again
	done, err := w.checkOutFromSpare(ctx, staging)
	if err == nil && !done {
		w.Files, err = w.checkOut(ctx, w.spec.Confinement, staging, w.branch.local)
	}
	if err != nil {
		return false, err
	}
	return true, os.Rename(staging, w.Dir)
}

// CheckOut creates a new clone in dir, with the issue's branch checked out at commit, which the mirror must have.
func (r *Repository) CheckOut(ctx context.Context, in Confinement, dir, commit string) error {
	_, err := r.checkOut(ctx, in, dir, commit)
	return err
}

func (r *Repository) checkOut(ctx context.Context, in Confinement, dir, commit string) (files int, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return 0, fmt.Errorf("make the folder for a checkout: %w", err)
	}
	request := r.request(ctx, clone.Create)
	request.Kept = commit
	report, err := r.mirror.runStep(ctx, in, dir, request)
	if err != nil {
		return 0, fmt.Errorf("check out %s: %w", r.branch.name, err)
	}
	return report.Files, nil
}

// prepare commits the changes that a killed run left, and merges in any commits added to the branch since the last run.
func (w *Workspace) prepare(ctx context.Context, related relatedWork) error {
	request := w.request(ctx, clone.Prepare)
	request.Fresh = w.Fresh
	request.Team = related.forClone(w.spec.Throwaway)
	request.Message = w.unfinishedMessage()
	report, err := w.mirror.runStep(ctx, w.spec.Confinement, w.Dir, request)
	if err != nil {
		return err
	}
	if err := w.holdBackIncluded(ctx, &report); err != nil {
		return err
	}
	if report.Restarted {
		w.branch.base = w.branch.target
		w.Notes = append(w.Notes, fmt.Sprintf("The earlier work on this task was merged, so the branch starts again from %s as it is now.",
			w.branch.targetName))
	}
	if report.Behind {
		w.Notes = append(w.Notes, fmt.Sprintf("Commits that others added to %[1]s conflict with the work here. "+
			"Run `git merge origin/%[1]s` and resolve the conflicts, or the branch cannot be delivered.", w.branch.name))
	} else if w.branch.remote != "" && !report.Held {
		w.branch.published = w.branch.remote
	}
	if err := w.recordHead(ctx, report); err != nil {
		return err
	}
	w.Notes = append(w.Notes, related.notes(report.Unmerged, w.spec.Throwaway)...)
	if w.spec.Throwaway {
		return nil
	}
	w.Problems = report.Problems
	leaked, err := w.holdsSecret(ctx)
	if leaked {
		w.Problems = append(w.Problems, secretProblem)
	}
	return err
}

// recordHead records the branch's tip after a step in the mirror. The tip of a throwaway clone is not written to the mirror.
func (w *Workspace) recordHead(ctx context.Context, report clone.Report) error {
	w.branch.local, w.heldBack = report.Head, report.Held
	b, m := w.branch, w.mirror
	if w.spec.Throwaway || len(m.changedRefs(b.refs())) == 0 {
		return nil
	}
	return m.locked(ctx, func() error { return m.setRefs(ctx, b.refs()) })
}

// AroundSetup runs a setup, and keeps the files that it makes out of the commits.
func (w *Workspace) AroundSetup(ctx context.Context, setup func() error) error {
	if w.Repository == nil {
		return setup()
	}
	if _, err := w.mirror.runStep(ctx, w.spec.Confinement, w.Dir, w.request(ctx, clone.BeforeSetup)); err != nil {
		return err
	}
	failure := setup()
	after := w.request(ctx, clone.AfterSetup)
	after.SetupFailed = failure != nil
	// If this step is interrupted, the next run's Prepare step completes it.
	if _, err := w.mirror.runStep(ctx, w.spec.Confinement, w.Dir, after); failure == nil {
		return err
	}
	return failure
}
