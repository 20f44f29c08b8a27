package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace/clone"
)

// The endings of the folders beside an issue's clone.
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
	if w.Dir = filepath.Join(folder, m.key()); spec.Throwaway {
		w.Dir += throwawaySuffix
	}
	var related team
	err = m.locked(ctx, func() (err error) {
		if err := m.update(ctx); err != nil {
			return err
		}
		if w.branch, err = m.branchFor(ctx, spec); err != nil {
			return err
		}
		related = m.findTeam(ctx, spec.Issue)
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
	fresh, err := w.createIfMissing(ctx)
	if err != nil {
		return err
	}
	if err := w.prepare(ctx, fresh, related); err != nil {
		return fmt.Errorf("prepare the workspace %s: %w", w.Dir, err)
	}
	w.Branch, w.TargetBranch, w.BranchBase, w.BaseCommit = w.branch.name, w.branch.targetName, w.branch.base, w.branch.kept
	w.Guidance, err = m.guidance(ctx, w.BaseCommit)
	return err
}

// createIfMissing checks the branch out beside the workspace and then renames it, because
// a checkout cut short would later pass for deleted files.
func (w *Workspace) createIfMissing(ctx context.Context) (created bool, err error) {
	if entries, err := os.ReadDir(w.Dir); len(entries) > 0 && !w.spec.Throwaway {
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
	defer func() { _ = proc.RemoveTree(staging) }() // the issue's next run may be elsewhere
	if err := w.CheckOut(ctx, w.spec.Confinement, staging, w.branch.kept); err != nil {
		return false, err
	}
	return true, os.Rename(staging, w.Dir)
}

// CheckOut makes a new clone in dir, with a commit of the mirror's on the issue's branch.
func (r *Repository) CheckOut(ctx context.Context, in Confinement, dir, commit string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("make the folder for a checkout: %w", err)
	}
	request := r.request(ctx, clone.Create)
	request.Kept = commit
	if _, err := r.mirror.runStep(ctx, in, dir, request); err != nil {
		return fmt.Errorf("check out %s: %w", r.branch.name, err)
	}
	return nil
}

// prepare commits what a killed run left, and takes in what has happened to the branch since the last run.
func (w *Workspace) prepare(ctx context.Context, fresh bool, related team) error {
	request := w.request(ctx, clone.Prepare)
	request.Fresh, request.Team, request.Message = fresh, related.forClone(w.spec.Throwaway), w.unfinishedMessage()
	report, err := w.mirror.runStep(ctx, w.spec.Confinement, w.Dir, request)
	if err != nil {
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
	if err := w.keep(ctx, report); err != nil {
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

// keep records in the mirror where a step has left the branch. A throwaway clone's branch is not the issue's.
func (w *Workspace) keep(ctx context.Context, report clone.Report) error {
	w.branch.kept, w.held = report.Head, report.Held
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
	// If this is cut short, the next run does it.
	if _, err := w.mirror.runStep(ctx, w.spec.Confinement, w.Dir, after); failure == nil {
		return err
	}
	return failure
}
