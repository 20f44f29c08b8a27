package workspace_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// describeClone prints all of a clone but its files' times.
const describeClone = `git status --short --ignored; git ls-files --stage -v --eol; git reflog --all --format='%gD %H %gs' | sort
	find . -exec ls -ld {} + | awk '{ print $1, $9, $11 }' | sort
	find . -type f ! -path '*.git/index' ! -path '*.git/logs/*' -exec cksum {} + | sort`

// newSpareFixture has enough files for a few changes to be a small part of them.
func newSpareFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.in(f.repo, `mkdir many old; for i in $(seq 30); do echo $i >many/$i.txt; done; echo x >old/x; ln -s a.txt link
		git add .; git commit -qm many`)
	return f
}

// makeSpare starts an issue, and makes the spare that follows it.
func (f *fixture) makeSpare() *workspace.SparePlan {
	f.Helper()
	w := f.open()
	plan := w.PlanSpare(f.Context())
	w.Close()
	f.check(plan.Make(f.Context(), f.spec.Confinement))
	f.nextIssue()
	return plan
}

func (f *fixture) nextIssue() {
	f.spec.Issue = wire.Issue{ID: f.spec.Issue.ID + "1", Identifier: f.spec.Issue.Identifier + "1"}
}

func (f *fixture) spareFolder() string {
	f.Helper()
	found, _ := filepath.Glob(filepath.Join(f.spec.Home, "spares", "*"))
	if len(found) != 1 {
		f.Fatalf("the spares are %q, want one", found)
	}
	return found[0]
}

// watchSpare returns a function that tells whether a workspace is the present spare.
func (f *fixture) watchSpare() func(*workspace.Workspace) bool {
	f.Helper()
	files, err := os.Open(filepath.Join(f.spareFolder(), "files")) // while it is open, no other folder gets its inode
	f.check(err)
	f.Cleanup(func() { _ = files.Close() })
	spare, err := files.Stat()
	f.check(err)
	return func(w *workspace.Workspace) bool {
		dir, err := os.Stat(w.Dir)
		return err == nil && os.SameFile(spare, dir)
	}
}

// wantLikeNew opens the issue's workspace, and compares it with one that is made with no spare.
func (f *fixture) wantLikeNew(fromSpare bool) {
	f.Helper()
	isSpare := f.watchSpare()
	w := f.open()
	if isSpare(w) != fromSpare {
		f.Errorf("the spare was used: %v, want %v", isSpare(w), fromSpare)
	}
	got, files := f.in(w.Dir, describeClone), w.Files
	w.Close()
	f.check(proc.RemoveTree(w.Dir))
	f.check(proc.RemoveTree(filepath.Join(f.spec.Home, "spares")))
	w = f.open()
	if want := f.in(w.Dir, describeClone); got != want || files != w.Files {
		f.Errorf("the clone of %d files has %q, where a new one of %d has %q", files, linesOnlyIn(got, want), w.Files, linesOnlyIn(want, got))
	}
}

func linesOnlyIn(text, other string) []string {
	others := strings.Split(other, "\n")
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return slices.Contains(others, line) })
}

func TestACloneIsLikeANewOneWhateverHappenedSinceTheSpareWasMade(t *testing.T) {
	t.Parallel()
	const commit = "; git add -A; git commit -qm later"
	for name, c := range map[string]struct {
		inRepository, inSpare string
		used                  bool
	}{
		"files and refs changed": {used: true, inRepository: `echo new >a.txt; chmod +x b.txt; rm -r old link; echo file >old; mkdir link
			echo y >link/y; git tag -d v1; git branch other; echo '*.log' >>.git/info/exclude` + commit},
		"the spare was touched": {used: true, inSpare: `cd files; echo edited >a.txt; chmod +x b.txt; rm many/1.txt; touch stray ignored
			mkdir -p empty; touch .git/hooks/pre-commit .git/refs/stash`},
		"a nested .gitattributes":  {inRepository: "echo '*.txt eol=crlf' >many/.gitattributes" + commit},
		"the user's attributes":    {inRepository: "echo '*.txt eol=crlf' >.git/info/attributes"},
		"the user's line endings":  {inRepository: "git config core.autocrlf true"},
		"most files changed":       {inRepository: "git rm -qr many" + commit},
		"its index is damaged":     {inSpare: "echo damaged >files/.git/index"},
		"its maker was killed":     {inSpare: "rm ready.json files/a.txt"},
		"its record was cut short": {inSpare: `echo '{"Commit":' >ready.json`},
		"the machine restarted":    {inSpare: `sed 's/"Boot":"/&earlier/' ready.json >edited; mv edited ready.json`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newSpareFixture(t)
			f.makeSpare()
			f.in(f.repo, c.inRepository)
			f.in(f.spareFolder(), c.inSpare)
			f.wantLikeNew(c.used)
		})
	}
}

func TestASpareLeavesSubmodulesAndLFSFilesToItsIssue(t *testing.T) {
	t.Parallel()
	for name, add := range map[string]func(*fixture){"submodule": (*fixture).withSubmodule, "lfs": (*fixture).withLFS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newSpareFixture(t)
			add(f)
			f.makeSpare()
			f.equalIn(f.spareFolder(), "find files -name '*.bin' -o -name .git", "files/.git")
			f.wantLikeNew(true)
		})
	}
}

func (f *fixture) equalIn(dir, script, want string) {
	f.Helper()
	if got := f.in(dir, script); got != want {
		f.Errorf("%s: got %q, want %q", script, got, want)
	}
}

func TestASpareHasNothingOfTheIssueThatItFollows(t *testing.T) {
	t.Parallel()
	f := newSpareFixture(t)
	parent := f.run("echo private >work.txt")
	f.nextIssue()
	f.spec.Issue.Parent = &wire.Related{Branch: parent.Branch}
	w := f.open()
	f.in(w.Dir, "test -f work.txt; echo private | tee a.txt ignored .git/hooks/post-checkout; git config private.key private")
	f.check(w.PlanSpare(f.Context()).Make(f.Context(), f.spec.Confinement))
	f.equalIn(f.spareFolder(), "grep -rlE 'private|ACME|work.txt' files/* files/.git/index files/.git/refs files/.git/config || true", "")
	f.nextIssue()
	f.wantLikeNew(true)
}

func TestATrialNeitherTakesASpareNorHasOneMade(t *testing.T) {
	t.Parallel()
	f := newSpareFixture(t)
	f.makeSpare()
	isSpare := f.watchSpare()
	for _, sealed := range []bool{true, false} {
		f.nextIssue()
		if f.spec.Sealed = sealed; !sealed {
			f.spec.Issue.AsOf = 1
		}
		if w := f.open(); isSpare(w) || w.PlanSpare(f.Context()) != nil {
			t.Errorf("a trial used a spare; sealed: %v", sealed)
		}
	}
}

func TestOfIssuesThatStartAtOnceOneWaitsForTheSpare(t *testing.T) {
	t.Parallel()
	f := newSpareFixture(t)
	f.makeSpare()
	isSpare := f.watchSpare()
	maker, err := proc.Lock(f.Context(), f.spareFolder(), nil)
	f.check(err)
	defer maker.Close()

	const issues = 3
	opened := make(chan *workspace.Workspace, issues)
	var opening sync.WaitGroup
	defer opening.Wait()
	waiting := make(chan struct{}, issues)
	for range issues {
		f.nextIssue()
		spec := f.spec
		spec.Notify = func(string) { waiting <- struct{}{} }
		opening.Go(func() {
			w, err := workspace.Open(f.Context(), spec)
			if err != nil {
				t.Error(err)
			}
			opened <- w
		})
	}
	for i := range issues {
		last := i == issues-1
		if last {
			<-waiting
			f.check(maker.Close())
		}
		if w := <-opened; w != nil {
			if isSpare(w) != last {
				t.Errorf("issue %d to open used the spare: %v", i, isSpare(w))
			}
			f.equalIn(w.Dir, "git status --short; cat many/30.txt", "30")
			w.Close()
		}
	}
}

func TestASpareIsMadeAgainAfterAKillOrAStop(t *testing.T) {
	t.Parallel()
	f := newSpareFixture(t)
	plan := f.makeSpare()
	stopped, stop := context.WithCancel(f.Context())
	stop()
	for _, left := range []string{"rm ready.json files/a.txt; touch files/.git/index.lock", "rm -r files"} {
		f.in(f.spareFolder(), left)
		if err := plan.Make(stopped, f.spec.Confinement); err == nil || len(workspace.SpareIssues(f.spec.Home)) > 0 {
			t.Fatalf("after %q, a stopped maker gave %v and a spare that is ready", left, err)
		}
		f.check(plan.Make(f.Context(), f.spec.Confinement))
	}
	f.wantLikeNew(true)
}

func TestSparesAreFreed(t *testing.T) {
	t.Parallel()
	f := newSpareFixture(t)
	plan := f.makeSpare()
	held := func(state wire.HeldState, repository string) map[string]wire.IssueState {
		return map[string]wire.IssueState{"issue-1": {State: state, Project: wire.Project{Repository: repository}}}
	}
	for _, c := range []struct {
		sweep         workspace.SpareSweep
		first, reason string
	}{
		{sweep: workspace.SpareSweep{}},
		{sweep: workspace.SpareSweep{Issues: held(wire.HeldClosed, f.repo)}},
		{sweep: workspace.SpareSweep{All: true, DryRun: true}, reason: "only saves"},
		{sweep: workspace.SpareSweep{All: true}, reason: "only saves"},
		{sweep: workspace.SpareSweep{Issues: held(wire.HeldDeleted, f.repo)}, reason: "deleted"},
		{sweep: workspace.SpareSweep{Issues: held(wire.HeldOpen, "")}, reason: "left the repository"},
		{first: "touch -t 200001010000 ready.json", reason: "a week"},
		{first: "rm ready.json", reason: "cannot be used"},
	} {
		f.check(plan.Make(f.Context(), f.spec.Confinement))
		folder := f.spareFolder()
		f.in(folder, c.first)
		results := workspace.FreeSpares(f.Context(), f.spec.Home, c.sweep)
		_, err := os.Stat(folder)
		if stays := c.reason == "" || c.sweep.DryRun; stays != (err == nil) || (c.reason == "") != (len(results) == 0) {
			t.Fatalf("%+v: got %+v, and the folder gives %v", c, results, err)
		}
		for _, result := range results {
			if !result.Freed || result.Bytes == 0 || !strings.Contains(result.Reason, c.reason) {
				t.Errorf("%+v: got %+v", c, result)
			}
		}
	}
}

func TestOnlyTheNewestSparesStayAndNoneIsFreedWhileItIsMade(t *testing.T) {
	t.Parallel()
	f := newSpareFixture(t)
	f.makeSpare()
	oldest := f.spareFolder()
	spares := filepath.Dir(oldest)
	f.in(spares, fmt.Sprintf("for name in a b c d; do cp -R %q $name; touch -t 209901010000 $name/ready.json; done", oldest))
	maker, err := proc.Lock(f.Context(), oldest, nil)
	f.check(err)
	if results := workspace.FreeSpares(f.Context(), f.spec.Home, workspace.SpareSweep{}); len(results) != 1 || results[0].Freed {
		t.Errorf("got %+v, want the locked spare kept", results)
	}
	f.check(proc.RemoveTree(oldest))
	f.check(maker.Close())
	f.in(spares, "cp -R a e")
	workspace.FreeSpares(f.Context(), f.spec.Home, workspace.SpareSweep{})
	f.equalIn(spares, "echo *", "a b c d")
}
