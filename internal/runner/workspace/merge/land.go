package merge

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/git"
)

// Land moves the target branch to commit in a user's repository. If the target is checked out, its working tree is
// updated too, but untracked files are never overwritten. With requireClean, that working tree must have no uncommitted
// changes.
func (p Preview) Land(ctx context.Context, commit string, requireClean bool) error {
	common, err := p.repo.Output(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return err
	}
	ref := "refs/heads/" + p.TargetBranch
	locks := []string{filepath.Join(common, ref+".lock")}
	tree := p.repo
	if tree.Dir, err = CheckedOutAt(ctx, p.repo, ref); err != nil {
		return err
	}
	var gitDir string
	if tree.Dir != "" {
		if gitDir, err = tree.Output(ctx, "rev-parse", "--absolute-git-dir"); err != nil {
			return fault.New(fault.Conflict, "the branch %s is checked out at %s, which cannot be read; run `git worktree prune`",
				p.TargetBranch, tree.Dir)
		}
		locks = append(locks, gitDir+"/index.lock", gitDir+"/HEAD.lock", gitDir+"/ORIG_HEAD.lock")
	}
	// Once the write has begun, it must not be cancelled half-way.
	finishing := context.WithoutCancel(ctx)
	err = git.GuardedWrite(ctx, filepath.Join(common, git.MergeMarker), commit, locks, func(held *os.File, interrupted string) error {
		if tree.Dir != "" && interrupted != "" && tree.Contains(finishing, interrupted, p.Target) {
			if err := undoHalfCheckout(finishing, tree, p.Target, interrupted, nil); err != nil {
				return err
			}
		}
		if p.repo.Commit(finishing, ref) != p.Target {
			return fault.New(fault.Conflict, "the branch %s has moved meanwhile; merge again", p.TargetBranch)
		}
		if tree.Dir == "" {
			return p.repo.Run(finishing, "update-ref", "-m", "belay: merge "+p.Identifier, ref, commit, p.Target)
		}
		tree.Lock = held
		return p.moveCheckout(finishing, tree, gitDir, commit, requireClean)
	})
	if _, coded := errors.AsType[*fault.Error](err); err != nil && !coded {
		return fault.New(fault.Conflict, "%s", git.Explain(err))
	}
	return err
}

// CheckedOutAt returns the working tree that has a branch checked out, if one has. A rebase of the branch is an error.
func CheckedOutAt(ctx context.Context, repo git.Repo, ref string) (dir string, err error) {
	listing, err := repo.Output(ctx, "worktree", "list", "--porcelain", "-z")
	if err != nil {
		return "", err
	}
	for _, line := range git.Split(listing) {
		if path, found := strings.CutPrefix(line, "worktree "); found {
			dir = path
		}
		switch line {
		case "branch " + ref:
			// For a submodule's checkout, git lists the git folder instead of the working tree, so ask for the working tree.
			if top, err := (git.Repo{Dir: dir}).Output(ctx, "rev-parse", "--show-toplevel"); err == nil {
				dir = top
			}
			return dir, nil
		case "detached":
			gitDir, _ := git.Repo{Dir: dir}.Output(ctx, "rev-parse", "--absolute-git-dir") // a tree that is gone has no rebase
			for _, file := range []string{"rebase-merge/head-name", "rebase-apply/head-name"} {
				if name, _ := os.ReadFile(filepath.Join(gitDir, file)); strings.TrimSpace(string(name)) == ref {
					return "", fault.New(fault.Conflict, "the branch %s is being rebased in %s; finish that first",
						strings.TrimPrefix(ref, "refs/heads/"), dir)
				}
			}
		}
	}
	return "", nil
}

func (p Preview) moveCheckout(ctx context.Context, tree git.Repo, gitDir, commit string, requireClean bool) error {
	for _, mark := range [][2]string{{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}} {
		if path := filepath.Join(gitDir, mark[0]); exists(path) {
			return fault.New(fault.Conflict, "a %s that is not Belay's is unfinished (%s); commit it, or run `git %[1]s --abort`",
				mark[1], path)
		}
	}
	status, err := tree.Output(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules")
	if err != nil {
		return err
	}
	edited := map[string]bool{}
	for _, entry := range git.Split(status) {
		if len(entry) <= len("XY ") {
			return git.ErrUnreadable
		}
		edited[entry[len("XY "):]] = true
	}
	if requireClean && len(edited) > 0 {
		return fault.New(fault.Conflict, "the branch %s is checked out at %s, with uncommitted changes; commit or stash them",
			p.TargetBranch, tree.Dir)
	}
	changes, err := tree.Changes(ctx, p.Target, commit)
	if err != nil {
		return err
	}
	if found := untrackedInTheWay(tree.Dir, changes); len(found) > 0 {
		return fault.New(fault.Conflict, "the merge would replace %s in %s, which git does not track; move that away first",
			strings.Join(found[:min(len(found), 10)], ", "), tree.Dir)
	}
	// Clear the branch's mergeOptions, which could turn the merge into a squash or open an editor.
	err = tree.WithConfig("branch."+p.TargetBranch+".mergeOptions=").WithEnv("GIT_REFLOG_ACTION=belay: merge "+p.Identifier).
		Run(ctx, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit)
	if err == nil || tree.Commit(ctx, "HEAD") == commit {
		return nil
	}
	// Git may have stopped half-way, as when a filter fails or the disk is full.
	if undone := undoHalfCheckout(ctx, tree, p.Target, commit, edited); undone != nil {
		return fmt.Errorf("%s; some files of the merge may be left, since %w", git.Explain(err), undone)
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// untrackedInTheWay lists the files, ignored or not, that a checkout of the changes would overwrite or delete.
func untrackedInTheWay(top string, changes []git.Change) (found []string) {
	tracked := map[string]bool{}
	var deleted []string
	for _, changed := range changes {
		tracked[changed.Path] = changed.OldMode != git.ModeAbsent
		if changed.Mode == git.ModeAbsent {
			deleted = append(deleted, changed.Path)
		}
	}
	isTracked := func(path string, info fs.FileInfo) bool {
		// On a case-insensitive file system, the file may be the old name of a rename that changes only the case.
		return tracked[path] || slices.ContainsFunc(deleted, func(old string) bool {
			if !strings.EqualFold(old, path) {
				return false
			}
			same, err := os.Lstat(filepath.Join(top, old))
			return err == nil && os.SameFile(info, same)
		})
	}
	for _, changed := range changes {
		if changed.Mode == git.ModeAbsent {
			continue
		}
		switch path, info := firstInTheWay(top, changed.Path); {
		case info == nil:
		case !info.IsDir():
			if !isTracked(path, info) {
				found = append(found, path)
			}
		case changed.Mode != git.ModeSubmodule:
			// A file replaces a folder, which would delete everything in it.
			_ = fs.WalkDir(os.DirFS(top), path, func(inner string, entry fs.DirEntry, err error) error {
				if err != nil || !entry.IsDir() && !tracked[inner] {
					found = append(found, inner)
				}
				return nil
			})
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// firstInTheWay returns the existing entry at path, or the file or symlink that is in the place of one of its parent
// folders. info is nil if there is neither.
func firstInTheWay(top, path string) (found string, info fs.FileInfo) {
	for name := range strings.SplitSeq(path, "/") {
		found = filepath.Join(found, name)
		var err error
		if info, err = os.Lstat(filepath.Join(top, found)); err != nil {
			return "", nil
		}
		if !info.IsDir() {
			break
		}
	}
	return found, info
}

// undoHalfCheckout reverts the files that an interrupted merge wrote or removed. It touches only files that are missing
// or have exactly the merge's content, so none of the user's edits is lost.
func undoHalfCheckout(ctx context.Context, tree git.Repo, from, to string, edited map[string]bool) error {
	changes, err := tree.Changes(ctx, from, to)
	if err != nil {
		return err
	}
	var reset, restore []string
	for _, changed := range changes {
		if edited[changed.Path] {
			continue
		}
		path := filepath.Join(tree.Dir, changed.Path)
		if exists(path) {
			if id, _ := tree.Output(ctx, "hash-object", "--", changed.Path); id != changed.ID {
				continue
			}
			if err := os.Remove(path); err != nil {
				return err
			}
		}
		reset = append(reset, changed.Path)
		if changed.OldMode != git.ModeAbsent {
			restore = append(restore, changed.Path)
		}
	}
	if len(reset) == 0 {
		return nil
	}
	_, err = tree.Input(ctx, git.Join(reset), "--literal-pathspecs", "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", from)
	if err != nil {
		return err
	}
	_, err = tree.Input(ctx, git.Join(restore), "checkout-index", "--index", "-z", "--stdin")
	return err
}
