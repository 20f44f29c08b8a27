package source

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/fault"
)

const fetchTimeout = 10 * time.Minute

var commitPrefix = regexp.MustCompile(`^[0-9a-fA-F]{4,64}$`)

// Fetch fetches the remote's commit and returns its tree. Nothing is checked out, so no hook or filter runs and no submodule
// is fetched. Git uses this machine's settings and credential helpers only if hostCredentials is true.
func (r Remote) Fetch(ctx context.Context, tempDir string, hostCredentials bool) (*Tree, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return nil, fault.New(fault.Unavailable, "git is not on the PATH; install it, or import an archive")
	}
	dir, err := os.MkdirTemp(tempDir, "belay-git-")
	if err != nil {
		return nil, fmt.Errorf("make room to fetch a repository: %w", err)
	}
	limited, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()

	t, err := spooled(tempDir, func(s *spool) (err error) {
		git := newGit(dir, r.protocol, hostCredentials)
		if s.tree.Commit, err = git.fetch(limited, r); err != nil {
			return err
		}
		s.tree.Name = r.name()
		return git.readCommit(limited, s)
	})
	if err != nil {
		_ = os.RemoveAll(dir)
	} else {
		t.closers = append(t.closers, temporaryDir(dir)) // some files may be read from it later
	}
	if err != nil && limited.Err() != nil {
		return nil, cmp.Or(ctx.Err(),
			error(fault.New(fault.Unavailable, "fetching %s took more than 10 minutes; import an archive of it", WithoutCredentials(r.url))))
	}
	return t, err
}

// temporaryDir is a folder that Close removes.
type temporaryDir string

func (d temporaryDir) Close() error { return os.RemoveAll(string(d)) }

// listRefs returns the names of the remote's branches and tags.
func (r Remote) listRefs(ctx context.Context, tempDir string, hostCredentials bool) (map[string]bool, error) {
	dir, err := os.MkdirTemp(tempDir, "belay-git-")
	if err != nil {
		return nil, fmt.Errorf("make room to fetch a repository: %w", err)
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	output, err := newGit(dir, r.protocol, hostCredentials).run(ctx, "ls-remote", "--heads", "--tags", "--refs", "--", r.url)
	if err != nil {
		return nil, fault.New(fault.Invalid, "cannot list the branches of %s: %w; check the URL and git's credentials",
			WithoutCredentials(r.url), err)
	}
	refs := map[string]bool{}
	for line := range strings.SplitSeq(output, "\n") {
		if parts := strings.SplitN(line, "/", 3); len(parts) == 3 { // ID refs/heads/NAME
			refs[parts[2]] = true
		}
	}
	return refs, nil
}

// git runs git commands in a temporary bare repository.
type git struct {
	dir string
	env []string
}

func newGit(dir, protocol string, hostCredentials bool) git {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		reachesRemotes := strings.HasPrefix(name, "GIT_SSL_") || name == "GIT_EXEC_PATH" ||
			hostCredentials && (strings.HasPrefix(name, "GIT_SSH") || strings.HasPrefix(name, "GIT_CONFIG_"))
		return strings.HasPrefix(name, "GIT_") && !reachesRemotes
	})
	// The operator's url.insteadOf settings may rewrite the URL to another protocol.
	allowed := protocol + ":https:ssh:file"
	if !hostCredentials {
		allowed = protocol + ":https"
		env = append(env, "HOME="+dir, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	}
	return git{dir: dir, env: append(env, "GIT_DIR="+dir, "GIT_ALLOW_PROTOCOL="+allowed, "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never")}
}

func (g git) command(ctx context.Context, args ...string) *exec.Cmd {
	settings := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "fetch.unpackLimit=1"}
	cmd := exec.CommandContext(ctx, "git", append(settings, args...)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = g.dir, g.env, time.Second
	// Start git in a new Unix session, so that ssh has no terminal to prompt on, and can be killed together with git.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// run runs a git command and returns its output. If the command fails, the error is git's own message.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	output, err := g.command(ctx, args...).Output()
	if errors.Is(err, exec.ErrWaitDelay) { // a shared ssh connection may outlive git
		err = nil
	}
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && len(exit.Stderr) > 0 {
		said, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n\n")
		err = fmt.Errorf("%.500s", WithoutCredentials(strings.Join(strings.Fields(strings.ReplaceAll(said, "fatal: ", "")), " ")))
	}
	return strings.TrimSpace(string(output)), err
}

func (g git) fetch(ctx context.Context, r Remote) (commit string, err error) {
	if _, err := g.run(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return "", fmt.Errorf("git init: %w", err)
	}
	fetch := func(args ...string) error {
		_, err := g.run(ctx, append([]string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}, args...)...)
		return err
	}
	ref, fetched := cmp.Or(r.ref, "HEAD"), "FETCH_HEAD"
	err = fetch("--depth=1", "--", r.url, ref)
	// Git servers cannot fetch a commit by an abbreviated id, and some refuse a full id too. So fetch all branches and tags,
	// and look for the commit locally.
	if err != nil && commitPrefix.MatchString(ref) {
		fetched, err = ref, fetch("--", r.url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
	} else if err != nil && strings.Contains(err.Error(), "shallow") {
		err = fetch("--", r.url, ref)
	}
	if err != nil {
		return "", fault.New(fault.Invalid, "cannot fetch %s of %s: %w; check the URL, the ref and git's credentials",
			ref, WithoutCredentials(r.url), err)
	}
	if commit, err = g.run(ctx, "rev-parse", "--verify", "--quiet", fetched+"^{commit}"); err != nil {
		return "", fault.New(fault.Invalid, "%s has no commit %s; check the ref", WithoutCredentials(r.url), ref)
	}
	return commit, nil
}

// stream passes a command's output to read while it runs, and kills the command if read fails.
func (g git) stream(ctx context.Context, stdin io.Reader, read func(*bufio.Reader) error, args ...string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := g.command(ctx, args...)
	cmd.Stdin = stdin
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("git %s: %w", args[0], err)
	}
	if err := read(bufio.NewReaderSize(stdout, 64<<10)); err != nil {
		cancel()
		_ = cmd.Wait() // it was killed
		return err
	}
	if err := cmd.Wait(); err != nil {
		return damaged(err)
	}
	return nil
}
