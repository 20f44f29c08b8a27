package workspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

func TestConcurrentIssuesGiveCleanBranchesAndLeaveTheUsersCheckoutAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const snapshot = `cat a.txt staged .git/HEAD .git/config; cksum .git/index; ls -A . .git/hooks; git for-each-ref | grep -v belay/`
	f.in(f.repo, "echo dirty >a.txt; echo staged >staged; git add staged")
	before := f.in(f.repo, snapshot)

	var runs sync.WaitGroup
	for i := range 4 {
		runs.Go(func() {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				own := *f
				own.T, own.spec.Issue.ID, own.spec.Issue.Identifier = t, fmt.Sprint("issue-", i), fmt.Sprint("ACME-", i)
				own.run(fmt.Sprintf("echo work >new-%d; echo junk >ignored", i))
				own.wantFiles(fmt.Sprint("belay/ACME-", i), fmt.Sprint(".gitignore a.txt b.txt new-", i))
			})
		})
	}
	runs.Wait()
	f.want(snapshot, before)
	f.want("git show belay/ACME-1:a.txt; git fsck --no-dangling", "one")
	f.want("git log --format='%an|%B' main..belay/ACME-1",
		"Pat|ACME-1: Do the thing\n\nCo-authored-by: Ada <agent@belay.invalid>\nBelay-Run: run-1\nBelay-Context: digest-1")
}

func TestBranchStartsFromItsBase(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, scheme := range []string{"", "file://"} {
		f := newFixture(t)
		f.in(f.repo, "git branch old v1; git switch -q --detach; git commit -q --allow-empty -m loose")
		loose := f.in(f.repo, "git rev-parse HEAD")
		f.in(f.repo, "git switch -q main")
		for i, base := range []string{"", "old", "v1", loose, f.in(f.repo, "git rev-parse --short v1^{}")} {
			f.spec.Project.Repository = scheme + f.repo
			f.spec.Issue = wire.Issue{ID: fmt.Sprint("issue-", i), Identifier: fmt.Sprint("ACME-", i), BaseRef: base}
			w := f.run("git rev-parse origin/main v1; touch new")
			if base == "" {
				base = "HEAD"
			}
			f.want("git rev-parse "+base+"^{commit} "+w.Branch+"^", w.BranchBase+"\n"+w.BaseCommit)
		}
	}
}

func TestEveryKindOfRepositoryWorks(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, script := range map[string]string{
		"linked worktree":        `git -C "my repo" worktree add -q -b side ../source v1`,
		"shallow clone":          `git clone -q --depth 1 "file://$PWD/my repo" source`,
		"shallow, detached only": `git clone -q --depth 1 "file://$PWD/my repo" source; cd source; git switch -q --detach; git branch -q -D main`,
		"bare":                   `git clone -q --bare "my repo" source`,
		"partial clone": `git -C "my repo" config uploadpack.allowFilter true; ` +
			`git clone -q --filter=blob:none "file://$PWD/my repo" source`,
		"sha256": `git init -q --object-format=sha256 source; git -C source commit -q --allow-empty -m one`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.in(f.root, script)
			f.repo = filepath.Join(f.root, "source")
			f.spec.Project.Repository = f.repo
			f.spec.Issue.BaseRef = "HEAD"
			f.run("git log; echo 1 >new")
			f.run("git fsck; echo 2 >>new")
			f.want("git show belay/ACME-1:new", "1\n2")
			f.want("git rev-parse belay/ACME-1~2", f.in(f.repo, "git rev-parse HEAD"))
		})
	}
}

func TestTakenBranchNameGetsASuffix(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.in(f.repo, "git branch belay/ACME-1 v1; git branch belay/ACME-1-2/below")
	for _, test := range [][2]string{{"first", "belay/ACME-1-3"}, {"second", "belay/ACME-1-4"}, {"first", "belay/ACME-1-3"}} {
		// No run reports its branch, and none pushes it.
		f.spec.Issue = wire.Issue{ID: test[0], Identifier: "ACME-1"}
		w := f.open()
		w.Close()
		if w.Branch != test[1] {
			t.Errorf("%s issue: got %s, want %s", test[0], w.Branch, test[1])
		}
	}
}

func TestBranchNamedBelayDoesNotBlockIssues(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.in(f.repo, "git branch belay")
	f.run("touch new")
	f.wantFiles("belay-ACME-1", ".gitignore a.txt b.txt new")
}

func TestUnusableRepositoryIsOneClearLine(t *testing.T) {
	for want, change := range map[string]func(*fixture){
		"is not a git repository; run `git init`": func(f *fixture) { f.spec.Project.Repository = f.spec.TempDir },
		"but a folder of one":                     func(f *fixture) { f.spec.Project.Repository += "/" + f.in(f.repo, "mkdir sub; echo sub") },
		"cannot be found":                         func(f *fixture) { f.spec.Project.Repository += "-gone" },
		"has no commit":                           func(f *fixture) { f.in(f.repo, "rm -rf .git; git init -q") },
		`no branch, tag or commit "nope"`:         func(f *fixture) { f.spec.Issue.BaseRef = "nope" },
		`no branch, tag or commit "--all"`:        func(f *fixture) { f.spec.Issue.BaseRef = "--all" },
		`no branch, tag or commit "1111`: func(f *fixture) {
			f.spec.Project.Repository, f.spec.Issue.BaseRef = "file://"+f.repo, strings.Repeat("1", 40)
		},
		"git credentials":      func(f *fixture) { f.spec.Project.Repository = "file://pat:password@" + f.root + "/gone" },
		"install git":          func(f *fixture) { f.Setenv("PATH", f.root) },
		"cannot name a folder": func(f *fixture) { f.spec.Issue.ID = "../up" },
	} {
		t.Run("", func(t *testing.T) {
			f := newFixture(t)
			change(f)
			_, err := workspace.Open(t.Context(), f.spec)
			if err == nil || !strings.Contains(err.Error(), want) ||
				strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "password") {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestIssueWithoutARepositoryKeepsAPlainFolder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.spec.Project.Repository = ""
	w := f.open()
	f.in(w.Dir, "echo kept >note")
	f.finish(w, "", "")
	if got := f.in(f.open().Dir, "ls -A"); got != "note" {
		t.Errorf("got %q", got)
	}
}

func TestGuidanceIsTheCommittedAgentsFileOrElseClaudes(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		"echo agents >AGENTS.md; echo claude >CLAUDE.md": "agents",
		"echo claude >CLAUDE.md":                         "claude",
		"ln -s a.txt AGENTS.md":                          "one",
		"ln -s ../outside AGENTS.md; echo x >../outside": "",
	} {
		f := newFixture(t)
		f.in(f.repo, script+"; git add .; git commit -qm guide; echo uncommitted >CLAUDE.md")
		if got := f.open().Guidance; got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestNextRunWaitsForTheProcessesOfTheLast(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	w := f.open()
	spec := proc.Spec{Argv: []string{"/bin/sleep", "1000"}, Locks: []*os.File{w.Lock()}, Grace: time.Millisecond}
	survivor, err := proc.Start(t.Context(), spec)
	f.check(err)
	w.Close()
	waited := false
	f.spec.Notify = func(string) { waited = true; survivor.Stop() }
	f.open()
	if !waited {
		t.Error("the workspace opened while a process held it")
	}
	survivor.Stop()
	_ = survivor.Wait()
}

func TestARestartedRunnerClearsACheckoutThatWasCutShort(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	w := f.open()
	w.Close()
	f.check(os.Mkdir(w.Dir+".new", 0o755))
	f.check(workspace.Reclaim(t.Context(), f.spec.Home, f.spec.Issue.ID))
	if _, err := os.Stat(w.Dir + ".new"); err == nil || f.in(w.Dir, "cat a.txt") != "one" {
		t.Error("the half checkout is still there, or the whole one is not")
	}
}
