package workspace

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/runner/workspace/clone"
)

// maxSubmoduleDepth stops the recursion if submodules contain each other.
const maxSubmoduleDepth = 8

// superproject is a repository whose submodules are to be fetched.
type superproject struct {
	repo git.Repo
	// path is relative to the top-level repository. url is the base for its submodules' relative URLs.
	path, url string
	// gitDir and checkout are the user's own copy of it, and config that copy's settings, if there is one.
	gitDir, checkout string
	config           git.Config
	// trusted are the commits whose .gitmodules and .lfsconfig are used. wanted are the commits whose submodules and
	// LFS objects are fetched.
	trusted, wanted []string
	depth           int
}

// fetchSubmodules creates or updates a mirror for each submodule, recursively. It reads URLs only from the trusted
// commits, so an agent cannot make the runner fetch from somewhere by editing .gitmodules. notes describes the
// submodules that could not be fetched.
func (m *mirror) fetchSubmodules(ctx context.Context, super superproject) (modules []clone.Submodule, notes []string) {
	declared := git.Config{}
	for _, commit := range super.trusted {
		config, _ := super.repo.Config(ctx, "--no-includes", "--blob", commit+":.gitmodules") // most repositories lack this file
		maps.Copy(declared, config)
	}
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		section, isPath := strings.CutSuffix(key, ".path")
		name, isModule := strings.CutPrefix(section, "submodule.")
		module := clone.Submodule{Parent: super.path, Path: declared[key], Name: name}
		if !isPath || !isModule || !filepath.IsLocal(name) || !filepath.IsLocal(module.Path) || declared[section+".update"] == "none" {
			continue
		}
		inner := superproject{
			path: filepath.Join(super.path, module.Path), url: resolveURL(super.url, declared[section+".url"]), depth: super.depth + 1,
			trusted: recordedCommits(ctx, super.repo, super.trusted, module.Path),
			wanted:  recordedCommits(ctx, super.repo, super.wanted, module.Path),
		}
		if len(inner.wanted) == 0 {
			continue
		}
		module.Mirror = filepath.Join(m.Dir, "modules", keyOf(inner.path)+".git")
		inner.repo = git.Bare(module.Mirror)
		inner.repo.Lock = m.Lock
		if super.gitDir != "" {
			inner.gitDir, inner.checkout = filepath.Join(super.gitDir, "modules", name), filepath.Join(super.checkout, module.Path)
		}
		if err := m.fetchSubmodule(ctx, inner, super.config[section+".url"]); err != nil {
			notes = append(notes, fmt.Sprintf("The submodule %s could not be fetched, so its folder may be empty: %v.", inner.path, err))
		}
		if inner.gitDir == "" {
			notes = append(notes, m.fetchLFS(ctx, inner, "")...)
		} else {
			notes = append(notes, m.fetchLFS(ctx, inner, lfsStore(filepath.Join(inner.gitDir, "lfs")))...)
		}
		modules = append(modules, module)
		if inner.depth < maxSubmoduleDepth {
			below, more := m.fetchSubmodules(ctx, inner)
			modules, notes = append(modules, below...), append(notes, more...)
		}
	}
	return modules, notes
}

// recordedCommits returns the distinct commits that the submodule at path points to in the given commits.
func recordedCommits(ctx context.Context, repo git.Repo, commits []string, path string) (recorded []string) {
	for _, commit := range commits {
		// A missing commit gives no entry.
		entry, _ := repo.Output(ctx, "--literal-pathspecs", "ls-tree", commit, "--", path)
		if fields := strings.Fields(entry); len(fields) > 2 && fields[0] == git.ModeSubmodule && !slices.Contains(recorded, fields[2]) {
			recorded = append(recorded, fields[2])
		}
	}
	return recorded
}

// fetchSubmodule tries the user's own copy, then the URL in the user's settings, then the declared one.
func (m *mirror) fetchSubmodule(ctx context.Context, module superproject, configuredURL string) (err error) {
	if !isSetUp(module.repo) {
		if err := setUpBare(ctx, module.repo, git.ObjectFormat(module.wanted[0])); err != nil {
			return err
		}
	}
	missing := func() []string {
		return slices.DeleteFunc(slices.Clone(module.wanted), func(commit string) bool { return module.repo.Commit(ctx, commit) != "" })
	}
	withAccess := m.withSourcesAccess(module.repo)
	type origin struct {
		repo git.Repo
		url  string
	}
	var origins []origin
	for _, local := range []string{module.gitDir, filepath.Join(module.checkout, ".git")} {
		if module.gitDir != "" && exists(local) {
			origins = append(origins, origin{withAccess, local})
		}
	}
	if configuredURL != "" {
		origins = append(origins, origin{withAccess, configuredURL})
	} else {
		// Apply git's own rule for submodules: a URL from .gitmodules may not be a local path unless
		// protocol.file.allow permits it.
		origins = append(origins, origin{withAccess.WithEnv("GIT_PROTOCOL_FROM_USER=0"), module.url})
	}
	for _, from := range origins {
		if len(missing()) == 0 {
			return nil
		}
		err = fetch(ctx, from.repo, from.url, "+refs/heads/*:refs/heads/*", "+refs/remotes/*:refs/remotes/*", "+refs/tags/*:refs/tags/*")
		for _, commit := range missing() {
			if err == nil {
				err = fetch(ctx, from.repo, from.url, "+"+commit+":refs/belay/fetched")
			}
		}
	}
	if len(missing()) == 0 {
		return nil
	}
	return err
}

// resolveURL resolves a submodule URL that starts with ./ or ../ against base, the superproject's URL.
func resolveURL(base, url string) string {
	if !strings.HasPrefix(url, "./") && !strings.HasPrefix(url, "../") {
		return url
	}
	host, rest := "", base
	if scheme, after, found := strings.Cut(base, "://"); found {
		name, below, _ := strings.Cut(after, "/")
		host, rest = scheme+"://"+name, "/"+below
	} else if isURL(base) {
		name, below, _ := strings.Cut(base, ":")
		if address, after, found := strings.Cut(base, "]:"); found && strings.Contains(name, "[") { // IPv6
			name, below = address+"]", after
		}
		host, rest = name+":", below
	}
	return host + path.Join(rest, url)
}
