package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

var errNoGit = errors.New("git is not on PATH; install it")

// git runs a command in a person's own repository and returns its output, trimmed.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	// Without optional locks, even git status leaves the index as it is.
	command := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks"}, args...)...)
	command.Dir, command.Stdout, command.Stderr = dir, &stdout, &stderr
	err := command.Run()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", errNoGit
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil:
		return stdout.String(), fmt.Errorf("git %s: %s", args[0], oneLine(cmp.Or(stderr.String(), stdout.String(), err.Error())))
	}
	return strings.TrimRight(stdout.String(), "\n"), nil
}

// checkout is the repository that a command is run in.
type checkout struct {
	top, head string
	dirty     bool
}

var errNoRepository = errors.New("this folder is not in a git repository; change to one, or run `git init` and commit")

func findTop(ctx context.Context, dir string) (string, error) {
	top, err := git(ctx, dir, "rev-parse", "--show-toplevel")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return "", errNoRepository
	}
	return top, err
}

func openCheckout(ctx context.Context, dir string) (c checkout, err error) {
	if c.top, err = findTop(ctx, dir); err != nil {
		return c, err
	}
	if c.head, err = git(ctx, c.top, "rev-parse", "--quiet", "--verify", "HEAD^{commit}"); err != nil {
		return c, cmp.Or(ctx.Err(), errors.New("this repository has no commit yet, and work starts from one; commit something first"))
	}
	changes, err := git(ctx, c.top, "status", "--porcelain")
	c.dirty = changes != ""
	return c, err
}

// committed reports whether HEAD holds the path, which is relative to the top.
func (c checkout) committed(ctx context.Context, path string) bool {
	_, err := git(ctx, c.top, "cat-file", "-e", c.head+":"+path)
	return err == nil
}
