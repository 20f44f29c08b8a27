package workspace_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

const secret = "sk-very-secret"

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	testenv.Overlap()
	os.Exit(m.Run())
}

// fixture is a user's repository with two commits, and a Belay home.
type fixture struct {
	*testing.T
	root, repo string
	spec       workspace.Spec
	// work holds the options for committing the next run. problems holds the delivery problems of the last run.
	work     workspace.Work
	problems []string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	root := testenv.TempDir(t)
	f := &fixture{T: t, root: root, repo: filepath.Join(root, "my repo")}
	f.in(root, `mkdir tmp "my repo" && cd "my repo" && git init -q -b main &&
		echo one >a.txt && echo ignored >.gitignore && git add . && git commit -qm one && git tag -a -m v1 v1 &&
		echo two >b.txt && git add . && git commit -qm two`)
	f.spec = workspace.Spec{
		Home: filepath.Join(root, "belay home"), Project: wire.Project{Repository: f.repo},
		Issue: wire.Issue{ID: "issue-1", Identifier: "ACME-1", Title: "Do the\nthing"},
		Agent: "Ada", Author: &wire.Person{Name: "Pat", Email: "pat@example.com"},
		RunID: "run-1", ContextDigest: "digest-1", Secrets: []string{secret, "one"},
	}
	f.spec.Confinement = workspace.Confinement{
		TempDir: filepath.Join(root, "tmp"),
		Sandbox: proc.Sandbox{
			Read: append(filepath.SplitList(os.Getenv("PATH")), "/usr", "/bin", "/lib", "/lib64", "/etc", "/opt", "/nix", "/dev/urandom"),
		},
	}
	return f
}

// in runs a shell script in dir, as a person or an agent would, and returns its output.
func (f *fixture) in(dir, script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	// In a workspace, the clone's own git settings name the agent as the author.
	if !strings.Contains(dir, "/workspaces/") {
		cmd.Env = append(os.Environ(), "GIT_AUTHOR_NAME=Pat", "GIT_AUTHOR_EMAIL=pat@example.com",
			"GIT_COMMITTER_NAME=Pat", "GIT_COMMITTER_EMAIL=pat@example.com")
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// want checks what a script prints in the user's repository.
func (f *fixture) want(script, want string) {
	f.Helper()
	if got := f.in(f.repo, script); got != want {
		f.Errorf("%s: got %q, want %q", script, got, want)
	}
}

func (f *fixture) wantFiles(branch, names string) {
	f.Helper()
	f.want("echo $(git ls-tree -r --name-only "+branch+")", names)
}

// open opens the workspace, and records its branch for the next run as the server does.
func (f *fixture) open() *workspace.Workspace {
	f.Helper()
	w, err := workspace.Open(f.Context(), f.spec)
	f.check(err)
	f.Cleanup(w.Close)
	f.spec.Issue.Branch, f.spec.Issue.BaseCommit, f.spec.Issue.TargetBranch = w.Branch, w.BranchBase, w.TargetBranch
	return w
}

func (f *fixture) finish(w *workspace.Workspace, state wire.Delivery, mention string) workspace.Delivery {
	f.Helper()
	defer w.Close()
	f.problems = f.commit(w)
	delivery := w.Deliver(f.Context(), proc.NewLease(time.Now().Add(time.Hour)))
	if delivery.State != state || !strings.Contains(delivery.Reason, mention) {
		f.Fatalf("got %+v, want %s mentioning %q", delivery, state, mention)
	}
	if state == wire.DeliveryPushed {
		f.spec.Issue.HeadCommit = delivery.Head
	}
	return delivery
}

// run is a whole run in which the agent runs script and the branch is pushed.
func (f *fixture) run(script string) *workspace.Workspace {
	f.Helper()
	w := f.open()
	f.in(w.Dir, script)
	f.finish(w, wire.DeliveryPushed, "")
	if len(f.problems) > 0 {
		f.Fatalf("%s: %q", script, f.problems)
	}
	return w
}

// doubt is like run, for a script whose work cannot be delivered faithfully. The reported problem must contain each phrase.
func (f *fixture) doubt(script string, state wire.Delivery, phrases ...string) *workspace.Workspace {
	f.Helper()
	w := f.open()
	f.in(w.Dir, script)
	f.finish(w, state, "")
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(f.problems, "\n"), phrase) {
			f.Errorf("no problem says %q: %q", phrase, f.problems)
		}
	}
	return w
}

func (f *fixture) commit(w *workspace.Workspace) []string {
	f.Helper()
	work := f.work
	work.Finished, work.In = true, f.spec.Confinement
	problems, err := w.Commit(f.Context(), work)
	f.check(err)
	return problems
}

// addToBranch commits to the issue's branch as a person, and switches back.
func (f *fixture) addToBranch(script string) {
	f.Helper()
	f.in(f.repo, "git switch -q belay/ACME-1; "+script+"; git add .; git commit -qm person; git switch -q main")
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}
