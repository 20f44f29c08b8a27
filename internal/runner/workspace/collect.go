package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace/clone"
	"github.com/belay/belay/internal/runner/workspace/merge"
	"github.com/belay/belay/internal/wire"
)

// The things that a runner holds for an issue.
const (
	heldWorkspace = "workspace"
	heldHome      = "home"
	heldBranch    = "branch"
	heldCommits   = "commits"
)

// sweepFetchLimit is the timeout of a sweep's fetch. An unresponsive repository would otherwise block the sweep, and
// also its own runs, which need the mirror's lock.
const sweepFetchLimit = 2 * time.Minute

// Holdings lists the issues that have a workspace, a home or a branch under home.
func Holdings(home string) (issueIDs []string) {
	for _, pattern := range []string{"workspaces/*", "homes/*", "mirrors/*.git/" + issueRefs + "*"} {
		found, _ := fs.Glob(os.DirFS(home), pattern) // the patterns are valid
		for _, path := range found {
			issueIDs = append(issueIDs, filepath.Base(path))
		}
	}
	slices.Sort(issueIDs)
	return slices.Compact(issueIDs)
}

// Sweep is one pass over a runner's issues, to detect merges and remove files that are no longer needed. It fetches
// each repository at most once.
type Sweep struct {
	Home string
	Confinement
	DryRun bool
	// Merged, if set, is called before an issue's folders are removed, if the project's base branch still has the
	// tree of its merge.
	Merged func(ctx context.Context, held wire.IssueState, tree string)

	// Forge, if set, returns the way to an issue's forge.
	Forge func(wire.Issue) AskForge

	mirrors map[string]*mirror
	failed  map[string]error
}

// open returns the issue's branch as it is now, or nil if the issue has no repository.
func (s *Sweep) open(ctx context.Context, held wire.IssueState) (*Repository, error) {
	repository := held.Project.Repository
	used := mirrorsOf(s.Home, held.ID)
	if len(used) == 0 {
		return nil, nil
	}
	dir := used[0]
	if repository == "" {
		named, _ := os.ReadFile(sourceFile(dir))
		repository = cmp.Or(string(named), "that it was for")
	}
	spec := Spec{Home: s.Home, Issue: held.Issue, Project: held.Project, Confinement: s.Confinement}
	var access wire.ForgeAccess
	if held.OnForge && s.Forge != nil && isURL(repository) {
		var err error
		if access, err = s.Forge(held.Issue)(ctx); err != nil {
			return nil, err
		}
	}
	key := git.Join([]string{repository, dir, access.PushURL, access.Password})
	if s.mirrors == nil {
		s.mirrors, s.failed = map[string]*mirror{}, map[string]error{}
	}
	if s.mirrors[key] == nil && s.failed[key] == nil {
		ctx, cancel := context.WithTimeout(ctx, sweepFetchLimit)
		defer cancel()
		m, err := findMirror(ctx, s.Home, held.ID, repository)
		if err == nil {
			m.forge = access
			err = m.open(ctx, spec, nil)
		}
		s.mirrors[key], s.failed[key] = m, err
	}
	if err := s.failed[key]; err != nil {
		return nil, err
	}
	m := s.mirrors[key]
	return &Repository{spec: spec, mirror: m, branch: m.knownBranch(ctx, held.Issue, held.Project)}, nil
}

// RefsDigest returns a text that changes when any ref does in the issues' repositories.
func (s *Sweep) RefsDigest(ctx context.Context, issues []wire.IssueState) string {
	refs := map[string]map[string]string{}
	for _, held := range issues {
		refs[held.ID] = nil
		if r, _ := s.open(ctx, held); r != nil { // Free reports the error if the repository cannot be read
			refs[held.ID] = r.mirror.refs
		}
	}
	return manifest.Digest(fmt.Append(nil, refs)) // fmt sorts a map's keys
}

// DetectUpdate reports changes that people have made to an issue's branch with plain git, or nil if there are none. It
// also returns a fingerprint to pass as seen next time, which skips the work if no commit has moved.
func (s *Sweep) DetectUpdate(ctx context.Context, held wire.IssueState, seen string) (news *wire.BranchUpdate, now string) {
	r, _ := s.open(ctx, held) // Free reports the error if the repository cannot be read
	if r == nil {
		return nil, ""
	}
	b := r.branch.mergeOf(held.Issue)
	if now = b.Head + b.Target + held.HeadCommit + held.ObstacleTarget; now == seen || b.Head == "" {
		return nil, now
	}
	found := r.FindMerge(ctx)
	undone := found == nil && r.mergeIsUndone(ctx)
	if !undone && (found == nil || held.Merge != nil && *found == *held.Merge) && (b.Head == held.HeadCommit || r.branch.remote == "") {
		if found != nil || held.ObstacleTarget == "" || held.ObstacleTarget == b.Target {
			return nil, now
		}
		conflicts, err := merge.Conflicts(ctx, r.mirror.mergingRepo(), b.Target, b.Head)
		if err != nil {
			return nil, now // the issue's diff reports the error
		}
		return &wire.BranchUpdate{IssueID: held.ID, Was: held.HeadCommit, Head: held.HeadCommit, Target: b.Target, Conflicts: conflicts}, ""
	}
	return &wire.BranchUpdate{IssueID: held.ID, Was: held.HeadCommit, Head: b.Head, Merge: found, Undone: undone}, ""
}

// Free removes the workspace, homes, caches and branch of a merged, deleted or discarded issue. It removes the only copy of
// some work only if that was discarded.
func (s *Sweep) Free(ctx context.Context, held wire.IssueState) []wire.Collected {
	c := &collection{Sweep: s, held: held, folder: folderOf(s.Home, held.ID), why: "it is merged"}
	switch {
	case held.State == wire.HeldDeleted:
		c.why = "it is deleted"
	case held.State == wire.HeldDiscarded:
		c.why = "it is a discarded trial"
	case held.State == wire.HeldWorking:
		return c.keepAll("an agent is working on it")
	case held.State == "":
		return c.keepAll("this server does not know the issue")
	case held.Merge == nil:
		return c.keepAll("it is neither merged nor deleted")
	case held.State == wire.HeldOpen:
		return c.keepAll("it was reopened")
	}
	lock, err := tryLock(ctx, c.folder)
	if err != nil {
		return c.keepAll("a run is using it")
	}
	defer lock.Close()
	defer os.Remove(c.folder) // succeeds only if it is empty
	c.lock = lock
	if err := c.free(ctx); err != nil {
		return c.keepAll(err.Error())
	}
	return c.results
}

// collection is the state of one call of Free.
type collection struct {
	*Sweep
	held        wire.IssueState
	folder, why string
	lock        *os.File
	results     []wire.Collected
}

func (c *collection) note(what, name string, freed bool, bytes int64, reason string) {
	c.results = append(c.results, wire.Collected{
		Issue: cmp.Or(c.held.Identifier, c.held.ID), What: what, Name: name, Freed: freed, Bytes: bytes, Reason: reason,
	})
}

func (c *collection) keepAll(reason string) []wire.Collected {
	c.note(heldWorkspace, c.folder, false, 0, reason)
	return c.results
}

func (c *collection) free(ctx context.Context) error {
	r, err := c.open(ctx, c.held)
	if err != nil {
		return err
	}
	var merged bool
	discarded := c.held.State == wire.HeldDiscarded
	if r != nil {
		// Reread the refs, since a run may have changed them between the fetch and taking the lock.
		if err := r.mirror.readRefs(ctx); err != nil {
			return err
		}
		r.branch = r.mirror.knownBranch(ctx, c.held.Issue, c.held.Project)
		merged = r.hasNoOwnWork(ctx, r.branch.local) && r.hasNoOwnWork(ctx, r.branch.remote)
		if !merged && !discarded && c.held.State != wire.HeldDeleted {
			return fmt.Errorf("%s in %s does not have all its work", r.branch.targetName, r.mirror.source)
		}
	}
	if !discarded {
		if err := c.checkFolder(ctx, r); err != nil {
			return err
		}
	}
	if known := c.held.Merge; merged && known != nil && c.Merged != nil && !c.DryRun {
		if tree := r.Tree(ctx, known.Commit); r.IsBaseTree(ctx, tree) {
			c.Merged(ctx, c.held, tree)
		}
	}
	// Remove the folders before the branch. If this sweep is interrupted, the next one finds the issue through the
	// branch's refs.
	for _, folder := range [][2]string{
		{heldHome, filepath.Join(c.Home, "homes", c.held.ID)},
		{heldWorkspace, c.folder},
	} {
		if err := c.remove(folder[0], folder[1]); err != nil {
			return err
		}
	}
	if r == nil {
		return nil
	}
	return c.freeBranch(ctx, r, merged)
}

// hasNoOwnWork reports whether tip can be deleted without losing work, because it adds nothing to the base or is merged
// into the target.
func (r *Repository) hasNoOwnWork(ctx context.Context, tip string) bool {
	b := r.branch.mergeOf(r.spec.Issue)
	b.Head = tip
	return tip == "" || r.mirror.Contains(ctx, b.Base, tip) || merge.Find(ctx, r.mirror.mergingRepo(), b, r.spec.Issue.Merge) != nil
}

// checkFolder fails if the workspace has work that is nowhere else.
func (c *collection) checkFolder(ctx context.Context, r *Repository) error {
	entries, err := os.ReadDir(c.folder)
	for _, entry := range entries {
		dir := filepath.Join(c.folder, entry.Name())
		inside, _ := os.ReadDir(dir) // if dir is a file, it has no entries
		switch {
		case len(inside) == 0, slices.Contains([]string{stagingSuffix, throwawaySuffix, freeingSuffix}, filepath.Ext(dir)):
		case r == nil || entry.Name() != r.mirror.key():
			return fmt.Errorf("%s has the only copy of its files; remove it yourself", dir)
		default:
			in := c.Confinement
			in.Locks = append(slices.Clone(in.Locks), c.lock)
			report, err := r.mirror.runStep(ctx, in, dir, r.request(ctx, clone.Inspect))
			if err != nil {
				return fmt.Errorf("cannot tell whether it has the only copy of some work: %w", err)
			}
			if len(report.Problems) > 0 {
				return fmt.Errorf("it has the only copy of %s; remove it yourself", strings.Join(report.Problems, "; "))
			}
		}
	}
	return err
}

const freeingSuffix = ".freeing"

func (c *collection) remove(what, folder string) error {
	entries, _ := os.ReadDir(folder) // a missing folder has no entries
	if len(entries) > 0 {
		c.note(what, folder, true, sizeOf(folder), c.why)
	}
	if c.DryRun {
		return nil
	}
	for _, entry := range entries {
		// Rename before removing, so that a half-removed clone is not mistaken for one in which the agent deleted files.
		path := filepath.Join(folder, entry.Name())
		if !strings.HasSuffix(path, freeingSuffix) && os.Rename(path, path+freeingSuffix) == nil {
			path += freeingSuffix
		}
		if err := proc.RemoveTree(path); err != nil {
			return err
		}
	}
	if folder != c.folder {
		return proc.RemoveTree(folder)
	}
	return nil
}

func sizeOf(folder string) (size int64) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// freeBranch deletes the branch from the source. The unmerged commits of a deleted issue stay in the mirror.
func (c *collection) freeBranch(ctx context.Context, r *Repository, merged bool) error {
	m, b := r.mirror, r.branch
	if b.remote != "" {
		if err := c.deleteRemote(ctx, r, merged); err != nil {
			c.note(heldBranch, b.name, false, 0, err.Error())
			return nil
		}
		c.note(heldBranch, b.name, true, 0, c.why)
	}
	if c.DryRun {
		return nil
	}
	return m.locked(ctx, func() error {
		if !merged && c.held.State == wire.HeldDeleted {
			if err := m.setRefs(ctx, map[string]string{deletedRefs + c.held.Identifier: b.local}); err != nil {
				return err
			}
		}
		if err := m.setRefs(ctx, map[string]string{issueRefs + c.held.ID: ""}); err != nil {
			return err
		}
		return m.setRefs(ctx, map[string]string{
			localRefs + b.name: "", baseRefs + b.name: "", publishedRefs + b.name: "", sourceRefs + b.name: "",
		})
	})
}

func (c *collection) deleteRemote(ctx context.Context, r *Repository, merged bool) error {
	m, b := r.mirror, r.branch
	switch {
	case merged:
	case !m.Contains(ctx, b.local, b.remote) || !m.onlyAgents(ctx, b.remote, b.base, b.target):
		return errors.New("it has unmerged commits that a person made")
	case !m.source.isPath() && c.held.State != wire.HeldDiscarded:
		return fmt.Errorf("it is not merged, and %s has no other copy of it", m.source)
	}
	if m.source.hasCheckout {
		if dir, err := merge.CheckedOutAt(ctx, m.source.repo(), "refs/heads/"+b.name); err != nil {
			return err
		} else if dir != "" {
			return fmt.Errorf("it is checked out at %s", dir)
		}
	}
	if c.DryRun {
		return nil
	}
	if refusal, err := m.push(ctx, nil, b.name, "", b.remote); err != nil {
		return fmt.Errorf("it could not be deleted: %s", cmp.Or(refusal, err.Error()))
	}
	return nil
}

// DeletedCommits says where the unmerged commits of deleted issues are.
func DeletedCommits(ctx context.Context, home string) (kept []wire.Collected) {
	mirrors, _ := fs.Glob(os.DirFS(mirrorsIn(home)), "*.git") // the pattern is valid
	for _, name := range mirrors {
		dir := filepath.Join(mirrorsIn(home), name)
		// A mirror that is still being created has no refs.
		refs, _ := git.Bare(dir).Output(ctx, "for-each-ref", "--format=%(refname)", deletedRefs)
		for ref := range strings.FieldsSeq(refs) {
			kept = append(kept, wire.Collected{
				Issue: strings.TrimPrefix(ref, deletedRefs), What: heldCommits, Name: dir + " " + ref,
				Reason: "they were never merged, and this is the only copy; `git fetch` gets them back",
			})
		}
	}
	return kept
}
