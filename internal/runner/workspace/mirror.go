package workspace

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/proc"
)

// The mirror's refs. All but issueRefs are followed by a branch's name.
const (
	sourceRefs    = "refs/remotes/origin/"  // the source's branches
	keptRefs      = "refs/heads/"           // the issues' branches, delivered or not
	baseRefs      = "refs/belay/base/"      // where each started
	publishedRefs = "refs/belay/published/" // what the clone and the source last agreed on
	issueRefs     = "refs/belay/issue/"     // an issue's id, pointing to its branch
)

// mirrorConfig stops git from ever dropping an object, since clones borrow them, and keeps the
// user's global hooks and push settings from applying.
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
[protocol]
	version = 2
`

// mirror is the runner's bare copy of a source. It holds no credentials, so the sandbox may read it.
type mirror struct {
	dir    string
	source source
	// lock is set inside locked.
	lock *os.File
}

// locked runs change while no other run of any process changes the mirror.
func (m *mirror) locked(ctx context.Context, change func() error) error {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return fmt.Errorf("make the repository's mirror: %w", err)
	}
	lock, err := proc.Lock(ctx, m.dir, nil)
	if err != nil {
		return err
	}
	m.lock = lock
	defer func() { m.lock, _ = nil, lock.Close() }()
	if err := m.removeStaleLocks(); err != nil {
		return fmt.Errorf("tidy the repository's mirror: %w", err)
	}
	return change()
}

// removeStaleLocks removes the lock files of a git that was killed.
func (m *mirror) removeStaleLocks() error {
	return filepath.WalkDir(m.dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path == filepath.Join(m.dir, "objects"):
			return fs.SkipDir
		case entry.Type().IsRegular() && strings.HasSuffix(path, ".lock"):
			return os.Remove(path)
		}
		return nil
	})
}

func (m *mirror) command(ctx context.Context, args ...string) *exec.Cmd {
	return hostGit(ctx, append([]string{"--git-dir", m.dir}, args...)...)
}

func (m *mirror) git(ctx context.Context, args ...string) (string, error) {
	return outputOf(m.command(ctx, args...))
}

// transfer runs a git command that may take long or start others, under a supervisor.
func (m *mirror) transfer(ctx context.Context, lease *proc.Lease, args ...string) (string, error) {
	var stdout bytes.Buffer
	stderr := &proc.Tail{Limit: 8 << 10}
	spec := proc.Spec{
		Argv: append([]string{"git", "--git-dir", m.dir}, args...), Dir: m.dir, Env: hostEnv(),
		Stdout: &stdout, Stderr: stderr, Lease: lease,
	}
	if m.lock != nil {
		spec.Locks = []*os.File{m.lock}
	}
	err := proc.Run(ctx, spec)
	return stdout.String(), gitFailure(err, stderr.String())
}

func (m *mirror) fetch(ctx context.Context, from string, refspecs ...string) error {
	args := []string{"fetch", "--quiet", "--no-tags", "--prune", "--update-shallow", "--no-write-fetch-head", "--", from}
	_, err := m.transfer(ctx, nil, append(args, refspecs...)...)
	return err
}

// update makes the mirror if need be and fetches the source's branches and tags.
func (m *mirror) update(ctx context.Context) error {
	if err := m.create(ctx); err != nil {
		return err
	}
	if err := m.fetch(ctx, m.source.location, "+refs/heads/*:"+sourceRefs+"*", "+refs/tags/*:refs/tags/*"); err != nil {
		return m.unreachable(err)
	}
	return nil
}

func (m *mirror) unreachable(err error) error {
	return fmt.Errorf("fetch %s: %w; check the project's repository and the runner's git credentials", m.source, err)
}

func (m *mirror) create(ctx context.Context) error {
	// This file is written last, so a mirror whose making was cut short is made again.
	settings := filepath.Join(m.dir, "belay.config")
	if written, err := os.ReadFile(settings); err == nil && string(written) == mirrorConfig {
		return nil
	}
	format, err := m.sourceFormat(ctx)
	if err != nil {
		return err
	}
	if _, err = m.git(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format); err == nil {
		_, err = m.git(ctx, "config", "include.path", filepath.Base(settings))
	}
	if err == nil {
		err = os.WriteFile(settings, []byte(mirrorConfig), 0o644)
	}
	if err != nil {
		return fmt.Errorf("make the repository's mirror: %w", err)
	}
	return nil
}

// sourceFormat tells the source's hash function by the length of its ids.
func (m *mirror) sourceFormat(ctx context.Context) (string, error) {
	refs, err := m.transfer(ctx, nil, "ls-remote", "--", m.source.location, "HEAD", "refs/heads/*")
	if err != nil {
		return "", m.unreachable(err)
	}
	switch id, _, _ := strings.Cut(refs, "\t"); len(id) {
	case 0:
		return "", m.noCommit()
	case 64:
		return "sha256", nil
	}
	return "sha1", nil
}

// keep moves the mirror's copy of a branch to the clone's head.
func (m *mirror) keep(ctx context.Context, name string, state cloneState, bundle string) error {
	if state.bundled {
		if err := m.fetch(ctx, bundle, "+"+keptRefs+name+":"+keptRefs+name); err != nil {
			return err
		}
	}
	_, err := m.git(ctx, "update-ref", keptRefs+name, state.head)
	return err
}
