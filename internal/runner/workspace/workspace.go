// Package workspace gives each issue a git clone of its own and carries its branch back to the repository.
//
// Three repositories take part. The source is the user's: it gets the issue's branch, and a merge when a person asks
// for one. The mirror is the runner's: it is never pruned, lends its objects to the clones and keeps a copy of each
// issue's branch. The clone is the agent's and is distrusted: git runs in it only inside the sandbox, where the
// package clone does the work, and commits leave it as a pack.
package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wire"
)

// Spec says which workspace a run needs.
type Spec struct {
	// Home is BELAY_HOME, as an absolute path with no links.
	Home  string
	Issue wire.Issue
	// Without a repository in Project, the workspace is a plain folder.
	Project wire.Project

	// Author, Agent, RunID and ContextDigest go into the commits.
	Author                      *wire.Person
	Agent, RunID, ContextDigest string
	// Secrets keep a branch that holds one from being pushed.
	Secrets []string

	// Throwaway asks for a clone that lasts only until Close, beside the issue's own.
	Throwaway bool

	Confinement
	// Remark, if set, is told what a person who watches should know.
	Remark func(string)

	author git.Identity
}

func (s Spec) agent() git.Identity { return git.NewIdentity(s.Agent, wire.AgentEmail, "Belay agent") }

func (s Spec) remark(line string) {
	if s.Remark != nil {
		s.Remark(line)
	}
}

// Workspace is an issue's folder, held by one run until Close.
type Workspace struct {
	// Repository is nil for a plain folder.
	*Repository
	// Dir is where the agent works.
	Dir string
	// Branch is empty for a plain folder, as are the fields below it.
	Branch, TargetBranch string
	// BranchBase is the commit that the branch started from.
	BranchBase string
	// BaseCommit is the commit that this run starts from.
	BaseCommit string
	// Guidance is the repository's root AGENTS.md, or else its CLAUDE.md, at BaseCommit.
	Guidance string
	// Notes tell the agent of related issues' branches, and of what has happened to its own.
	Notes []string
	// Problems are what keeps the work from being delivered, as Open or Commit last found them.
	Problems []string

	lock *os.File
	// held is set while the clone's branch has commits that the mirror did not take.
	held bool
	// finished is set once work that the agent handed in is committed.
	finished bool
}

// Open locks the issue's workspace, makes it if it is missing and brings it up to date with its branch.
func Open(ctx context.Context, spec Spec) (*Workspace, error) {
	if !isFolderName(spec.Issue.ID) {
		return nil, fmt.Errorf("the issue id %q cannot name a folder", spec.Issue.ID)
	}
	folder := folderOf(spec.Home, spec.Issue.ID)
	lock, err := lockFolder(ctx, folder, func() { spec.remark("waiting for the processes of the issue's previous run to end") })
	if err != nil {
		return nil, err
	}
	w := &Workspace{lock: lock}
	if spec.Project.Repository == "" {
		w.Dir = filepath.Join(folder, plainFolder)
		err = os.MkdirAll(w.Dir, 0o755)
	} else {
		spec.Locks = append(spec.Locks, lock)
		err = w.openClone(ctx, spec, folder)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

const plainFolder = "files"

func isFolderName(id string) bool {
	return filepath.IsLocal(id) && filepath.Base(id) == id && id != "."
}

// lockFolder makes and locks a folder. It starts again if the folder was freed while it waited.
func lockFolder(ctx context.Context, folder string, waiting func()) (*os.File, error) {
	for {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, fmt.Errorf("make the workspace: %w", err)
		}
		lock, err := proc.Lock(ctx, folder, waiting)
		if err != nil && (ctx.Err() != nil || exists(folder)) {
			return nil, err
		} else if err != nil {
			continue
		}
		held, _ := lock.Stat()
		if named, err := os.Stat(folder); err == nil && os.SameFile(held, named) {
			return lock, nil
		}
		_ = lock.Close()
	}
}

// Reclaim returns once no process of any run holds the issue's workspace, and removes the checkouts that a kill has left.
func Reclaim(ctx context.Context, home, issueID string) error {
	folder := folderOf(home, issueID)
	lock, err := proc.Lock(ctx, folder, nil)
	if err != nil {
		return ctx.Err() // a folder that is not there is held by nobody
	}
	for _, suffix := range []string{stagingSuffix, throwawaySuffix} {
		left, _ := fs.Glob(os.DirFS(folder), "*"+suffix) // the pattern is valid
		for _, name := range left {
			_ = proc.RemoveTree(filepath.Join(folder, name)) // or else the issue's next run here does
		}
	}
	return lock.Close()
}

func folderOf(home, issueID string) string { return filepath.Join(home, "workspaces", issueID) }

// Lock is the workspace's lock, for the supervisors of the processes that work in it.
func (w *Workspace) Lock() *os.File { return w.lock }

// Close lets the next run have the workspace.
func (w *Workspace) Close() {
	if w.Repository != nil && w.spec.Throwaway && w.Dir != "" {
		_ = proc.RemoveTree(w.Dir) // or else the next throwaway clone replaces it
	}
	_ = w.lock.Close() // a lock holds no data
}
