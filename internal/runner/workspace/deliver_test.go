package workspace_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wire"
)

func TestCheckedOutBranchIsLeftAloneAndDeliveredLater(t *testing.T) {
	t.Parallel()
	for _, test := range [][2]string{
		{"git config receive.denyCurrentBranch updateInstead; git switch -q belay/ACME-1", "git switch -q main"},
		{"git worktree add -q ../linked belay/ACME-1", "git worktree remove ../linked"},
	} {
		f := newFixture(t)
		f.run("touch first")
		f.in(f.repo, test[0])
		w := f.open()
		f.in(w.Dir, "touch second")
		delivery := f.finish(w, wire.DeliveryPending, "checked out")
		f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt first")
		_, place, _ := strings.Cut(delivery.Reason, "on that branch in ")
		f.want("git --git-dir '"+place+"' rev-parse belay/ACME-1", delivery.Head)

		f.in(f.repo, "test ! -e second; "+test[1])
		f.in(f.spec.Home, "rm -rf workspaces")
		f.run("true")
		f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt first second")
	}
}

func TestPersonsCommitsAreFetchedBeforeARun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("touch first")
	f.addToBranch("touch person")
	tip := f.in(f.repo, "git rev-parse belay/ACME-1")
	if w := f.run("test -f person; touch second"); w.BaseCommit != tip {
		t.Errorf("the run started from %s, want %s", w.BaseCommit, tip)
	}
	f.want("git rev-parse belay/ACME-1^@", tip)
}

func TestPersonsRewriteOfTheBranchIsAdopted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("touch unwanted")
	f.in(f.repo, "git branch -f belay/ACME-1 main")
	f.run("touch wanted")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt wanted")
}

func TestDivergedBranchIsNeverForcedAndALaterRunMergesIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("touch first")
	w := f.open()
	f.in(w.Dir, "touch second")
	f.addToBranch("touch person")
	f.finish(w, wire.DeliveryConflict, "a follow-up run merges")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt first person")
	f.run("true")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt first person second")
}

func TestBranchThatOnlyAPersonMovedIsNoConflict(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("touch first")
	w := f.open()
	f.addToBranch("touch person")
	f.finish(w, wire.DeliveryPushed, "")
}

func TestConflictWithAPersonsCommitIsPutToTheAgent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("touch first")
	w := f.open()
	f.in(w.Dir, "echo agent >a.txt")
	f.addToBranch("echo person >a.txt")
	f.finish(w, wire.DeliveryConflict, "")

	w = f.open()
	if len(w.Notes) != 1 || !strings.Contains(w.Notes[0], "git merge origin/belay/ACME-1") {
		t.Errorf("notes: %q", w.Notes)
	}
	f.in(w.Dir, "grep -x agent a.txt; git merge origin/belay/ACME-1 || { echo both >a.txt; git add a.txt; }")
	f.finish(w, wire.DeliveryPushed, "")
	f.want("git show belay/ACME-1:a.txt", "both")
}

func TestBranchHoldingASecretWaitsUntilItIsRewritten(t *testing.T) {
	t.Parallel()
	for _, leak := range []string{
		"echo " + secret + " >key",
		"touch " + secret,
		"touch work; git add .; git commit -qm " + secret,
		"echo " + secret + " >key; git add .; git commit -qm key; mv key work; echo >work",
	} {
		f := newFixture(t)
		w := f.open()
		f.in(w.Dir, leak)
		f.finish(w, wire.DeliveryPending, "secret")
		f.want("git branch --list 'belay/*'", "")
		if w = f.open(); len(w.Problems) != 1 {
			t.Errorf("problems: %q", w.Problems)
		}
		f.in(w.Dir, "git reset -q --hard origin/main; echo one >clean")
		f.finish(w, wire.DeliveryPushed, "")
		f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt clean")
	}
}

func TestNothingIsPushedWithoutTheLease(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	w := f.open()
	f.in(w.Dir, "touch work")
	f.commit(w)
	if got := w.Deliver(t.Context(), proc.NewLease(time.Now())); got.State != wire.DeliveryPending || !strings.Contains(got.Reason, "lease") {
		t.Errorf("got %+v", got)
	}
	f.want("git branch --list 'belay/*'", "")
}

func TestRefusedOrFailedPushSaysWhy(t *testing.T) {
	t.Parallel()
	for script, mention := range map[string]string{
		`mkdir -p .git/hooks; printf '#!/bin/sh\nexit 1' >.git/hooks/pre-receive; chmod +x .git/hooks/pre-receive`: "hook declined",
		"rm -rf .git": "no such file or directory",
	} {
		f := newFixture(t)
		w := f.open()
		f.in(w.Dir, "touch work")
		f.in(f.repo, script)
		f.finish(w, wire.DeliveryPending, mention)
	}
}

func TestRunnersOwnGitVariablesDoNotRedirectIt(t *testing.T) {
	f := newFixture(t)
	t.Setenv("GIT_DIR", filepath.Join(f.root, "elsewhere"))
	f.run("touch work")
}
