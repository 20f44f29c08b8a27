package compare

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

// sourceOf finds lines of the diff in a commit, preferring those that the agent has worked on.
func (c Comparison) sourceOf(ctx context.Context, r wire.LineRange) wire.LineSource {
	f, _ := c.find(r.Path)
	shown, _ := f.side(r.Old)
	if r.Last == 0 || !git.IsID(c.trees.Head) {
		return wire.LineSource{}
	}
	tree, path, commits := c.trees.To, f.rawPath, []string{c.trees.Head, c.trees.Target}
	if r.Old {
		tree, commits = c.trees.From, []string{c.trees.Since, c.repo.MergeBase(ctx, c.trees.Target, c.trees.Head), c.trees.Target}
		if f.OldPath != "" {
			path = f.OldPath
		}
	}
	for _, commit := range slices.DeleteFunc(commits, func(commit string) bool { return !git.IsID(commit) }) {
		name, blob := c.versionIn(ctx, commit, tree, path)
		if blob == "" {
			continue
		}
		edits, err := c.edits(ctx, shown, blob)
		if lines := keptLines(edits, r.First, r.Last); err == nil && len(lines) > 0 {
			return wire.LineSource{Commit: commit, Path: name, First: lines[0], Last: lines[len(lines)-1], Partial: len(lines) <= r.Last-r.First}
		}
	}
	return wire.LineSource{}
}

// versionIn returns the name and the blob that a tree's file has in a commit. The blob is empty if the commit lacks the file.
func (c Comparison) versionIn(ctx context.Context, commit, tree, path string) (name, blob string) {
	if blob = c.repo.Resolve(ctx, commit+":"+path); blob != "" {
		return escapePath(path), blob
	}
	if name = c.renames(ctx, tree, commit)[escapePath(path)]; name == "" {
		return "", ""
	}
	return name, c.repo.Resolve(ctx, commit+":"+name)
}
