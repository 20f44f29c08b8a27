package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wire"
)

// The prefixes of the mirror's refs. Each is followed by a branch name unless its comment says otherwise.
const (
	sourceRefs    = "refs/remotes/origin/"  // the source's branches
	tagRefs       = "refs/tags/"            // the source's tags
	localRefs     = "refs/heads/"           // the issues' branches, pushed or not
	baseRefs      = "refs/belay/base/"      // the commit that each issue's branch started from
	publishedRefs = "refs/belay/published/" // the source's tip when the clone last merged or pushed it
	upstreamRefs  = "refs/belay/upstream/"  // a base branch, as the source's own remote has it
	issueRefs     = "refs/belay/issue/"     // an issue's id, pointing to its branch
	deletedRefs   = "refs/belay/deleted/"   // a deleted issue's identifier, with its unmerged commits
)

// mirrorConfig stops git from ever pruning an object, since clones use the mirror's objects through alternates. It also
// overrides the user's global hooks and push settings.
const mirrorConfig = `[gc]
	auto = 0
	pruneExpire = never
[maintenance]
	auto = false
[core]
	hooksPath = /dev/null
[fetch]
	recurseSubmodules = no
[push]
	recurseSubmodules = no
	followTags = false
	gpgSign = false
[lfs]
	storage = lfs
[protocol]
	version = 2
`

// mirror is the runner's bare copy of a source. It holds no credentials, so the sandbox may read it.
type mirror struct {
	git.Repo
	source source
	// refs caches the mirror's refs. readRefs loads it, and setRefs keeps it up to date.
	refs map[string]string

	// forge is empty unless the issue has one.
	forge wire.ForgeAccess
	// aheadOfSource is set if refs shows commits from the forge as the source's. hiddenTip is then the source's real tip of the
	// issue's branch, if that is one of them.
	aheadOfSource bool
	hiddenTip     *string
}

func newMirror(dir string, s source) *mirror { return &mirror{Repo: git.Bare(dir), source: s} }

func mirrorsIn(home string) string { return filepath.Join(home, "mirrors") }

func (m *mirror) key() string { return strings.TrimSuffix(filepath.Base(m.Dir), ".git") }

// sourceFile returns the path of the file that records a mirror's source. The sweep needs it once no project names that
// repository any more.
func sourceFile(mirrorDir string) string { return strings.TrimSuffix(mirrorDir, ".git") + ".source" }

// findMirror returns the mirror for an issue's repository. If a local repository has moved, the issue keeps its
// existing mirror.
func findMirror(ctx context.Context, home, issueID, repository string) (*mirror, error) {
	s, err := findSource(ctx, repository)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(mirrorsIn(home), s.key+".git")
	if config, err := os.ReadFile(filepath.Join(dir, "config")); err == nil && s.isPath() &&
		bytes.Contains(config, []byte("sha256")) != (s.objectFormat == "sha256") {
		// A new repository has replaced the old one at this path and uses another hash function, so it needs a mirror of its own.
		dir = filepath.Join(mirrorsIn(home), s.key+"-"+s.objectFormat+".git")
	}
	if !s.isPath() || exists(filepath.Join(dir, issueRefs+issueID)) {
		return newMirror(dir, s), nil
	}
	for _, used := range mirrorsOf(home, issueID) {
		earlier := git.Bare(used)
		branch, _ := earlier.Output(ctx, "symbolic-ref", issueRefs+issueID)
		if base := earlier.Commit(ctx, baseRefs+strings.TrimPrefix(branch, localRefs)); base != "" && s.repo().Commit(ctx, base) != "" {
			return newMirror(earlier.Dir, s), nil
		}
	}
	return newMirror(dir, s), nil
}

// mirrorsOf lists the mirrors that have a branch of the issue's.
func mirrorsOf(home, issueID string) []string {
	dirs, _ := fs.Glob(os.DirFS(mirrorsIn(home)), "*.git/"+issueRefs+issueID) // an id has no glob characters
	for i, ref := range dirs {
		dirs[i] = filepath.Join(mirrorsIn(home), strings.TrimSuffix(ref, "/"+issueRefs+issueID))
	}
	return dirs
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// locked runs change while no other run of any process changes the mirror.
func (m *mirror) locked(ctx context.Context, change func() error) error {
	if err := os.MkdirAll(m.Dir, 0o700); err != nil {
		return fmt.Errorf("make the repository's mirror: %w", err)
	}
	lock, err := proc.Lock(ctx, m.Dir, nil)
	if err != nil {
		return err
	}
	m.Lock = lock
	defer func() {
		_ = lock.Close()
		m.Lock = nil
	}()
	if err := git.RemoveLocks(m.Dir); err != nil {
		return fmt.Errorf("tidy the repository's mirror: %w", err)
	}
	return change()
}

func (m *mirror) changedRefs(refs map[string]string) map[string]string {
	maps.DeleteFunc(refs, func(name, id string) bool { return m.refs[name] == id })
	return refs
}

// setRefs moves refs, and deletes those whose id is empty.
func (m *mirror) setRefs(ctx context.Context, refs map[string]string) error {
	refs = m.changedRefs(refs)
	if err := m.SetRefs(ctx, refs); err != nil {
		return err
	}
	for name, id := range refs {
		m.refs[name] = id
		if id == "" {
			delete(m.refs, name)
		}
	}
	return nil
}

// sourceTips lists the ids of the branches and tags that the source or its upstream is known to have.
func (m *mirror) sourceTips() (tips []string) {
	for name, id := range m.refs {
		if strings.HasPrefix(name, sourceRefs) || strings.HasPrefix(name, tagRefs) || strings.HasPrefix(name, upstreamRefs) {
			tips = append(tips, id)
		}
	}
	slices.Sort(tips)
	return slices.Compact(tips)
}

// transfer runs a git command under a proc supervisor. It is for commands that may run for long or start other
// processes, such as fetch and push.
func transfer(ctx context.Context, repo git.Repo, lease *proc.Lease, args ...string) (string, error) {
	var stdout bytes.Buffer
	stderr := &proc.Tail{Limit: 8 << 10}
	spec := proc.Spec{
		Argv: slices.Concat([]string{"git"}, repo.Options, args), Dir: repo.Dir, Env: append(git.Environ(), repo.Env...),
		Stdout: &stdout, Stderr: stderr, Lease: lease,
	}
	if repo.Lock != nil {
		spec.Locks = []*os.File{repo.Lock}
	}
	err := proc.Run(ctx, spec)
	if exit, exited := errors.AsType[*proc.ExitError](err); exited {
		err = git.Failure(exit.Status, stderr.String())
	}
	return stdout.String(), err
}

func fetch(ctx context.Context, repo git.Repo, from string, refspecs ...string) error {
	args := []string{"fetch", "--quiet", "--no-tags", "--prune", "--update-shallow", "--no-write-fetch-head", "--", from}
	_, err := transfer(ctx, repo, nil, append(args, refspecs...)...)
	return err
}

// update makes the mirror if need be and fetches the source's branches and tags. The mirror must be locked.
func (m *mirror) update(ctx context.Context) (err error) {
	if err := m.create(ctx); err != nil {
		return err
	}
	if m.source.isPartial() {
		err = m.copyPartialClone(ctx)
	} else {
		repo, from := m.sourceAccess()
		err = fetch(ctx, repo, from, "+refs/heads/*:"+sourceRefs+"*", "+refs/tags/*:refs/tags/*")
	}
	if err != nil {
		return m.unreachable(err)
	}
	return m.readRefs(ctx)
}

// open signs in to the forge if the source is there, and updates the mirror. It then calls more, while the mirror is still locked.
func (m *mirror) open(ctx context.Context, spec Spec, more func() error) error {
	if !m.source.isPath() {
		if err := m.signIn(ctx, spec.Forge); err != nil {
			return err
		}
	}
	return m.locked(ctx, func() error {
		if err := m.update(ctx); err != nil {
			return err
		}
		if err := m.followFork(ctx, spec.Issue); err != nil || more == nil {
			return err
		}
		return more()
	})
}

// listSource runs git ls-remote on the source.
func (m *mirror) listSource(ctx context.Context, options []string, patterns ...string) (string, error) {
	repo, from := m.sourceAccess()
	return transfer(ctx, repo, nil, slices.Concat([]string{"ls-remote"}, options, []string{"--", from}, patterns)...)
}

func (m *mirror) readRefs(ctx context.Context) (err error) {
	if m.refs, err = m.Refs(ctx); err != nil {
		return fmt.Errorf("read the mirror %s: %w", m.Dir, err)
	}
	return nil
}

func (m *mirror) unreachable(err error) error {
	if m.source.isPath() {
		return fmt.Errorf("read the repository %s: %s; `git fsck` there may say more", m.source, git.Explain(err))
	}
	if m.sourceIsForge() {
		return forgeFailure("fetch", m.forge.URL, err)
	}
	return fmt.Errorf("fetch %s: %w; check the project's repository and the runner's git credentials", m.source, err)
}

func (m *mirror) create(ctx context.Context) error {
	if named, _ := os.ReadFile(sourceFile(m.Dir)); string(named) != m.source.location {
		if err := os.WriteFile(sourceFile(m.Dir), []byte(m.source.location), 0o600); err != nil {
			return fmt.Errorf("make the repository's mirror: %w", err)
		}
	}
	if isSetUp(m.Repo) {
		return nil
	}
	format, err := m.sourceFormat(ctx)
	if err != nil {
		return err
	}
	if err := setUpBare(ctx, m.Repo, format); err != nil {
		return fmt.Errorf("make the repository's mirror: %w", err)
	}
	return nil
}

// settingsFile holds mirrorConfig. It is written last, so a mirror whose creation was interrupted is set up again.
const settingsFile = "belay.config"

func isSetUp(repo git.Repo) bool {
	written, err := os.ReadFile(filepath.Join(repo.Dir, settingsFile))
	return err == nil && string(written) == mirrorConfig
}

func setUpBare(ctx context.Context, repo git.Repo, format string) error {
	if err := os.MkdirAll(repo.Dir, 0o700); err != nil {
		return err
	}
	if err := repo.Run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format); err != nil {
		return err
	}
	if err := repo.Run(ctx, "config", "include.path", settingsFile); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(repo.Dir, settingsFile), []byte(mirrorConfig), 0o644)
}

func (m *mirror) sourceFormat(ctx context.Context) (string, error) {
	if m.source.isPath() {
		return m.source.objectFormat, nil
	}
	refs, err := m.listSource(ctx, nil, "HEAD", "refs/heads/*")
	if err != nil {
		return "", m.unreachable(err)
	}
	id, _, _ := strings.Cut(refs, "\t")
	if id == "" {
		return "", m.noCommit()
	}
	return git.ObjectFormat(id), nil
}
