//go:build integration

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/testenv"
)

// script gives a task to a shell script.
func (u *user) script(script string, flags ...string) outcome {
	u.t.Helper()
	return u.belay(append(append([]string{"do", "work"}, flags...), "--", "sh", "-c", script)...)
}

func TestNoMergeReplacesAFileThatGitDoesNotTrack(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.write(u.path("home/.config/git/ignore"), ".env\n*.local\n")
	u.commit("folder/tracked", "")
	u.write(".env", "mine")
	u.script("echo agent >.env; echo work >new").want(0)
	u.commit("moved", "")
	u.belay("issue", "merge", "TASK-1").want(0)
	equal(t, "the tracked files", u.git("ls-files"), "README.md\nfolder/tracked\nmoved\nnew")

	u.write("folder/notes.local", "mine")
	u.write("place.local", "mine")
	for script, named := range map[string]string{
		"echo agent >.env; git add -f .env":                    ".env",
		"rm -r folder; echo file >folder":                      "folder/notes.local",
		"mkdir place.local; : >place.local/x; git add -f -A .": "place.local",
	} {
		id := decode[map[string]string](u.script(script, "--json").want(0))["issue"]
		u.belay("issue", "merge", id).wantOneLine(1, "would replace "+named+" in")
		u.belay("issue", "merge", id, "--squash").wantOneLine(1, "would replace "+named+" in")
	}
	equal(t, "the user's files", u.read(".env")+u.read("folder/notes.local")+u.read("place.local"), "mineminemine")
}

func TestEachTaskKeepsItsOwnCheckAndSetup(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	gate := u.write(u.path("gate"), "")
	first := u.start("do", "first", "--check", "false", "--", "sh", "-c",
		`echo started; until [ -s "$0" ]; do sleep 0.05; done; echo 1 >one`, gate)
	first.await("started")
	u.script("echo 2 >two", "--check", "test -f made", "--setup", ": >made").want(0, "Its check: test -f made")
	u.write(gate, "open")
	first.wait().want(1, "its check keeps failing")
	equal(t, "the project's check", decode[[]issue.Project](u.belay("project", "list", "--json"))[0].Check, "false")
	list := strings.Join(strings.Fields(u.belay("issue", "list").want(0).stdout), " ")
	if !strings.Contains(list, "TASK-2 done passed") || !strings.Contains(list, "TASK-1 blocked failed") {
		t.Errorf("the list: %s", list)
	}
	u.belay("issue", "merge", "TASK-1").wantOneLine(1, "the check of TASK-1 failed", "--no-check")
	u.belay("issue", "merge", "TASK-1", "--no-check").want(0)
}

func TestTheMergedTreeIsCheckedWhenTheTargetHasMoved(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.commit("test.sh", "exit 1\n")
	u.script("echo 'if [ -e clash ]; then echo CLASH; exit 1; fi' >test.sh", "--check", "sh test.sh").
		want(0, "the branch changes its script test.sh")
	u.belay("issue", "diff", "TASK-1").want(0, "Check passed, and the branch changes its script test.sh")
	u.commit("clash", "")
	before := u.checkoutState()
	u.belay("issue", "merge", "TASK-1").want(1, "main has moved", "CLASH", "nothing was merged")
	equal(t, "the checkout", u.checkoutState(), before)
	u.git("mv", "clash", "fine")
	u.git("commit", "--quiet", "-m", "Rename")
	u.belay("issue", "merge", "TASK-1", "--head", "0000").wantOneLine(1, "not 0000")
	u.belay("issue", "merge", "TASK-1").want(0, "TASK-1 is merged into main")
	u.belay("issue", "diff", "TASK-1").want(0, "nothing more to bring")
	u.wantFreed(u.repo)
	u.belay("issue", "show", "TASK-1").want(0, "into main as "+u.git("rev-parse", "main")[:12])
}

func TestAMergeGoesToTheIssuesOwnBranchWithTheUsersSettings(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	keygen, key := testenv.Program(t, "ssh-keygen"), u.path("key")
	must(t, exec.Command(keygen, "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	u.git("switch", "--quiet", "--create", "feature")
	u.script("echo 1 >one").want(0)
	u.script("echo 2 >two; git add .; git commit -qm Two; echo 3 >three").want(0)
	u.git("switch", "--quiet", "main")
	for name, value := range map[string]string{
		"commit.gpgSign": "true", "gpg.format": "ssh", "gpg.ssh.program": keygen, "user.signingKey": key, "merge.ff": "false",
	} {
		u.git("config", name, value)
	}
	before := u.checkoutState()
	u.belay("issue", "merge", "TASK-1").want(0, "into feature")
	u.belay("issue", "merge", "TASK-2", "--squash").want(0, "into feature")
	equal(t, "the checkout", u.checkoutState(), before)
	equal(t, "the subjects", u.git("log", "--first-parent", "--format=%s", "main..feature"), "TASK-2: work\nMerge TASK-1: work")
	equal(t, "the signatures",
		strings.Count(u.git("cat-file", "commit", "feature")+u.git("cat-file", "commit", "feature~"), "BEGIN SSH SIGNATURE"), 2)
	equal(t, "the co-authors",
		strings.Count(u.git("log", "-1", "--format=%(trailers:key=Co-authored-by)", "feature"), "agent@belay.invalid"), 1)
}

func TestAMergeWithPlainGitShowsAtOnce(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.script("echo 1 >one").want(0)
	u.git("merge", "--quiet", "belay/TASK-1")
	u.git("branch", "--delete", "belay/TASK-1")
	u.belay("stop").want(0)
	equal(t, "the merge", decode[issue.Issue](u.belay("issue", "show", "TASK-1", "--json")).Merged.Commit, u.git("rev-parse", "main"))
}

func TestACommandDeliversWorkWhoseBranchWasCheckedOut(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.script("echo agent >>README.md", "--check", "true").want(0)
	u.git("switch", "--quiet", "belay/TASK-1")
	u.belay("do", "--issue", "TASK-1", "again").want(3, "is not done", "checked out", "belay issue deliver TASK-1")
	u.belay("issue", "deliver", "TASK-1").wantOneLine(1, "checked out")
	u.git("switch", "--quiet", "main")
	u.belay("issue", "merge", "TASK-1").wantOneLine(1, "nothing was merged")
	u.belay("issue", "deliver", "TASK-1").want(0, "TASK-1 is done; check passed")
	equal(t, "the runs", strings.Count(u.belay("run", "list").stdout, "succeeded"), 2)
	u.belay("issue", "merge", "TASK-1").want(0)
	equal(t, "the file", u.read("README.md"), "hello\nagent\nagent\n")
}

func TestAMovedRepositoryIsFoundAgain(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.script("echo 1 >one", "--check", "test -f one").want(0)
	move := func(name string) {
		must(t, os.Rename(u.repo, u.path(name)))
		u.repo, u.dir = u.path(name), u.path(name)
	}
	move("second")
	u.belay("issue", "diff", "TASK-1").want(0, "has moved", "+1")
	move("third")
	u.script("echo 2 >two").want(1, "has moved", "The project's check: test -f one")
	move("fourth")
	u.commit("later", "")
	u.belay("issue", "merge", "TASK-1").want(0, "is merged")
	equal(t, "the projects", len(decode[[]issue.Project](u.belay("project", "list", "--json"))), 1)
}

func TestWhatAKilledMergeLeftIsClearedAndAnyoneElsesIsNamed(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.script("echo agent >README.md; echo new >new").want(0)
	for _, left := range []string{"index.lock", "MERGE_HEAD"} {
		path := u.write(".git/"+left, u.git("rev-parse", "HEAD"))
		u.belay("issue", "merge", "TASK-1").wantOneLine(1, path)
		must(t, os.Remove(path))
	}
	// The hook kills Belay and git once the files are written, while git holds the branch's lock.
	u.write(".git/hooks/reference-transaction", `#!/bin/sh
		[ "$1" = prepared ] && grep -q refs/heads/main || exit 0
		rm "$0"; read -r _ _ _ belay _ </proc/$PPID/stat; kill -9 $belay $PPID`)
	u.belay("issue", "merge", "TASK-1").want(-1)
	equal(t, "the lock that is left", u.read(".git/refs/heads/main.lock"), u.git("rev-parse", "belay/TASK-1")+"\n")
	u.script("echo other >other").want(0)
	u.belay("issue", "merge", "TASK-1").want(0)
	equal(t, "the status", u.git("status", "--porcelain")+u.read("README.md"), "agent\n")
}

func TestAMergeThatIsUndoneIsWithdrawnAndOneThatIsAmendedIsNot(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.commit(".gitignore", "*.log\n")
	u.script("echo 1 >one; : >run.log").want(0, "so no commit has them: run.log")
	u.belay("issue", "diff", "TASK-1").want(0, "the branch lacks them: run.log")
	u.belay("issue", "merge", "TASK-1", "--squash").want(0)
	u.wantFreed(u.repo)
	u.belay("issue", "deliver", "TASK-1").wantOneLine(1, "nothing to deliver")

	u.write("one", "reworked\n")
	u.git("commit", "--quiet", "--all", "--amend", "--no-edit")
	show := func() issue.Issue { return decode[issue.Issue](u.belay("issue", "show", "TASK-1", "--json")) }
	equal(t, "the merge", show().Merged.Commit, u.git("rev-parse", "main"))

	u.git("reset", "--quiet", "--hard", "HEAD~")
	undone := show()
	equal(t, "the status", undone.Status, "in_review")
	equal(t, "the merge", undone.Merged, nil)
	u.belay("issue", "deliver", "TASK-1").want(0, "Delivered")
	u.git("branch", "release")
	u.belay("issue", "merge", "TASK-1", "--into", "release").want(0)
	equal(t, "the file", u.git("show", "release:one"), "1")
	u.wantFreed(u.repo)
}

func TestWorkThatTheTargetLacksIsNeverTakenForMerged(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.commit(".gitattributes", "README.md merge=ours\n")
	u.git("config", "merge.ours.driver", "exit 0")
	u.script("echo agent >README.md").want(0)
	u.commit("README.md", "person\n")
	u.belay("issue", "merge", "TASK-1").wantOneLine(1, "would change nothing")
	u.belay("issue", "merge", "TASK-1", "--into", "belay/TASK-1").wantOneLine(1, "its own branch")
	u.belay("gc").want(0, "neither merged nor deleted")
	u.belay("issue", "edit", "TASK-1", "--target-branch", "belay/TASK-1").want(0)
	u.belay("gc").want(0, "neither merged nor deleted")
}

func TestAMergeInAnotherCloneBringsLFSFilesAndStandsUntilItIsPushed(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	must(t, os.Symlink(testenv.Program(t, "git-lfs"), filepath.Join(u.bin, "git-lfs")))
	u.git("lfs", "install", "--skip-repo")
	u.commit(".gitattributes", "*.bin filter=lfs\n")
	u.git("clone", "--quiet", ".", u.path("second"))
	u.script("echo content >new.bin").want(0)
	first := u.repo
	u.repo, u.dir = u.path("second"), u.path("second")
	u.git("remote", "remove", "origin")
	u.belay("issue", "merge", "TASK-1").want(0)
	equal(t, "the file", u.read("new.bin"), "content\n")
	u.belay("gc").want(0, "does not have all its work")
	u.belay("issue", "show", "TASK-1").want(0, "into main as")
	u.git("-C", first, "pull", "--quiet", "--ff-only", u.repo, "main")
	u.wantFreed(first)
}

func TestAMergeThatGitCannotFinishChangesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.commit("mine", "saved\n")
	u.script("echo agent >README.md; echo new >a; echo last >z").want(0)
	u.write(".git/info/attributes", "z filter=broken\n")
	u.git("config", "filter.broken.smudge", "exit 1")
	u.git("config", "filter.broken.required", "true")
	u.write("mine", "unsaved\n")
	u.belay("issue", "merge", "TASK-1").wantOneLine(1, "nothing was merged", "filter")
	equal(t, "the status", u.git("status", "--porcelain"), " M mine")
}

// wantFreed does not read what gc says of TASK-1, since a regular sweep may have freed it first.
func (u *user) wantFreed(repository string) {
	u.t.Helper()
	u.belay("gc").want(0)
	equal(u.t, "the branch", u.git("-C", repository, "branch", "--list", "belay/TASK-1"), "")
}
