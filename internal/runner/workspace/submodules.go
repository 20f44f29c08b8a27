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

// maxSubmoduleDepth ends submodules that hold each other.
const maxSubmoduleDepth = 8

// superproject is a repository whose submodules are to be fetched.
type superproject struct {
	repo git.Repo
	// path is its own, below the top repository. url is what its submodules' relative URLs start from.
	path, url string
	// gitDir and checkout are the user's own copy of it, and config that copy's settings, if there is one.
	gitDir, checkout string
	config           git.Config
	// declaring are the commits whose .gitmodules is believed, and wanted those whose recorded commits are fetched.
	declaring, wanted []string
	depth             int
}

// fetchSubmodules gives each submodule a mirror. Only the declaring commits say where one comes from, so no edit of an
// agent's can make the runner fetch anything. One that cannot be had is named in the notes.
func (m *mirror) fetchSubmodules(ctx context.Context, super superproject) (modules []clone.Submodule, notes []string) {
	declared := git.Config{}
	for _, commit := range super.declaring {
		config, _ := super.repo.Config(ctx, "--no-includes", "--blob", commit+":.gitmodules") // most have none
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
			declaring: recordedCommits(ctx, super.repo, super.declaring, module.Path),
			wanted:    recordedCommits(ctx, super.repo, super.wanted, module.Path),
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

func recordedCommits(ctx context.Context, repo git.Repo, commits []string, path string) (recorded []string) {
	for _, commit := range commits {
		entry, _ := repo.Output(ctx, "--literal-pathspecs", "ls-tree", commit, "--", path) // a commit that is not there records none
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
	trusted := m.withSourcesAccess(module.repo)
	type origin struct {
		repo git.Repo
		url  string
	}
	var origins []origin
	for _, local := range []string{module.gitDir, filepath.Join(module.checkout, ".git")} {
		if module.gitDir != "" && exists(local) {
			origins = append(origins, origin{trusted, local})
		}
	}
	if configuredURL != "" {
		origins = append(origins, origin{trusted, configuredURL})
	} else {
		// As for git itself, a repository cannot name a path on this machine unless protocol.file.allow lets it.
		origins = append(origins, origin{trusted.WithEnv("GIT_PROTOCOL_FROM_USER=0"), module.url})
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

// resolveURL follows a submodule's URL that starts with ./ or ../ from its superproject's.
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
		host, rest = name+":", below
	}
	return host + path.Join(rest, url)
}
