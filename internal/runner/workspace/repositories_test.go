package workspace_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

func TestTheUsersIgnoreRulesAndLineEndingsHold(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.in(f.repo, `printf 'old\r\n' >crlf.txt; git add .; git commit -qm crlf
		echo .env >../ignore; git config core.excludesFile "$PWD/../ignore"; mkdir -p .git/info; echo node_modules/ >.git/info/exclude
		git config core.autocrlf input; echo 'crlf.txt text' >.git/info/attributes`)
	f.run(`echo mine >.env; mkdir node_modules; touch node_modules/x crlf.txt; printf 'a\r\n' >new.txt`)
	f.want("git diff --name-only main belay/ACME-1; git cat-file -s belay/ACME-1:new.txt", "new.txt\n2")
}

func TestTheGlobalIgnoreFileHoldsInItsUsualPlace(t *testing.T) {
	f := newFixture(t)
	t.Setenv("XDG_CONFIG_HOME", f.root)
	f.in(f.root, "mkdir git; echo .env >git/ignore")
	f.run("touch .env new")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt new")
}

// withSubmodule adds vendor/lib, which has the submodule deep, at the older of its two commits.
func (f *fixture) withSubmodule() {
	f.in(f.root, `for name in deep lib; do git init -q -b main $name; echo 1 >$name/file; git -C $name add .; git -C $name commit -qm one; done
		git -C lib -c protocol.file.allow=always submodule add -q ../deep; git -C lib commit -qm deep
		cd "my repo"; git -c protocol.file.allow=always submodule add -q ../lib vendor/lib; git commit -qm lib
		git -c protocol.file.allow=always submodule update -q --init --recursive
		echo 2 >../lib/file; git -C ../lib commit -qam two`)
}

func TestSubmodulesAreCheckedOutAtTheRecordedCommit(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, script := range map[string]string{
		"from the user's copy": "rm -rf ../lib ../deep",
		"from their URL":       "git submodule --quiet deinit -f --all; rm -rf .git/modules; git config protocol.file.allow always",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.withSubmodule()
			f.in(f.repo, script)
			f.run("grep 1 vendor/lib/file; grep 1 vendor/lib/deep/file; git submodule update --init --recursive; touch new")
			f.want("git diff --name-only main belay/ACME-1", "new")
		})
	}
}

func TestAnEditedSubmoduleIsNamed(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const commit = "git -C vendor/lib -c user.name=A -c user.email=a@b commit -qam edit"
	for script, state := range map[string]wire.Delivery{
		"echo edit >vendor/lib/file":                                       wire.DeliveryEmpty,
		"touch vendor/lib/deep/new":                                        wire.DeliveryEmpty,
		"rm -rf vendor/lib/.git":                                           wire.DeliveryEmpty,
		"echo edit >vendor/lib/file; " + commit:                            wire.DeliveryEmpty,
		"echo edit >vendor/lib/file; " + commit + "; git commit -qam bump": wire.DeliveryPushed,
	} {
		f := newFixture(t)
		f.withSubmodule()
		f.doubt(script, state, "vendor/lib", "submodule")
	}
}

func TestASubmoduleFollowsTheTargetAndIsNotMovedBack(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	f := newFixture(t)
	f.withSubmodule()
	f.run("touch first")
	f.in(f.repo, "git -C vendor/lib -c protocol.file.allow=always pull -q; git commit -qam bump")
	f.run("git merge -q origin/main; touch second")
	f.want("git diff --name-only main belay/ACME-1", "first\nsecond")
	f.run("grep 2 vendor/lib/file")
}

func TestAnAgentsEditsFetchNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.withSubmodule()
	private := f.in(f.root,
		"git init -q private; echo private >private/file; git -C private add .; git -C private commit -qm one; git -C private rev-parse HEAD")
	f.in(f.repo, "git config protocol.file.allow always")
	f.doubt(`git config -f .gitmodules submodule.new.path new; git config -f .gitmodules submodule.new.url ../private
		git config -f .gitmodules submodule.vendor/lib.url ../private; mkdir new
		git update-index --add --cacheinfo 160000,`+private+`,new --cacheinfo 160000,`+
		private+`,vendor/lib; git add .gitmodules; git commit -qm more`,
		wire.DeliveryPushed, "new is committed as a link")
	f.open().Close()
	// A sub-issue's base is its parent's work.
	f.spec.Issue = wire.Issue{ID: "issue-2", Identifier: "ACME-2", Parent: &wire.Related{Identifier: "ACME-1", Branch: "belay/ACME-1"}}
	f.open()
	f.in(f.spec.Home,
		"! grep -rx private workspaces; for m in mirrors/*/modules/*; do if git --git-dir $m cat-file -e "+private+"; then exit 1; fi; done")
}

func (f *fixture) withLFS() {
	testenv.Program(f, "git-lfs")
	f.in(f.repo, "git lfs install --local; git lfs track '*.bin'; echo old-content >old.bin; git add .; git commit -qm lfs")
}

func TestLFSFilesArriveAndNewOnesAreDelivered(t *testing.T) {
	t.Parallel()
	const remote = "git init -q --bare -b main ../remote.git; git remote add origin \"file://$PWD/../remote.git\"; git push -q origin main; "
	for _, kind := range []string{"checkout", "checkout without the objects", "URL"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.withLFS()
			f.in(f.root, "mv 'my repo' repo")
			f.repo = filepath.Join(f.root, "repo")
			f.spec.Project.Repository = f.repo
			bring := "git switch -q belay/ACME-1"
			switch kind {
			case "checkout without the objects":
				f.in(f.repo, remote+"rm -rf .git/lfs/objects")
			case "URL":
				f.in(f.repo, remote)
				f.spec.Project.Repository, bring = "file://"+f.root+"/remote.git", "git fetch -q; "+bring
			}
			f.run("grep old-content old.bin; echo own >own.bin; git add .; git commit -qm own; echo new-content >new.bin")
			f.want(bring+"; git show HEAD:new.bin | head -n 1; cat new.bin own.bin; git status --short",
				"version https://git-lfs.github.com/spec/v1\nnew-content\nown")
		})
	}
}

func TestWhatLFSCouldNotServeIsHeldBack(t *testing.T) {
	t.Parallel()
	for script, says := range map[string]string{
		"git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:a.txt),x; echo raw >raw.bin; " +
			"git update-index --add --cacheinfo 100644,$(git hash-object -w --no-filters raw.bin),raw.bin; " +
			"git commit -qm raw": "raw.bin, which belongs in Git LFS",
		"echo new >new.bin; git add .; git commit -qm new; rm -rf new.bin .git/lfs": "whose object is missing",
	} {
		f := newFixture(t)
		f.withLFS()
		f.doubt(script, wire.DeliveryPending, says)
	}
	f := newFixture(t)
	f.withLFS()
	w := f.open()
	f.in(w.Dir, "echo "+secret+" >key.bin")
	f.finish(w, wire.DeliveryPending, "secret")
}

func TestAPathWithAFilterThatBelayDoesNotRunIsHeldBack(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "git-crypt")
	for script, state := range map[string]wire.Delivery{
		"echo plain >secrets/new":                                  wire.DeliveryPushed,
		"echo plain >secrets/old":                                  wire.DeliveryPushed,
		"echo plain >secrets/new; rm .gitattributes":               wire.DeliveryPushed,
		"echo plain >secrets/new; git add .; git commit -qm plain": wire.DeliveryPending,
	} {
		f := newFixture(t)
		f.in(f.repo, "git-crypt init; echo 'secrets/** filter=git-crypt' >.gitattributes; "+
			"mkdir secrets; echo old >secrets/old; git add .; git commit -qm crypt")
		f.run("touch first")
		f.doubt(script, state, "secrets/", `filter "git-crypt"`)
		f.want("git diff --name-only main belay/ACME-1 -- secrets", "")
	}
}

func TestAPartialCloneWorksFromACommitThatItNeverCheckedOut(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, filter := range []string{"blob:none", "tree:0"} {
		f := newFixture(t)
		f.in(f.root, `cd "my repo"; git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true
			git switch -qc old; mkdir -p a/b; echo deep >a/b/c; git add .; git commit -qm old
			echo gone >a/b/c; git commit -qam gone; git switch -q main
			cd ..; git clone -q --filter=`+filter+` "file://$PWD/my repo" source`)
		f.repo = filepath.Join(f.root, "source")
		f.spec.Project.Repository, f.spec.Issue.BaseRef = f.repo, f.in(f.repo, "git rev-parse origin/old~")
		f.run("grep deep a/b/c; git log --oneline; touch new")
		f.in(f.repo, "echo more >>a.txt; git commit -qam more")
		f.run("git merge -q origin/main; grep more a.txt")
		f.wantFiles("belay/ACME-1", ".gitignore a.txt a/b/c b.txt new")
	}
}

func TestWorkWithNoBaseStartsFromTheDefaultBranchFreshlyFetched(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.in(f.root, `git clone -q "my repo" source; cd source; git switch -qc wip; touch wip; git add .; git commit -qm wip
		cd "../my repo"; touch newer; git add .; git commit -qm newer`)
	f.repo = filepath.Join(f.root, "source")
	f.spec.Project.Repository = f.repo
	before := f.in(f.repo, "git for-each-ref")
	if w := f.run("touch new"); w.TargetBranch != "main" {
		t.Errorf("it is meant for %q", w.TargetBranch)
	}
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt new newer")
	f.want("git for-each-ref | grep -v belay/", before)
}

func TestARebaseReplacesTheBranchUnlessSomeoneElseAddedToIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("touch first")
	f.in(f.repo, "touch moved; git add .; git commit -qm moved")
	f.run("git rebase -q origin/main")
	f.want("git log --format=%s main..belay/ACME-1; git merge-base --is-ancestor main belay/ACME-1", "ACME-1: Do the thing")

	w := f.open()
	f.in(w.Dir, "git commit -q --amend -m reworded")
	f.addToBranch("touch during")
	f.finish(w, wire.DeliveryConflict, "")
	f.run("true")

	f.in(f.repo, "git commit -q --allow-empty -m again")
	w = f.open()
	f.in(w.Dir, "git rebase -q origin/main")
	if delivery := f.finish(w, wire.DeliveryConflict, ""); !strings.Contains(delivery.Problem, "Someone else has added") {
		t.Errorf("got %+v", delivery)
	}
	f.want("git log --format=%cn --grep=person belay/ACME-1", "Pat")
}

func TestAnIssueThatChangesNothingLeavesNoBranch(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, script := range []string{"true", "git commit -q --allow-empty -m nothing", "touch ignored"} {
		f.doubt(script, wire.DeliveryEmpty)
	}
	f.in(f.repo, "touch moved; git add .; git commit -qm moved")
	f.doubt("git merge -q origin/main", wire.DeliveryEmpty)
	f.run("touch new")
	f.doubt("rm new", wire.DeliveryEmpty)
	f.want("git branch --list 'belay/*'", "")
}

func TestAFollowUpAfterAMergeStartsFromTheTargetAsItIsNow(t *testing.T) {
	t.Parallel()
	for _, merge := range []string{
		"git merge -q --squash belay/ACME-1; git commit -qm squashed", "git merge -q belay/ACME-1; git branch -qd belay/ACME-1",
	} {
		f := newFixture(t)
		f.run("echo agent >a.txt")
		f.in(f.repo, merge+"; echo person >a.txt; git commit -qam later")
		w := f.run("grep person a.txt; echo again >a.txt")
		f.want("git rev-parse main belay/ACME-1^", w.BranchBase+"\n"+w.BranchBase)
	}
}

func TestABranchThatIsHeldForASecretStaysHeldForAnAgentWithoutIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.doubt("echo "+secret+" >key", wire.DeliveryPending)
	f.spec.Secrets = nil
	f.doubt("echo more >>key; git commit -qa --amend -m edited", wire.DeliveryPending)
	if got := workspace.HeldSecrets(f.spec.Home, f.spec.Issue.ID); len(got) != 1 || got[0] != secret {
		t.Errorf("the next run would mask %q", got)
	}
}

func TestTroubleInTheUsersRepositoryIsPassedOrTrulyNamed(t *testing.T) {
	for name, script := range map[string]string{
		"signed pushes":                    "printf '[push]\\ngpgSign = true' >../global",
		"a broken ref":                     "echo 1111111111111111111111111111111111111111 >.git/refs/heads/broken; : >.git/refs/tags/empty",
		"a new repository":                 "rm -rf .git; git init -q -b main; git add .; git commit -qm anew; git tag v1",
		"a new repository of another hash": "rm -rf .git; git init -q -b main --object-format=sha256; git add .; git commit -qm anew",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.run("touch first")
			f.in(f.repo, script)
			t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(f.root, "global"))
			f.spec.Issue = wire.Issue{ID: "issue-2", Identifier: "ACME-2"}
			f.run("touch new")
			f.wantFiles("belay/ACME-2", ".gitignore a.txt b.txt new")
		})
	}
}

func TestAMovedRepositoryKeepsTheIssuesWorkspace(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	first := f.run("touch first ignored")
	f.check(os.Rename(f.repo, f.repo+" moved"))
	f.repo += " moved"
	f.spec.Project.Repository = f.repo
	if again := f.run("test -f ignored; touch second"); again.Dir != first.Dir {
		t.Errorf("the workspace is now %s", again.Dir)
	}
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt first second")
}

func TestALockIsClearedIfAKilledPushLeftItAndElseNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run("touch first")
	lock := filepath.Join(f.repo, ".git/refs/heads/belay/ACME-1.lock")
	f.in(f.repo, "touch '"+lock+"'")
	w := f.open()
	f.in(w.Dir, "touch second")
	f.finish(w, wire.DeliveryPending, lock+" is in the way")

	// The hook kills git while it holds the lock, and keeps the marker as a kill of Belay would leave it.
	f.in(f.repo, "rm '"+lock+`'; mkdir -p .git/hooks
		printf '#!/bin/sh\n[ $1 = prepared ] || exit 0\nln belay-push saved\nrm "$0"\nkill -9 $PPID' >.git/hooks/reference-transaction
		chmod +x .git/hooks/reference-transaction`)
	f.finish(f.open(), wire.DeliveryPending, "")
	f.in(f.repo, "mv .git/saved .git/belay-push; test -e '"+lock+"'")
	f.run("true")
	f.want("find .git -name '*.lock' -o -name belay-push", "")
}
