package cli

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/git"
)

// userRepo returns a git.Repo for the user's own repository. Git may prompt on the terminal there, for example for a passphrase.
func userRepo(dir string) git.Repo {
	return git.Repo{Dir: dir, Terminal: true, Env: []string{"GIT_TERMINAL_PROMPT=1"}}
}

// checkout is the repository that a command is run in.
type checkout struct {
	top, head string
	// branch is empty for a detached HEAD.
	branch string
	dirty  bool
}

var errNoRepository = errors.New("this folder is not in a git repository; change to one, or run `git init` and commit")

func findTop(ctx context.Context, dir string) (string, error) {
	top, err := userRepo(dir).Output(ctx, "rev-parse", "--show-toplevel")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return "", errNoRepository
	}
	return top, err
}

func openCheckout(ctx context.Context, dir string) (c checkout, err error) {
	if c.top, err = findTop(ctx, dir); err != nil {
		return c, err
	}
	repo := userRepo(c.top)
	if c.head = repo.Commit(ctx, "HEAD"); c.head == "" {
		return c, cmp.Or(ctx.Err(), errors.New("this repository has no commit yet, and work starts from one; commit something first"))
	}
	current, _ := repo.Output(ctx, "symbolic-ref", "--quiet", "HEAD") // empty for a detached HEAD
	c.branch = strings.TrimPrefix(current, "refs/heads/")
	changes, err := repo.Output(ctx, "status", "--porcelain")
	c.dirty = changes != ""
	return c, err
}

// committed reports whether the path exists in the HEAD commit. The path is relative to the checkout's top folder.
func (c checkout) committed(ctx context.Context, path string) bool {
	return userRepo(c.top).Run(ctx, "cat-file", "-e", c.head+":"+path) == nil
}

// folderOf returns the path of dir from the checkout's top, or that of the nearest folder above it that HEAD has, since a workspace
// has no other. It is empty for the top.
func (c checkout) folderOf(ctx context.Context, dir string) string {
	prefix, _ := userRepo(dir).Output(ctx, "rev-parse", "--show-prefix") // without an answer, the task is about the top
	for folder := path.Clean(prefix); folder != "."; folder = path.Dir(folder) {
		if issue.CheckFolder(folder) == nil && c.committed(ctx, folder) {
			return folder
		}
	}
	return ""
}
