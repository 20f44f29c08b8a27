package runner

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/cache"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// The folders beside an issue's homes that hold its own cache layer, and that of its last passed check.
const (
	issueCacheFolder = "cache"
	checkCacheFolder = "checked"
)

// sharedCache is the project's shared cache. Work with no repository has none, since no code of it is trusted.
func (r *Runner) sharedCache(project wire.Project) cache.Project {
	if project.Repository == "" || !isFolderName(project.ID) {
		return cache.Project{}
	}
	return cache.Project{Dir: filepath.Join(r.config.Home, "caches", "shared", project.ID), Overlays: r.canOverlay()}
}

// issueFolder holds an issue's homes, threads and cache layers.
func (r *Runner) issueFolder(issueID string) string {
	return filepath.Join(r.config.Home, "homes", issueID)
}

// openCache opens the project's cache with the layer in own on top, until the run ends. An evaluation gets no shared layer, since
// those hold what the checks of merged work have built.
func (r *run) openCache(own string) (*cache.View, error) {
	var shared cache.Project
	if r.start.Answer == nil {
		shared = r.hub.sharedCache(r.project())
	}
	view, err := shared.Open(r.ctx, own)
	if err == nil {
		r.cleanUps = append(r.cleanUps, view.Close)
	}
	return view, err
}

// shareSetupCache shares what a setup has downloaded, if no agent can have had a hand in it: the clone and the home
// are new, and the commit's tree is the base branch's.
func (r *run) shareSetupCache(command string) {
	w := r.workspace
	if !r.untouched || r.usesHostHome() || r.start.Answer != nil || w.Repository == nil ||
		!w.IsBaseTree(r.ctx, w.Tree(r.ctx, w.BaseCommit)) {
		return
	}
	key := git.Short(manifest.Digest([]byte(w.BaseCommit + command)))
	if err := r.folders.cache.Share(r.ctx, key); err != nil && r.ctx.Err() == nil {
		r.log.Warn("could not share a setup's cache", "error", err)
	}
}

// keepCheckCache keeps the layer of a check that passed, in case a person merges the tree that it ran on.
func (r *run) keepCheckCache(repository *workspace.Repository, own, commit string) {
	tree := repository.Tree(r.ctx, commit)
	if r.usesHostHome() || r.start.Replay || !git.IsID(tree) || repository.IsBaseTree(r.ctx, tree) {
		return
	}
	kept := filepath.Join(r.hub.issueFolder(r.start.Issue.ID), checkCacheFolder)
	err := errors.Join(proc.RemoveTree(kept), os.MkdirAll(kept, 0o700))
	if err == nil {
		err = os.Rename(own, filepath.Join(kept, tree))
	}
	if err != nil {
		r.log.Warn("could not keep a check's cache", "error", err)
	}
}

// sweepForMergedCache does not wait for the next sweep if the check of the base branch's tree has left a layer, as it has
// straight after a merge.
func (r *run) sweepForMergedCache() {
	w := r.workspace
	if !r.untouched || w.Repository == nil {
		return
	}
	tree := w.Tree(r.ctx, w.BaseCommit)
	layers, _ := fs.Glob(os.DirFS(r.hub.issueFolder("")), path.Join("*", checkCacheFolder, tree)) // the pattern is valid
	if len(layers) == 0 || !w.IsBaseTree(r.ctx, tree) {
		return
	}
	if _, err := r.hub.sweepNow(r.ctx, false, false); err != nil && r.ctx.Err() == nil {
		r.log.Warn("could not look for merged work", "error", err)
	}
}

// shareCheckCache shares the layer of an issue's last check, if that ran on the tree that the base branch has now.
func (r *Runner) shareCheckCache(ctx context.Context, held wire.IssueState, mergedTree string) {
	own := filepath.Join(r.issueFolder(held.ID), checkCacheFolder, mergedTree)
	if !exists(own) {
		return
	}
	if err := r.sharedCache(held.Project).Add(ctx, own, git.Short(mergedTree)); err != nil && ctx.Err() == nil {
		r.config.Log.Warn("could not share a merged check's cache", "error", err)
	}
}
