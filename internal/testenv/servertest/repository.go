package servertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv"
)

// Repository is a user's git checkout.
type Repository struct {
	Dir string
	t   *testing.T
}

// NewRepository makes a checkout of main, with one commit that holds README.md.
func NewRepository(t *testing.T) Repository {
	t.Helper()
	r := Repository{Dir: testenv.TempDir(t), t: t}
	r.Git("init", "--quiet", "--initial-branch=main")
	r.Commit("README.md", "hello\n")
	return r
}

// Git runs git in the checkout, free of the host's settings, and returns its trimmed output.
func (r Repository) Git(args ...string) string {
	r.t.Helper()
	git := exec.CommandContext(r.t.Context(), "git", append([]string{"-c", "user.name=Pat", "-c", "user.email=pat@example.com"}, args...)...)
	git.Dir, git.Env = r.Dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	output, err := git.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

// Commit commits one file, and returns the commit's id.
func (r Repository) Commit(name, text string) string {
	r.t.Helper()
	WriteFile(r.t, filepath.Join(r.Dir, name), text)
	r.Git("add", "--", name)
	r.Git("commit", "--quiet", "--message", "Write "+name)
	return r.Git("rev-parse", "HEAD")
}

// WriteFile writes a file and the folders on its way.
func WriteFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}
