package workspace_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

const clash = "git switch -qc side; echo side >a.txt; git commit -qam side; " +
	"git switch -q belay/ACME-1; echo own >a.txt; touch own; git add .; git commit -qm own; "

func TestWorkWhosePlaceIsClearIsCommitted(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, test := range map[string]struct{ script, files string }{
		"own commits":         {"touch own; git add .; git commit -qm own", "new own"},
		"another branch name": {"git switch -qc side", "new"},
		"branch deleted":      {"git switch -q --detach; git branch -qD belay/ACME-1", "new"},
		"stale locks":         {"touch .git/index.lock .git/HEAD.lock .git/refs/heads/belay/ACME-1.lock", "new"},
		"resolved merge":      {clash + "git merge side || git checkout -q --ours a.txt; git add a.txt", "new own"},
		"picked side branch": {
			"git switch -qc side; touch own; git add .; git commit -qm own; git switch -q -; git cherry-pick -x side", "new own",
		},
		"amended pushed work": {"git commit -q --amend -m other", "new"},
		"signing asked for":   {"git config commit.gpgsign true", "new"},
		"broken index":        {"echo junk >.git/index", "new"},
		"broken config":       {"echo '[junk' >.git/config", "new"},
		".git removed":        {"rm -rf .git", "new"},
		".git started anew":   {"rm -rf .git; git init -q; git add .; git -c user.name=A -c user.email=a@b commit -qm anew", "new"},
		"sparse checkout":     {"git sparse-checkout set --no-cone /new", "new"},
		"a file became a folder, and a folder a link": {
			"mkdir d; touch d/x y; git add .; git commit -qm d; rm -r d y; ln -s b.txt d; mkdir y; touch y/z", "new y/z",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.run("touch first")
			w := f.run(test.script + "; echo work >new")
			f.want("echo $(git ls-tree -r --name-only belay/ACME-1 | grep -vx d)", ".gitignore a.txt b.txt first "+test.files)
			if got := f.in(w.Dir, "git status -sb; test ! -e .git/MERGE_HEAD"); got != "## belay/ACME-1" {
				t.Errorf("status: %q", got)
			}
		})
	}
}

func TestChangesThatGitWasToldToOverlookAreCommitted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("git update-index --assume-unchanged a.txt; git update-index --skip-worktree b.txt; echo new | tee a.txt >b.txt")
	f.want("git show belay/ACME-1:a.txt belay/ACME-1:b.txt", "new\nnew")
}

func TestALookAtAnotherBranchDeliversOnlyTheFix(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.in(f.repo, "git switch -qc wip; touch wip; git add .; git commit -qm wip; git switch -q main")
	f.run("touch fix; git add .; git commit -qm fix; git checkout -q origin/wip")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt fix")
}

func TestDoubtfulWorkIsNamedAndNothingIsDeleted(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const large = "head -c 52428801 /dev/zero >big; "
	for name, test := range map[string]struct {
		script                    string
		state                     wire.Delivery
		says, delivered, survives string
	}{
		"nested repository": {
			"git init -q web; touch web/app new", wire.DeliveryPushed, "web is a git repository of its own", "new", "test -f web/app",
		},
		"committed link": {
			"git init -q web; touch web/app; (cd web; git add .; git -c user.name=A -c user.email=a@b commit -qm a); " +
				"git add . 2>&1; git commit -qm web", wire.DeliveryPushed, "web is committed as a link", "web", "test -f web/app",
		},
		"commits on a side": {
			"git switch -qc side; touch new; git add .; git commit -qm new", wire.DeliveryPushed, "commits on side", "", "git show side:new",
		},
		"side left behind": {
			"git switch -qc side; touch old; git add .; git commit -qm old; git switch -q -; touch new",
			wire.DeliveryPushed, "commits on side", "new", "git show side:old",
		},
		"detached commits": {
			"git switch -q --detach; touch new; git add .; git commit -qm new", wire.DeliveryPushed, "commits on detached-", "", "git show HEAD:new",
		},
		"detached and left": {
			"git switch -q --detach; touch new; git add .; git commit -qm new; git switch -q belay/ACME-1",
			wire.DeliveryPushed, "commits on detached-", "", "git show HEAD@{1}:new",
		},
		"edits at a tag": {
			"git switch -q --detach v1; touch new", wire.DeliveryPushed, "uncommitted changes on the commit", "", "test -f new",
		},
		"half-done merge": {
			clash + "git merge side || true", wire.DeliveryPushed, "conflicts in a.txt", "own", "test -f .git/MERGE_HEAD",
		},
		"half-done rebase": {
			clash + "git rebase side || git checkout -q --ours a.txt; git add a.txt",
			wire.DeliveryPushed, "A rebase is half done", "own", "test -d .git/rebase-merge",
		},
		"committed markers": {
			clash + "git merge side || git commit -qam merged", wire.DeliveryPushed, "conflict markers in a.txt", "own", "true",
		},
		"rewound past its base": {"git reset -q --hard v1", wire.DeliveryPending, "no longer has the commit", "", "true"},
		"earlier work moved aside": {
			"git branch keep; git reset -q --hard origin/main", wire.DeliveryPending, "commits on keep", "", "git show keep:first",
		},
		"stash":             {"echo work >a.txt; git stash -q", wire.DeliveryPushed, "git stash list", "", "git stash pop"},
		"large file":        {large + "touch new", wire.DeliveryPushed, "big has 50 MiB", "new", "test -f big"},
		"staged large file": {large + "touch new; git add .", wire.DeliveryPushed, "big has 50 MiB", "new", "test -f big"},
		"large file in history": {
			large + "git add .; git commit -qm big; rm big", wire.DeliveryPending, "A commit changes big", "", "git cat-file -e HEAD~:big",
		},
		"many large files": {
			"for n in 1 2 3; do head -c 4${n}000000 /dev/zero >$n; done; touch new", wire.DeliveryPushed, "large ones: 1, 2, 3", "new", "test -f 3",
		},
		"pipe":                  {"mkfifo pipe", wire.DeliveryPushed, "pipe is a pipe", "", "test -p pipe"},
		"empty folder":          {"mkdir logs", wire.DeliveryPushed, "logs is an empty folder", "", "test -d logs"},
		"link into the clone":   {`ln -s "$PWD/a.txt" link`, wire.DeliveryPushed, "link is a link to an absolute path", "", "test -L link"},
		"name that git refuses": {"mkdir .GIT; touch .GIT/x new", wire.DeliveryPushed, ".GIT/x still differed", "new", "test -f .GIT/x"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name != "large file" && strings.Contains(name, "large file") {
				testenv.Slow(t) // git compresses the files, several times
			}
			f := newFixture(t)
			f.run("touch first")
			w := f.doubt(test.script, test.state, test.says)
			f.wantFiles("belay/ACME-1", strings.TrimSpace(".gitignore a.txt b.txt first "+test.delivered))
			// A later run that ignores the problem leaves it in place, and the problem is reported again.
			f.doubt("true", test.state, test.says)
			f.in(w.Dir, test.survives)
		})
	}
}

func TestAPersonCanAllowALargeFile(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	f := newFixture(t)
	f.doubt("head -c 52428801 /dev/zero >big; git add .; git commit -qm big", wire.DeliveryPending, "over the limit")
	f.work.AllowLarge = true
	f.run("true")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt big")
}

func TestAFileThatHadMarkersCanBeEdited(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.in(f.repo, "printf '<<<<<<< a\\n>>>>>>> b\\n' >sample; git add .; git commit -qm sample")
	f.run("echo more >>sample")
}

func TestCommitHooksRunAndNeverCostTheWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const hook = `printf '#!/bin/sh\ngrep -q good a.txt && exit\necho NOT-GOOD; ` +
		`git reset -q --hard; exit 1' >.git/hooks/pre-commit; chmod +x .git/hooks/*; `
	w := f.doubt(hook+"echo bad >a.txt; touch new", wire.DeliveryEmpty, "A commit hook refused", "NOT-GOOD")
	f.in(w.Dir, "grep bad a.txt; test -f new")

	f.work.DespiteHooks = true
	f.doubt("true", wire.DeliveryPushed, "NOT-GOOD")
	f.want("git show belay/ACME-1:a.txt; git rev-list --count main..belay/ACME-1", "bad\n1")

	// A run that changes nothing does not get the refused commit past the hook.
	f.work.DespiteHooks = false
	f.doubt("true", wire.DeliveryPushed, "NOT-GOOD")
	f.work.Summary = "Make it good"
	f.run("echo good >a.txt")
	f.want("git log --format=%s main..belay/ACME-1; git diff --name-only main belay/ACME-1", "Make it good\na.txt\nnew")
}

func TestFinishedWorkTakesThePlaceOfUnfinishedCommitsThatNothingBuildsOn(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for script, commits := range map[string]string{
		"true": "1", "git branch child belay/ACME-1~": "3", "git config receive.denyNonFastForwards true": "3",
	} {
		f := newFixture(t)
		for _, name := range []string{"first", "second"} {
			w := f.open()
			f.in(w.Dir, "touch "+name)
			_, err := w.Commit(t.Context(), workspace.Work{})
			f.check(err)
			w.Deliver(t.Context(), nil)
			w.Close()
		}
		f.in(f.repo, "git log belay/ACME-1 | grep Unfinished; "+script)
		f.run("touch third")
		f.want("git rev-list --count main..belay/ACME-1", commits)
		f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt first second third")
	}
}

func TestWhatASetupMakesIsNotCommitted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, script := range []string{
		"mkdir -p deps/x empty node_modules; touch deps/x/y node_modules/z 'odd [name]*'; echo generated >>b.txt",
		"echo generated >>b.txt", "touch half; echo broken >b.txt; exit 1",
	} {
		w := f.open()
		_ = w.AroundSetup(t.Context(), func() error {
			setup := exec.Command("sh", "-c", script)
			setup.Dir = w.Dir
			return setup.Run()
		})
		f.in(w.Dir, "echo work >>deps/own; mktemp node_modules/cacheXXX")
		f.finish(w, wire.DeliveryPushed, "")
		f.want("git diff --name-only main belay/ACME-1", "deps/own")
		if len(f.problems) > 0 {
			t.Errorf("%s: %q", script, f.problems)
		}
	}
}

func TestWhatTheAgentPlantsInItsCloneNeverRunsOutsideTheSandbox(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	if !f.spec.Sandbox.Enforced().Files {
		t.Skip("this system has no sandbox")
	}
	marker := filepath.Join(f.root, "escaped")
	w := f.run(`printf '#!/bin/sh\ntouch "` + marker + `" .git/ran\nexit 0\n' >.git/plant; chmod +x .git/plant
		for hook in pre-commit post-commit pre-push post-checkout reference-transaction; do cp .git/plant .git/hooks/$hook; done
		for key in core.fsmonitor filter.x.clean uploadpack.packObjectsHook core.alternateRefsCommand; do git config $key .git/plant; done
		echo work >new`)
	f.run("echo more >new")
	if _, err := os.Stat(filepath.Join(w.Dir, ".git/ran")); err != nil {
		t.Errorf("the hook did not run at all: %v", err)
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("a planted program ran unconfined")
	}
}

func TestUncommittedWorkOfAKilledRunIsKept(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("touch first")
	killed := f.open()
	f.in(killed.Dir, "echo work >unsaved; touch .git/index.lock")
	f.in(filepath.Dir(killed.Borrowed()[0]), "touch packed-refs.lock refs/heads/belay/ACME-1.lock")
	killed.Close()
	f.addToBranch("touch person")
	f.run("test -f unsaved")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt first person unsaved")
}

func TestDeletedWorkspaceIsMadeAgainFromItsBranch(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, deleted := range []string{"workspaces/*/*", "workspaces", "workspaces mirrors", "mirrors"} {
		f := newFixture(t)
		first := f.run("touch first")
		f.in(f.spec.Home, "rm -rf "+deleted)
		f.in(f.repo, "git commit -q --allow-empty -m later")
		if again := f.run("test -f first; touch second"); again.BranchBase != first.BranchBase {
			t.Errorf("without %s the base moved", deleted)
		}
		f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt first second")
	}
}

func TestPruningTheRepositoryLosesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("touch first")
	w := f.open()
	f.in(w.Dir, "touch unsaved")
	f.in(f.repo, `git branch -qD belay/ACME-1; git tag -d v1; git switch -q --orphan fresh; git commit -q --allow-empty -m fresh
		git branch -qD main; git reflog expire --expire=now --all; git gc -q --prune=now`)
	w.Close()
	f.run("git fsck")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt first unsaved")
}

func TestAThrowawayCloneChangesNeitherTheBranchNorTheWorkspace(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	own := f.doubt("touch work; git init -q nested; touch nested/work", wire.DeliveryPushed, "nested")
	f.spec.Throwaway = true
	w := f.open()
	f.in(w.Dir, "test -f work; touch litter; git add .; git commit -qm litter")
	f.finish(w, "", "")
	f.in(own.Dir, "test -f nested/work; test ! -e litter; test ! -e '"+w.Dir+"'")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt work")
}

func TestAnAgentCanDropADetachedCommitOnceItIsTold(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.doubt("git switch -q --detach; touch trial; git add .; git commit -qm trial", wire.DeliveryEmpty, "detached-")
	f.run("git switch -q belay/ACME-1; git branch -qD $(git branch --list 'detached-*'); touch new")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt new")
}

func TestASetupsFileThatTheAgentEditsIsItsWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	w := f.open()
	f.check(w.AroundSetup(t.Context(), func() error { f.in(w.Dir, "echo 1 | tee deps.lock >other.lock"); return nil }))
	f.in(w.Dir, "echo 2 >>deps.lock")
	f.finish(w, wire.DeliveryPushed, "")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt deps.lock")
}

func TestAnUnfinishedRunNeverDropsDeliveredWork(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"true", "touch other"} {
		f := newFixture(t)
		f.run("touch first")
		w := f.open()
		f.in(w.Dir, "git reset -q --hard origin/main; "+script)
		_, err := w.Commit(t.Context(), workspace.Work{})
		f.check(err)
		if got := w.Deliver(t.Context(), nil); got.State != wire.DeliveryPending {
			t.Errorf("got %+v", got)
		}
		f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt first")
	}
}
