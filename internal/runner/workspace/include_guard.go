package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/runner/workspace/clone"
)

// minCopyBytes is the size below which a file's content is too common to tell that it is a copy of an included file.
const minCopyBytes = 8

// includedRecord maps each path that was ever copied into a clone to the blob ids of the versions that were. It is kept
// beside the clone, outside the agent's sandbox.
type includedRecord map[string][]string

func (w *Workspace) includedRecordFile() string { return w.Dir + ".included" }

// loadIncluded reads the record, without the paths that people have since committed to the target.
func (w *Workspace) loadIncluded(ctx context.Context) error {
	w.included = includedRecord{}
	text, err := os.ReadFile(w.includedRecordFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &w.included); err != nil || w.branch.target == "" {
		return err
	}
	tracked, err := w.mirror.trackedIn(ctx, w.branch.target)
	maps.DeleteFunc(w.included, func(path string, _ []string) bool { return tracked[path] })
	return err
}

// include copies the files that the user's .worktreeinclude names into the workspace. It records them first, so that
// none is there unguarded if the runner is killed.
func (w *Workspace) include(ctx context.Context) error {
	files, err := w.includedFor(ctx, w.branch.local)
	if err != nil || len(files) == 0 {
		return err
	}
	for batch := range slices.Chunk(files, 100) {
		ids, err := w.mirror.source.repo().Output(ctx, append([]string{"hash-object", "--no-filters", "--"}, pathsOf(batch)...)...)
		if err != nil {
			return fmt.Errorf("read the files that %s names: %w", includeFile, err)
		}
		for i, id := range strings.Fields(ids) {
			if batch[i].info.Size() < minCopyBytes {
				id = ""
			}
			w.included[batch[i].path] = distinct(append(w.included[batch[i].path], id)...)
		}
	}
	if !w.spec.Throwaway {
		record := w.includedRecordFile()
		if err := os.WriteFile(record+".tmp", jsonx.Bytes(w.included), 0o600); err != nil {
			return err
		}
		if err := os.Rename(record+".tmp", record); err != nil {
			return err
		}
	}
	copied, err := w.copyFiles(files, w.Dir)
	if len(copied) > 0 {
		w.spec.notify("copied from your checkout, as " + includeFile + " says, and never committed: " + listPaths(copied))
	}
	return err
}

// holdBackIncluded keeps the branch in the clone if one of its new commits has an included file, under its own name or
// as a copy. It looks in the mirror, since a step's report is not trusted.
func (w *Workspace) holdBackIncluded(ctx context.Context, report *clone.Report) error {
	if len(w.included) == 0 || !report.Packed {
		return nil
	}
	m, b := w.mirror, w.branch
	known := append(m.sourceTips(), b.base, b.local)
	commits, err := m.Input(ctx, git.Revisions([]string{report.Head}, known), "rev-list", "--stdin")
	if err != nil || commits == "" {
		return err
	}
	changes, err := m.Input(ctx, commits+"\n", "diff-tree", "--stdin", "-r", "-c", "-z", "--root", "--no-commit-id", "--no-renames")
	if err != nil {
		return err
	}
	// Content that the repository has already, such as that of an .env.example, is no secret.
	objects, err := m.newObjects(ctx, report.Head, known)
	if err != nil {
		return err
	}
	isNew, isIncluded := setOf(objects), setOf(slices.Concat(slices.Collect(maps.Values(w.included))...))
	var found []string
	for _, change := range git.ParseChanges(changes) {
		if _, named := w.included[change.Path]; named || isNew[change.ID] && isIncluded[change.ID] {
			found = append(found, change.Path)
		}
	}
	if len(found) > 0 {
		report.Head, report.Held = b.local, true
		report.Problems = append(report.Problems, fmt.Sprintf("A commit has %s, which came from the user's checkout through %s and must never "+
			"be committed. The branch is held back until its unpushed commits are rewritten without that.",
			listPaths(distinct(found...)), includeFile))
	}
	return nil
}
