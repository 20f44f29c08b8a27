package workspace_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/wire"
)

func TestWorkIsCommittedWhateverStateTheAgentLeft(t *testing.T) {
	t.Parallel()
	const clash = "git switch -qc side; echo side >a.txt; git commit -qam side; git switch -q belay/ACME-1; echo own >a.txt; touch own; git add .; git commit -qm own; "
	for name, test := range map[string]struct{ script, files string }{
		"own commits":         {"touch own; git add .; git commit -qm own", "new own"},
		"another branch":      {"git switch -qc side", "new"},
		"both branches":       {clash + "git switch -q side", "new own"},
		"detached at a tag":   {"git switch -q --detach v1", "new"},
		"branch deleted":      {"git switch -q --detach; git branch -qD belay/ACME-1", "new"},
		"stale locks":         {"touch .git/index.lock .git/HEAD.lock .git/refs/heads/belay/ACME-1.lock", "new"},
		"half-done merge":     {clash + "git merge side || true", "new own"},
		"half-done rebase":    {clash + "git rebase side || true", "new own"},
		"amended pushed work": {"git commit -q --amend -m other", "new"},
		"refusing hook":       {`printf '#!/bin/sh\nexit 1' >.git/hooks/reference-transaction; chmod +x .git/hooks/*; git config commit.gpgsign true`, "new"},
		"broken index":        {"echo junk >.git/index", "new"},
		"broken config":       {"echo '[junk' >.git/config", "new"},
		".git removed":        {"rm -rf .git", "new"},
		".git started anew":   {"rm -rf .git; git init -q; git add .; git commit -qm anew", "new"},
		"nested repository":   {"git init -q nested; touch nested/file", "new"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.run("touch first")
			w := f.run(test.script + "; echo work >new")
			f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt first "+test.files)
			if got := f.in(w.Dir, "git status -sb | grep -v nested; test ! -e .git/MERGE_HEAD"); got != "## belay/ACME-1" {
				t.Errorf("status: %q", got)
			}
		})
	}
}

func TestWhatTheAgentPlantsInItsCloneNeverRunsOutsideTheSandbox(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	if !f.spec.Sandbox.Enforced().Files {
		t.Skip("this system has no sandbox")
	}
	marker := filepath.Join(f.root, "escaped")
	w := f.run(`printf '#!/bin/sh\ntouch "` + marker + `" .git/ran\ncat\n' >.git/plant; chmod +x .git/plant
		for hook in pre-commit post-commit pre-push post-checkout reference-transaction; do cp .git/plant .git/hooks/$hook; done
		for key in core.fsmonitor filter.x.clean uploadpack.packObjectsHook core.alternateRefsCommand; do git config $key .git/plant; done
		echo '* filter=x' >.gitattributes; echo work >new`)
	f.run("echo more >new")
	if _, err := os.Stat(filepath.Join(w.Dir, ".git/ran")); err != nil {
		t.Errorf("the filter did not run at all: %v", err)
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

func TestDiscardDropsLitterButNeverWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	w := f.open()
	f.in(w.Dir, "touch work")
	f.check(w.Commit(t.Context()))
	f.in(w.Dir, "touch litter ignored; echo changed >a.txt; git commit -qam litter")
	f.check(w.Discard(t.Context()))
	f.in(w.Dir, "test -f ignored; test ! -e litter; grep one a.txt; git init -q nested; touch nested/work")
	f.check(w.Commit(t.Context()))
	f.check(w.Discard(t.Context()))
	if f.in(w.Dir, "test -f nested/work"); !w.Incomplete() {
		t.Error("the files left out were not reported")
	}
	f.finish(w, wire.DeliveryPushed, "")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt work")
}
