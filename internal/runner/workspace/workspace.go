// Package workspace gives each issue a git clone of its own and carries its branch back to the repository.
//
// Three repositories take part. The source is the user's: it is only fetched from and pushed to. The
// mirror is the runner's: it is never pruned, lends its objects to the clones and keeps a copy of each
// issue's branch. The clone is the agent's and is distrusted: git runs in it only inside the sandbox,
// and commits leave it as a git bundle.
package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wire"
)

// Spec says which workspace a run needs.
type Spec struct {
	// Home is BELAY_HOME, as an absolute path with no links.
	Home  string
	Issue wire.Issue
	// Repository is a path or a git URL. Without one the workspace is a plain folder.
	Repository string

	// Author, RunID and ContextDigest go into the commits that Belay makes.
	Author, RunID, ContextDigest string
	// Secrets keep a branch that holds one from being pushed.
	Secrets []string

	// Throwaway says that the run's changes are to be discarded, even if the run is killed first.
	Throwaway bool

	// Sandbox opens what git needs of the system; the workspace adds its own paths.
	Sandbox proc.Sandbox
	// TempDir is the run's own temporary folder.
	TempDir string
	// Waiting, if set, is called when Open has to wait for an earlier run's processes to end.
	Waiting func()
}

// Workspace is an issue's folder, held by one run until Close.
type Workspace struct {
	// Dir is where the agent works.
	Dir string
	// Branch is empty for a plain folder, as are the fields below it.
	Branch string
	// BranchBase is the commit that the branch started from.
	BranchBase string
	// BaseCommit is the commit that this run starts from.
	BaseCommit string
	// Guidance is the repository's root AGENTS.md, or else its CLAUDE.md, at BaseCommit.
	Guidance string
	// Notes tell the agent of related issues' branches, and what stands between its own and delivery.
	Notes []string

	spec   Spec
	lock   *os.File
	mirror *mirror
	branch branch
	team   team
	// incomplete is set while the clone holds files that could not be committed.
	incomplete bool
}

// Open locks the issue's workspace, makes it if it is missing and brings it up to date with its branch.
func Open(ctx context.Context, spec Spec) (*Workspace, error) {
	if id := spec.Issue.ID; !filepath.IsLocal(id) || filepath.Base(id) != id || id == "." {
		return nil, fmt.Errorf("the issue id %q cannot name a folder", id)
	}
	folder := folderOf(spec.Home, spec.Issue.ID)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, fmt.Errorf("make the workspace: %w", err)
	}
	lock, err := proc.Lock(ctx, folder, spec.Waiting)
	if err != nil {
		return nil, err
	}
	w := &Workspace{spec: spec, lock: lock}
	if spec.Repository == "" {
		w.Dir = filepath.Join(folder, "files")
		err = os.MkdirAll(w.Dir, 0o755)
	} else {
		err = w.openClone(ctx, folder)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Reclaim returns once no process of any run holds the issue's workspace, and removes a checkout that a kill cut short.
func Reclaim(ctx context.Context, home, issueID string) error {
	folder := folderOf(home, issueID)
	lock, err := proc.Lock(ctx, folder, nil)
	if err != nil {
		return ctx.Err() // a folder that is not there is held by nobody
	}
	halves, _ := fs.Glob(os.DirFS(folder), "*"+stagingSuffix) // the pattern is valid
	for _, half := range halves {
		_ = proc.RemoveTree(filepath.Join(folder, half)) // or else the issue's next run here does
	}
	return lock.Close()
}

func folderOf(home, issueID string) string { return filepath.Join(home, "workspaces", issueID) }

// Lock is the workspace's lock, for the supervisors of the processes that work in it.
func (w *Workspace) Lock() *os.File { return w.lock }

// Borrowed lists the folders that git in the workspace has to read.
func (w *Workspace) Borrowed() []string {
	if w.mirror == nil {
		return nil
	}
	return []string{filepath.Join(w.mirror.dir, "objects")}
}

// Close lets the next run have the workspace.
func (w *Workspace) Close() {
	_ = w.lock.Close() // a lock holds no data
}
