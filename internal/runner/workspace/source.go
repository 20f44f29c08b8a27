package workspace

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/manifest"
)

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// source is the user's repository.
type source struct {
	// location is a path or a URL, and may hold credentials.
	location string
	isPath   bool
	// key names the mirror. The linked worktrees of one repository share it.
	key string
}

func (s source) String() string { return withoutCredentials(s.location) }

// onThisMachine reports whether the other end of a push is a git that this process starts.
func (s source) onThisMachine() bool { return s.isPath || strings.HasPrefix(s.location, "file://") }

func findSource(ctx context.Context, repository string) (source, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return source{}, errors.New("git is not on the runner's PATH; install git and start Belay again")
	}
	// As in git, a colon before the first slash makes it a URL or host:path.
	if first, _, _ := strings.Cut(repository, "/"); strings.Contains(first, ":") {
		return source{location: repository, key: keyOf(withoutCredentials(repository))}, nil
	}

	path, err := filepath.Abs(repository)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return source{}, fmt.Errorf("the repository %s cannot be found; correct the project's repository", repository)
	}
	answer, err := outputOf(hostGit(ctx, "-C", path, "rev-parse", "--git-common-dir", "--show-prefix"))
	if err != nil && strings.HasPrefix(err.Error(), "not a git repository") {
		return source{}, fmt.Errorf("%s is not a git repository; run `git init` there and commit, or correct the project's repository", path)
	} else if err != nil {
		return source{}, fmt.Errorf("read the repository %s: %w", path, err)
	}
	gitDir, prefix, _ := strings.Cut(answer, "\n")
	if prefix != "" {
		top := strings.TrimSuffix(path+"/", "/"+prefix)
		return source{}, fmt.Errorf("%s is not a git repository but a folder of one; set the project's repository to %s", path, top)
	}
	if !filepath.IsAbs(gitDir) {
		gitDir = filepath.Join(path, gitDir)
	}
	return source{location: path, isPath: true, key: keyOf(gitDir)}, nil
}

// keyOf makes a folder name that a person can recognise and that no other repository has.
func keyOf(identity string) string {
	name := filepath.Base(strings.TrimSuffix(identity, ".git"))
	name = strings.Trim(unsafeInName.ReplaceAllString(name, "-"), "-")
	if name == "" {
		name = "repository"
	}
	return name[:min(len(name), 40)] + "-" + manifest.Digest([]byte(identity))[:12]
}
