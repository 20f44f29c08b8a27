// Package workspace gives each issue a git clone of its own and carries its branch back to the repository.
//
// Three repositories are involved. The source is the user's repository. It receives the issue's branch, and a merge
// when a person asks for one. The mirror is the runner's bare copy. It is never pruned, shares its objects with the
// clones through alternates, and keeps a copy of each issue's branch. The clone is the agent's and is not trusted. Git
// runs in it only inside the sandbox, through package clone, and its commits reach the mirror as a pack.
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
	// Secrets must not be pushed. A branch whose new commits contain one is held back.
	Secrets []string

	// Throwaway asks for a clone that lasts only until Close, beside the issue's own.
	Throwaway bool
	// Adopt starts the branch and the clone anew at the issue's HeadCommit, in place of what a failed adoption has left.
	Adopt bool
	// Sealed keeps all that is newer than the branch's base out of the checkouts, and the mirror out of their reach.
	Sealed bool
	// NoIgnoredFiles copies nothing that .worktreeinclude names.
	NoIgnoredFiles bool
	// Forge is nil for an issue that has no forge.
	Forge AskForge

	Confinement
	// Notify, if set, receives status messages for the person watching the run.
	Notify func(string)

	author git.Identity
}

func (s Spec) agent() git.Identity { return git.NewIdentity(s.Agent, wire.AgentEmail, "Belay agent") }

func (s Spec) notify(line string) {
	if s.Notify != nil {
		s.Notify(line)
	}
}

// Workspace is an issue's folder, held by one run until Close.
type Workspace struct {
	// Repository is nil for a plain folder.
	*Repository
	// Dir is where the agent works.
	Dir string
	// Fresh means that Open made the clone, so no agent has worked in it.
	Fresh bool
	// Files is the number of files in a Fresh clone.
	Files int
	// Branch is empty for a plain folder, as are the fields below it.
	Branch, TargetBranch string
	// BranchBase is the commit that the branch started from.
	BranchBase string
	// BaseCommit is the commit that this run starts from.
	BaseCommit string
	// Guidance is the repository's root AGENTS.md, or else its CLAUDE.md, at BaseCommit.
	Guidance string
	// Notes are messages for the agent about related issues' branches and about changes to its own branch.
	Notes []string
	// Problems are what keeps the work from being delivered, as Open or Commit last found them.
	Problems []string

	lock *os.File
	// heldBack is set while the clone's branch has commits that were not copied to the mirror.
	heldBack bool
	// finished is set if the last commit was of work that the agent reported as done.
	finished bool
}

// Open locks the issue's workspace, makes it if it is missing and brings it up to date with its branch.
func Open(ctx context.Context, spec Spec) (*Workspace, error) {
	if !isFolderName(spec.Issue.ID) {
		return nil, fmt.Errorf("the issue id %q cannot name a folder", spec.Issue.ID)
	}
	folder := folderOf(spec.Home, spec.Issue.ID)
	lock, err := lockFolder(ctx, folder, func() { spec.notify("waiting for the processes of the issue's previous run to end") })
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

// lockFolder creates and locks a folder. It retries if a sweep removed the folder while it waited for the lock.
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

// tryLock is lockFolder that fails, with context.Canceled, if it would have to wait.
func tryLock(ctx context.Context, folder string) (*os.File, error) {
	attempt, giveUp := context.WithCancel(ctx)
	defer giveUp()
	return lockFolder(attempt, folder, giveUp)
}

// Reclaim waits until no process of any run holds the issue's workspace, and then removes the temporary checkouts that
// a killed run left.
func Reclaim(ctx context.Context, home, issueID string) error {
	folder := folderOf(home, issueID)
	lock, err := proc.Lock(ctx, folder, nil)
	if err != nil {
		return ctx.Err() // a missing folder is not an error, since no process can be using it
	}
	for _, suffix := range []string{stagingSuffix, throwawaySuffix} {
		left, _ := fs.Glob(os.DirFS(folder), "*"+suffix) // the pattern is valid
		for _, name := range left {
			_ = proc.RemoveTree(filepath.Join(folder, name)) // on failure, the issue's next run here removes it
		}
	}
	return lock.Close()
}

func folderOf(home, issueID string) string { return filepath.Join(home, "workspaces", issueID) }

// Lock returns the workspace's lock, to pass to the supervisors of the processes that work in it.
func (w *Workspace) Lock() *os.File { return w.lock }

// Close unlocks the workspace for the next run, and removes a throwaway clone.
func (w *Workspace) Close() {
	if w.Repository != nil && w.spec.Throwaway && w.Dir != "" {
		_ = proc.RemoveTree(w.Dir) // on failure, the next throwaway clone replaces it
	}
	_ = w.lock.Close() // a lock holds no data
}
