package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/proc"
)

func (w *Workspace) openClone(ctx context.Context, folder string) error {
	source, err := findSource(ctx, w.spec.Repository)
	if err != nil {
		return err
	}
	w.mirror = &mirror{dir: filepath.Join(w.spec.Home, "mirrors", source.key+".git"), source: source}
	// An issue that moves to another repository gets another clone, and the old one keeps its work.
	w.Dir = filepath.Join(folder, source.key)
	err = w.mirror.locked(ctx, func() error {
		if err := w.mirror.update(ctx); err != nil {
			return err
		}
		refs, err := w.mirror.refs(ctx)
		if err != nil {
			return err
		}
		w.team = findTeam(w.spec.Issue, refs)
		w.branch, err = w.mirror.branchFor(ctx, w.spec.Issue, refs)
		return err
	})
	if err != nil {
		return err
	}
	w.Branch, w.BranchBase = w.branch.name, w.branch.base

	if err := w.createIfMissing(ctx); err != nil {
		return err
	}
	// The mark lies where no agent can reach, and stays until the next run has cleaned up.
	mark := w.Dir + ".throwaway"
	if _, err := os.Stat(mark); err == nil {
		if err = w.Discard(ctx); err == nil {
			err = os.Remove(mark)
		}
		if err != nil {
			return err
		}
	}
	if err := w.catchUp(ctx); err != nil {
		return err
	}
	if w.spec.Throwaway && !w.incomplete {
		if err := os.WriteFile(mark, nil, 0o600); err != nil {
			return err
		}
	}
	w.BaseCommit = w.branch.kept
	w.Guidance, err = w.mirror.guidance(ctx, w.BaseCommit)
	return err
}

const stagingSuffix = ".new"

// createIfMissing checks the branch out beside the workspace and then renames it, because
// a checkout cut short would later pass for deleted files.
func (w *Workspace) createIfMissing(ctx context.Context) error {
	if entries, err := os.ReadDir(w.Dir); len(entries) > 0 {
		return nil
	} else if err != nil && !os.IsNotExist(err) {
		return fmt.Errorf("read the workspace: %w", err)
	}
	staging := w.Dir + stagingSuffix
	for _, leftover := range []string{staging, w.Dir} {
		if err := os.RemoveAll(leftover); err != nil {
			return fmt.Errorf("make the workspace: %w", err)
		}
	}
	if err := os.Mkdir(staging, 0o755); err != nil {
		return fmt.Errorf("make the workspace: %w", err)
	}
	defer func() { _ = proc.RemoveTree(staging) }() // the issue's next run may be elsewhere
	if _, err := w.script(ctx, staging, "create", "", nil); err != nil {
		return fmt.Errorf("check out %s: %w", w.Branch, err)
	}
	return os.Rename(staging, w.Dir)
}

// catchUp commits what a killed run left, and takes in what people added to the branch.
func (w *Workspace) catchUp(ctx context.Context) error {
	state, err := w.save(ctx, "prepare", "Keep the work of an interrupted run")
	if err != nil {
		return fmt.Errorf("prepare the workspace %s: %w", w.Dir, err)
	}
	if state.conflict {
		w.Notes = append(w.Notes, fmt.Sprintf("Commits that others added to %[1]s conflict with the work here. "+
			"Run `git merge origin/%[1]s` and resolve the conflicts, or the branch cannot be delivered.", w.Branch))
	} else if w.branch.remote != "" {
		if err := w.markPublished(ctx, w.branch.remote); err != nil {
			return err
		}
	}
	w.Notes = append(w.Notes, w.team.notes(state.unmerged, w.spec.Throwaway)...)
	leaked, err := w.holdsSecret(ctx)
	if leaked {
		w.Notes = append(w.Notes, "A commit on this branch that is not pushed yet holds a secret. "+
			"Rewrite the unpushed commits without it, or the branch cannot be delivered.")
	}
	return err
}

// Commit puts whatever the agent left in the workspace on the issue's branch, and keeps that in the mirror.
func (w *Workspace) Commit(ctx context.Context) error {
	if w.mirror == nil {
		return nil
	}
	subject := strings.Join(strings.Fields(w.spec.Issue.Identifier+": "+w.spec.Issue.Title), " ")
	if _, err := w.save(ctx, "commit", subject); err != nil {
		w.incomplete = true
		return fmt.Errorf("commit the work in %s: %w", w.Dir, err)
	}
	return nil
}

// Incomplete reports whether the last commit left files out, such as a nested repository with no commit.
func (w *Workspace) Incomplete() bool { return w.incomplete }

// Discard drops what changed since Open or Commit, except ignored files. It does nothing
// while the workspace holds work that could not be committed.
func (w *Workspace) Discard(ctx context.Context) error {
	if w.mirror == nil || w.incomplete {
		return nil
	}
	if _, err := w.script(ctx, w.Dir, "discard", "", nil); err != nil {
		return fmt.Errorf("clean the workspace %s: %w", w.Dir, err)
	}
	return nil
}

// save runs a step that ends with the branch as a git bundle, and brings that into the mirror.
func (w *Workspace) save(ctx context.Context, step, subject string) (cloneState, error) {
	// The lock's folder is closed to the agent, so the file cannot be swapped for a link.
	bundle, err := os.Create(w.Dir + ".bundle")
	if err != nil {
		return cloneState{}, err
	}
	defer func() { _, _ = bundle.Close(), os.Remove(bundle.Name()) }()

	output, err := w.script(ctx, w.Dir, step, subject, bundle)
	if err != nil {
		return cloneState{}, err
	}
	state, err := parseState(output)
	if err != nil {
		return state, err
	}
	w.incomplete = state.incomplete
	if state.head == w.branch.kept {
		return state, nil
	}
	err = w.mirror.locked(ctx, func() error { return w.mirror.keep(ctx, w.Branch, state, bundle.Name()) })
	if err == nil {
		w.branch.kept = state.head
	}
	return state, err
}
