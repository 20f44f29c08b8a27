// Package git runs git, and reads what its plumbing prints.
package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// ErrMissing is returned when git is not installed.
var ErrMissing = errors.New("git is not on PATH; install it")

// ErrUnreadable is returned when a git command succeeds, but its output is cut short or has an unknown form.
var ErrUnreadable = errors.New("git's output is incomplete or has an unknown form; try again")

var (
	objectID    = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	credentials = regexp.MustCompile(`://[^/\s]*@`)

	// repositoryVariables are removed from git's environment. If Belay is started from a git hook, they would point
	// every git command at the hook's repository.
	repositoryVariables = []string{
		"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX",
		"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_QUARANTINE_PATH",
	}
)

// IsID reports whether text is an object's full id.
func IsID(text string) bool { return objectID.MatchString(text) }

// ObjectFormat returns the name of the hash function that produced an object id.
func ObjectFormat(id string) string {
	if len(id) == 64 {
		return "sha256"
	}
	return "sha1"
}

// Short abbreviates an id for a message.
func Short(id string) string { return id[:min(len(id), 12)] }

// WithoutCredentials removes the user name and password from every URL in text.
func WithoutCredentials(text string) string { return credentials.ReplaceAllString(text, "://") }

// Environ returns this process's environment, adjusted so that git never prompts, prints English messages, skips broken
// refs and ignores replacement objects (git replace).
func Environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(repositoryVariables, name)
	})
	return append(env, "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_REF_PARANOIA=0", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C")
}

// Repo runs git in one repository.
type Repo struct {
	Dir string
	// Options are passed before the subcommand's name. Env is appended to Environ.
	Options, Env []string
	// Terminal keeps git in this process's process group, so that it can prompt for a passphrase. Otherwise git gets
	// its own group, which Ctrl-C does not reach.
	Terminal bool
	// Lock, if set, is a locked file that git inherits, so the lock is held until git exits even if this process dies.
	Lock *os.File
}

// Bare is the bare repository at dir.
func Bare(dir string) Repo { return Repo{Dir: dir, Options: []string{"--git-dir", dir}} }

// WithConfig returns a copy that overrides settings, each given as key=value.
func (r Repo) WithConfig(settings ...string) Repo {
	for _, setting := range settings {
		r.Options = slices.Concat(r.Options, []string{"-c", setting})
	}
	return r
}

// WithEnv returns a copy with more variables.
func (r Repo) WithEnv(env ...string) Repo {
	r.Env = slices.Concat(r.Env, env)
	return r
}

// Command prepares a command. When ctx ends it gets SIGTERM, on which git removes its lock files.
func (r Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	// Turn off automatic gc. Environ makes git skip broken refs, so repacking is left to the user's own git, which checks them.
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-c", "gc.auto=0", "-c", "maintenance.auto=false"}, r.Options, args)...)
	cmd.Dir, cmd.Env = r.Dir, append(Environ(), r.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: !r.Terminal}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	if r.Lock != nil {
		cmd.ExtraFiles = []*os.File{r.Lock}
	}
	return cmd
}

// Stream runs a command with the given stdin and stdout, either of which may be nil.
func (r Repo) Stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := r.Command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	err := cmd.Run()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // a hook may leave a child that holds the output open
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return ErrMissing
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case exited:
		return Failure(exit.ExitCode(), stderr.String())
	}
	return err
}

// Input runs a command on the given input, and returns its output without the final newline. A command that fails gives no
// output, since it may have stopped anywhere in it.
func (r Repo) Input(ctx context.Context, input string, args ...string) (string, error) {
	var stdout strings.Builder
	if err := r.Stream(ctx, strings.NewReader(input), &stdout, args...); err != nil {
		return "", err
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

// Output is Input for a command that reads nothing.
func (r Repo) Output(ctx context.Context, args ...string) (string, error) {
	return r.Input(ctx, "", args...)
}

// Run is Output for a command whose output does not matter.
func (r Repo) Run(ctx context.Context, args ...string) error { return r.Stream(ctx, nil, nil, args...) }

// Resolve returns the id of the object that name refers to, or "" if there is none.
func (r Repo) Resolve(ctx context.Context, name string) string {
	id, err := r.Output(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name)
	if err != nil || !IsID(id) {
		return ""
	}
	return id
}

// Commit returns the id of the commit that name refers to, or "" if there is none.
func (r Repo) Commit(ctx context.Context, name string) string {
	return r.Resolve(ctx, name+"^{commit}")
}

// Tree returns the id of a commit's tree, or "" if the commit is unknown.
func (r Repo) Tree(ctx context.Context, commit string) string {
	return r.Resolve(ctx, commit+"^{tree}")
}

// Contains reports whether commit is tip or one of its ancestors. It is false if either is unknown.
func (r Repo) Contains(ctx context.Context, tip, commit string) bool {
	return tip != "" && commit != "" && (tip == commit || r.Run(ctx, "merge-base", "--is-ancestor", commit, tip) == nil)
}

// MergeBase returns the newest common ancestor of a and b, or "" if there is none.
func (r Repo) MergeBase(ctx context.Context, a, b string) string {
	if a == b || a == "" || b == "" {
		return min(a, b)
	}
	base, _ := r.Output(ctx, "merge-base", a, b) // unrelated histories have none
	return base
}

// ForkPoint returns the commit where a branch's own changes begin. That is base, unless the branch has since merged or
// been rebased onto a newer commit of its target.
func (r Repo) ForkPoint(ctx context.Context, base, target, head string) string {
	if target == base {
		return base
	}
	if shared := r.MergeBase(ctx, target, head); r.Contains(ctx, shared, base) {
		return shared
	}
	return base
}

// Split cuts the output of a command with -z into its fields.
func Split(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}

// Join terminates each field with NUL, as input for a command with -z.
func Join(fields []string) string {
	if len(fields) == 0 {
		return ""
	}
	return strings.Join(fields, "\x00") + "\x00"
}

// Revisions formats input for a command such as rev-list --stdin. It selects the commits that are reachable from tips
// and not from excluded. Empty ids are skipped.
func Revisions(tips, excluded []string) string {
	var input strings.Builder
	for i, id := range slices.Concat(tips, excluded) {
		if id == "" {
			continue
		}
		if i >= len(tips) {
			input.WriteByte('^')
		}
		input.WriteString(id + "\n")
	}
	return input.String()
}
