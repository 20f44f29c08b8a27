package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/runner/workspace/clone"
)

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// source is the user's repository.
type source struct {
	// location is a path or a URL, and may hold credentials.
	location string
	// key names the mirror. The linked worktrees of one repository share it.
	key string
	// config is the repository's effective git config. For a URL it is the runner's own git config.
	config git.Config

	// The remaining fields are set only if location is a path.
	gitDir, objectFormat string
	hasCheckout          bool
}

func (s source) String() string { return git.WithoutCredentials(s.location) }

func (s source) isPath() bool { return s.gitDir != "" }

// onThisMachine reports whether the other end of a push is a git that this process starts.
func (s source) onThisMachine() bool { return s.isPath() || strings.HasPrefix(s.location, "file://") }

// repo returns a Repo for running git in the source, which must be a path. Hooks are disabled, since an agent's branch
// could change them.
func (s source) repo() git.Repo {
	return git.Repo{Dir: s.location}.WithConfig("core.hooksPath=" + os.DevNull)
}

// isURL applies git's rule: a colon before the first slash means a URL or host:path.
func isURL(repository string) bool {
	first, _, _ := strings.Cut(repository, "/")
	return strings.Contains(first, ":")
}

func findSource(ctx context.Context, repository string) (s source, err error) {
	if _, err := exec.LookPath("git"); err != nil {
		return s, errors.New("git is not on the runner's PATH; install git and start Belay again")
	}
	if isURL(repository) {
		s = source{location: repository, key: keyOf(git.WithoutCredentials(repository))}
		s.config, err = git.Repo{Dir: "/"}.Config(ctx)
		return s, err
	}

	if s.location, err = filepath.Abs(repository); err == nil {
		s.location, err = filepath.EvalSymlinks(s.location)
	}
	if err != nil {
		return s, fmt.Errorf("the repository %s cannot be found; "+
			"if it has moved, run `belay do` there, or correct the project's repository", repository)
	}
	answer, err := s.repo().Output(ctx, "rev-parse", "--is-bare-repository", "--show-object-format", "--git-common-dir", "--show-prefix")
	if err != nil && strings.HasPrefix(err.Error(), "not a git repository") {
		return s, fmt.Errorf("%s is not a git repository; run `git init` there and commit, or correct the project's repository", s.location)
	} else if err != nil {
		return s, fmt.Errorf("read the repository %s: %w", s.location, err)
	}
	lines := strings.Split(answer+"\n", "\n")
	if len(lines) < 4 {
		return s, fmt.Errorf("read the repository %s: %w", s.location, git.ErrUnreadable)
	}
	if prefix := lines[3]; prefix != "" {
		top := strings.TrimSuffix(s.location+"/", "/"+prefix)
		return s, fmt.Errorf("%s is not a git repository but a folder of one; set the project's repository to %s", s.location, top)
	}
	s.hasCheckout, s.objectFormat, s.gitDir = lines[0] == "false", lines[1], lines[2]
	if !filepath.IsAbs(s.gitDir) {
		s.gitDir = filepath.Join(s.location, s.gitDir)
	}
	s.key = keyOf(s.gitDir)
	s.config, err = git.Repo{Dir: s.location}.Config(ctx)
	return s, err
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

// isPartial reports whether the source is a partial clone, which fetches objects as it needs them.
func (s source) isPartial() bool {
	for key := range s.config {
		if strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, ".promisor") && s.config.Bool(key) {
			return s.isPath()
		}
	}
	return s.config["extensions.partialclone"] != ""
}

// remoteURL returns the URL or absolute path of one of the source's remotes, or "" if it has no such remote.
func (s source) remoteURL(remote string) string {
	url := s.config["remote."+remote+".url"]
	if url != "" && !isURL(url) && !filepath.IsAbs(url) {
		return filepath.Join(s.location, url)
	}
	return url
}

// upstream returns the location that relative submodule URLs and LFS objects are resolved against: a local source's
// origin, if it has one, and otherwise the source itself.
func (s source) upstream() string {
	if s.isPath() {
		return cmp.Or(s.remoteURL("origin"), s.location)
	}
	return s.location
}

// settings reads the user's ignore rules, attributes and line endings.
func (s source) settings() clone.Settings {
	home, _ := os.UserHomeDir() // without a home, its files count as missing
	read := func(path string) string {
		if rest, found := strings.CutPrefix(path, "~/"); found {
			path = filepath.Join(home, rest)
		} else if !filepath.IsAbs(path) && s.isPath() {
			path = filepath.Join(s.location, path)
		}
		text, _ := os.ReadFile(path) // like git, ignore a missing file
		return strings.TrimPrefix(string(text), "\uFEFF")
	}
	usual := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	settings := clone.Settings{
		Exclude:          read(cmp.Or(s.config["core.excludesfile"], filepath.Join(usual, "ignore"))),
		GlobalAttributes: read(cmp.Or(s.config["core.attributesfile"], filepath.Join(usual, "attributes"))),
		Core:             map[string]string{},
		LFS:              git.HasLFS(),
	}
	if s.isPath() {
		settings.Exclude += "\n" + read(filepath.Join(s.gitDir, "info", "exclude"))
		settings.InfoAttributes = read(filepath.Join(s.gitDir, "info", "attributes"))
	}
	for _, key := range []string{"autocrlf", "eol"} {
		if value, set := s.config["core."+key]; set {
			settings.Core[key] = value
		}
	}
	return settings
}
