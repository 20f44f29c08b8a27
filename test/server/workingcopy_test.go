package server_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

const inAgentDir = `set -e; cd "$BELAY_AGENT_DIR"; `

func TestAnAgentsEditOfItsEntryBecomesARevision(t *testing.T) {
	eachWorkingCopy(t, func(_ *testing.T, c fixture) {
		c.turn(inAgentDir + "printf First >>AGENTS.md")
		c.Get(c.instructionsPath()).OK().Has(M{"revisionNumber": 1, "files": M{"AGENTS.md": "First"}})

		c.instruct(M{"AGENTS.md": "Tie in.", "rope.md": "60 m"})
		_, p := c.ada.Start("Climb", nil)
		p.Must(inAgentDir + `printf ' Use %s.' "$BELAY_RUN_TOKEN" >>AGENTS.md`)
		c.mentions(c.finish(p), "now revision 3")
		saved := c.Get(c.instructionsPath()).OK().Has(M{"runId": p.RunID}).Lacks("conflicts").At("files").String()
		c.mentions(saved, "Tie in. Use ", `"rope.md":"60 m"`)
		wantAbsent(c.t, "the revision", saved, p.API.Token)

		c.wantTurn(inAgentDir+`cmp AGENTS.md "$BELAY_INSTRUCTIONS"; head -c 11 AGENTS.md`, "Tie in. Use")
		c.Get(c.instructionsPath()).OK().Has(M{"revisionNumber": 3})
	}, "entry", "files")
}

func TestAnEditThatCrossesAPersonsIsAConflictUntilItIsRestored(t *testing.T) {
	eachWorkingCopy(t, func(_ *testing.T, c fixture) {
		c.instruct(M{"AGENTS.md": "Base", "rope.md": "50 m"})
		_, p := c.ada.Start("Climb", nil)
		p.Must(inAgentDir + "printf Agent >AGENTS.md")
		c.instruct(M{"AGENTS.md": "Person", "rope.md": "60 m"})
		c.mentions(c.finish(p), "kept as revision 3")
		c.Get(c.instructionsPath()).OK().
			Has(M{"revisionNumber": 2, "conflicts.0.revisionNumber": 3, "conflicts.0.status": "conflict", "conflicts.0.runId": p.RunID})
		c.wantTurn(inAgentDir+"cat AGENTS.md", "Person")

		c.Post(c.instructionsPath()+"/revisions/3/restore", nil).OK()
		c.Get(c.instructionsPath()).OK().Has(M{"revisionNumber": 4, "files": M{"AGENTS.md": "Agent", "rope.md": "60 m"}}).Lacks("conflicts")
		c.wantTurn(inAgentDir+"cat AGENTS.md", "Agent")
	}, "entry", "files")
}

func TestAnEditOfAHostFoldersEntryIsAConflictAndLeavesTheFolder(t *testing.T) {
	eachWorkingCopy(t, func(t *testing.T, c fixture) {
		dir := t.TempDir()
		servertest.WriteFile(t, filepath.Join(dir, "AGENTS.md"), "Host")
		c.Put(c.instructionsPath(), M{"source": dir}).OK()
		c.turn(inAgentDir + "printf Agent >AGENTS.md")
		c.wantTurn(inAgentDir+"cat AGENTS.md", "Host")
		c.Get(c.instructionsPath()).OK().Has(M{"revisionNumber": 1, "conflicts.0.revisionNumber": 2})
	}, "entry")
}

func TestAnEntryThatIsNoLongerTextIsNotSavedAndHarmsNoLaterRun(t *testing.T) {
	eachWorkingCopy(t, func(_ *testing.T, c fixture) {
		c.instruct(M{"AGENTS.md": "Tie in."})
		for script, why := range map[string]string{
			"rm AGENTS.md": "was deleted",
			"rm AGENTS.md; ln -s $PWD/other AGENTS.md":          "not a regular file",
			"rm AGENTS.md; mkdir AGENTS.md; touch AGENTS.md/in": "not a regular file",
			`printf '\377' >AGENTS.md`:                          "not UTF-8",
			"head -c 1048577 /dev/zero >AGENTS.md":              "1 MiB",
		} {
			_, told := c.turn(inAgentDir + script)
			c.mentions(told, "was not saved", why)
		}
		c.wantTurn(inAgentDir+"cat AGENTS.md", "Tie in.")
	}, "entry", "files")
}

func TestACancelledRunsEditIsKept(t *testing.T) {
	eachWorkingCopy(t, func(_ *testing.T, c fixture) {
		issue, p := c.ada.Start("Climb", nil)
		p.Must(inAgentDir + "printf Learned >AGENTS.md")
		c.Post("/api/runs/"+p.RunID+"/cancel", nil).OK()
		c.settles(issue, "todo", "cancelled")
		c.Get(c.instructionsPath()).OK().Has(M{"files": M{"AGENTS.md": "Learned"}})
	}, "entry")
}

func TestNotesLastAcrossIssuesAndAreNotPinned(t *testing.T) {
	eachWorkingCopy(t, func(_ *testing.T, c fixture) {
		c.instruct(M{"AGENTS.md": "Tie in.", "rope.md": "50 m\n"})
		before := c.admitted(nil).Has(M{"instructions.workingCopy": "files", "instructions.bundle.fileCount": 1})
		c.wantTurn(inAgentDir+`cat rope.md; mkdir bin; echo 'echo knot' >bin/tie; chmod +x bin/tie`, "50 m")
		c.instruct(M{"AGENTS.md": "Tie in.", "rope.md": "60 m\n"})
		c.wantTurn(inAgentDir+"cat rope.md; bin/tie", "60 m\nknot")
		c.admitted(nil).Is(before.Value)

		_, bea := c.acme.PuppetAgent("Bea", M{"workingCopy": "files"}).Start("Follow", nil)
		bea.Must(inAgentDir + `test "$(ls -A)" = AGENTS.md`)
	}, "files")
}

func TestTheNotesOfRunsAtOneTimeAreMerged(t *testing.T) {
	eachWorkingCopy(t, func(_ *testing.T, c fixture) {
		_, first := c.ada.Start("First", nil)
		_, second := c.ada.Start("Second", nil)
		first.Must(inAgentDir + "echo 1 >one; echo first >both")
		second.Must(inAgentDir + "test ! -e one; echo 2 >two; echo second >both")
		c.finish(first)
		c.mentions(c.finish(second), "both.conflict-")
		c.wantTurn(inAgentDir+"cat one two both both.conflict-*", "1\n2\nsecond\nfirst")
	}, "files")
}

func TestNotesRefuseLinksAndGrowthPastTheirLimit(t *testing.T) {
	eachWorkingCopy(t, func(_ *testing.T, c fixture) {
		_, told := c.turn(inAgentDir + "echo kept >note; ln -s note link; mkfifo pipe")
		c.mentions(told, `"link" "pipe"`)
		_, told = c.turn(inAgentDir + "echo dropped >note; dd if=/dev/null of=large bs=1048576 seek=256")
		c.mentions(told, "256 MiB")
		c.wantTurn(inAgentDir+"ls -A; cat note", "AGENTS.md\nnote\nkept")
	}, "files")
}

func TestARunThatFailsBeforeItsAgentStartsLeavesNoCopyOfTheNotes(t *testing.T) {
	eachWorkingCopy(t, func(t *testing.T, c fixture) {
		project := c.acme.Project("Site", M{"repository": servertest.NewRepository(t).Dir, "setup": "exit 1"})
		c.settles(c.ada.Assign("Climb", M{"projectId": project.ID()}), "blocked", "failed", "failed")
		if left, err := os.ReadDir(filepath.Join(string(c.Config.Home), "agents", c.ada.ID, "copies")); err != nil || len(left) > 0 {
			t.Errorf("%v is left (%v)", left, err)
		}
	}, "files")
}
