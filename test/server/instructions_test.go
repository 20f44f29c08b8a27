package server_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAnAgentGetsAllItsInstructionFilesWhateverIsOnDisk(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		c.wantTurn(`basename "$BELAY_INSTRUCTIONS"; cat "$BELAY_INSTRUCTIONS"; echo "$BELAY_AGENT_DIR"`, "AGENTS.md")
		c.Put(c.instructionsPath(), M{"entryPath": "lead/ROLE.md", "files": M{`lead\ROLE.md`: "See ../rope.md: ", "rope.md": "60 m"}}).OK().
			Has(M{"entryPath": "lead/ROLE.md", "files": M{"lead/ROLE.md": "See ../rope.md: ", "rope.md": "60 m"}})
		entry, _ := c.turn(`echo "$BELAY_INSTRUCTIONS"`)
		c.must(os.Chmod(entry, 0o644))
		servertest.WriteFile(t, entry, "A stale version: ")
		c.wantTurn(`cat "$BELAY_INSTRUCTIONS" "$(dirname "$BELAY_INSTRUCTIONS")/../rope.md"`, "See ../rope.md: 60 m")

		for _, draft := range []M{
			{},
			{"files": M{"other.md": ""}},
			{"files": M{"AGENTS.md": "", "../out.md": ""}},
			{"files": M{"AGENTS.md": "", "agents.md": ""}},
			{"files": M{"AGENTS.md": ""}, "source": t.TempDir()},
			{"source": "relative"},
		} {
			c.Put(c.instructionsPath(), draft).Refused(400, "invalid")
		}
	})
}

func TestAnEarlierRevisionIsReadAndRestored(t *testing.T) {
	eachClimb(t, func(_ *testing.T, c climb) {
		revisions, files := c.instructionsPath()+"/revisions", M{"AGENTS.md": "One", "more.md": "More"}
		c.Get(revisions).OK().Are()
		first := c.instruct(files)
		second := c.instruct(M{"AGENTS.md": "Two"})
		c.instruct(M{"AGENTS.md": "Two"}).Is(second.Value)
		for _, id := range []string{"1", first.Text("revisionId")} {
			c.Get(revisions + "/" + id).OK().Is(first.Value)
		}
		c.Get(revisions+"/3").Refused(404, "not_found")
		c.Get("/api/agents/"+c.acme.Agent("Bea", nil).ID()+"/instructions/revisions/"+first.Text("revisionId")).Refused(404, "not_found")

		c.Post(revisions+"/1/restore", M{"baseRevisionId": first.Text("revisionId")}).Refused(409, "conflict")
		c.Post(revisions+"/1/restore", M{"baseRevisionId": second.Text("revisionId")}).OK().
			Has(M{"revisionNumber": 3, "files": files, "digest": first.Text("digest")})
		c.Get(revisions).OK().Pluck("revisionNumber").Are(3, 2, 1)
		c.wantTurn(`cat "$BELAY_INSTRUCTIONS"`, "One")
	})
}

func TestAHostFolderIsReadAtEachAdmission(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		checkout := servertest.NewRepository(t)
		checkout.Commit("AGENTS.md", "Monday")
		checkout.Commit("logo.png", "\x89PNG\x00")
		c.Put(c.instructionsPath(), M{"source": checkout.Dir}).OK().
			Has(M{"source": checkout.Dir, "files": M{"AGENTS.md": "Monday", "README.md": "hello\n"}, "binaryFiles": []string{"logo.png"}})
		checkout.Git("tag", "changes-only-git")
		c.wantTurn(`cat "$BELAY_INSTRUCTIONS"`, "Monday")
		servertest.WriteFile(t, filepath.Join(checkout.Dir, "AGENTS.md"), "Friday")
		c.wantTurn(`cat "$BELAY_INSTRUCTIONS"`, "Friday")
		c.Get(c.instructionsPath()+"/revisions").OK().Pluck("revisionNumber").Are(2, 1)

		c.Post(c.instructionsPath()+"/revisions/1/restore", nil).OK().Has(M{"source": nil})
		c.wantTurn(`cat "$BELAY_INSTRUCTIONS"`, "Monday")
	})
}

func TestAHostFolderThatCannotBeReadFailsTheRunByName(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		for phrase, spoil := range map[string]func(dir string) error{
			`"alias.md" is a link`:    func(dir string) error { return os.Symlink("AGENTS.md", filepath.Join(dir, "alias.md")) },
			"the entry AGENTS.md":     func(dir string) error { return os.Rename(dir+"/AGENTS.md", dir+"/OTHER.md") },
			"AGENTS.md is not UTF-8":  func(dir string) error { return os.WriteFile(dir+"/AGENTS.md", []byte("caf\xe9"), 0o644) },
			"AGENTS.md is over the 1": func(dir string) error { return os.Truncate(dir+"/AGENTS.md", 1<<20+1) },
			"no such file":            os.RemoveAll,
		} {
			dir := t.TempDir()
			servertest.WriteFile(t, filepath.Join(dir, "AGENTS.md"), "Tie in.")
			c.Put(c.instructionsPath(), M{"source": dir}).OK()
			c.must(spoil(dir))
			c.mentions(c.settles(c.ada.Assign("Climb", nil), "blocked", "failed").Text("0.reason"), dir, phrase)
		}
	})
}

func TestOnlyTheOperatorNamesAHostFolder(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		dir := t.TempDir()
		servertest.WriteFile(t, filepath.Join(dir, "AGENTS.md"), "Private.")
		_, p := c.ada.Start("Climb", nil)
		p.API.Put(c.instructionsPath(), M{"source": dir}).Want(403)

		service := &org.Service{Store: c.Store}
		_, err := service.PutInstructions(t.Context(), control.Actor{
			Type: control.ActorUser, UserID: "pat", CompanyID: c.acme.ID,
		}, c.ada.ID, org.InstructionsDraft{Source: dir})
		if !fault.Is(err, fault.Forbidden) {
			t.Errorf("a member who is not the operator got %v", err)
		}
		c.Get(c.instructionsPath()).OK().Has(M{"revisionId": nil})
	})
}
