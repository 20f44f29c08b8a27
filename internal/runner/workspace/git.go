package workspace

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/proc"
)

var (
	commitID    = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	credentials = regexp.MustCompile(`://[^/\s]*@`)

	// repositoryVariables would point git at the repository that Belay was started from, as in a hook.
	repositoryVariables = []string{
		"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX",
		"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_QUARANTINE_PATH",
	}
)

func isCommitID(text string) bool { return commitID.MatchString(text) }

// withoutCredentials makes a text that may hold a URL fit to be shown.
func withoutCredentials(text string) string { return credentials.ReplaceAllString(text, "://") }

// hostEnv is the runner's own environment, which holds its git credentials.
func hostEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(repositoryVariables, name)
	})
	return append(env, "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C")
}

// hostGit prepares a quick local git command outside the sandbox. It must never be pointed at a clone.
func hostGit(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env = hostEnv()
	// In a group of its own, a Ctrl-C cannot cut short the delivery that it sets off.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// outputOf runs cmd and returns what it printed, less the last newline.
func outputOf(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	return strings.TrimSuffix(string(stdout), "\n"), gitFailure(err, stderr.String())
}

// gitFailure replaces an exit status by the line in which git says why.
func gitFailure(err error, stderr string) error {
	_, exited := errors.AsType[*exec.ExitError](err)
	_, supervisedExit := errors.AsType[*proc.ExitError](err)
	if !exited && !supervisedExit {
		return err
	}
	reason := err.Error()
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(line)
		if cause, fatal := strings.CutPrefix(line, "fatal: "); fatal {
			// This one only follows the real cause, such as ssh's refusal.
			if !strings.HasPrefix(cause, "Could not read from remote") || reason == err.Error() {
				reason = cause
			}
			break
		}
		if line != "" && !strings.HasPrefix(line, "hint:") {
			reason = strings.TrimPrefix(line, "error: ")
		}
	}
	return errors.New(withoutCredentials(reason))
}
