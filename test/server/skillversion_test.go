package server_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAnUpdateShowsWhatChangedAndKeepsTheOldVersion(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		dir := sourceFiles{
			"knots/SKILL.md": skillText("knots"), "knots/notes.md": "one\ntwo\n",
			"knots/old.md": "gone\n", "knots/run": "true\n", "bolts/SKILL.md": skillText("bolts"),
		}.folder(t, "skills")
		first := c.importSkills(M{"source": dir}).Created().At("skills.1")
		path := "/api/skills/" + first.ID()
		c.Post(path+"/update", nil).OK().Has(M{"status": "unchanged", "versionId": first.Text("versionId"), "changes": []M{}})

		sourceFiles{"knots/notes.md": "one\n2\nthree\n", "knots/logo.png": "\xff\x00", "bolts/SKILL.md": "Broken now"}.writeTo(t, dir)
		c.must(os.Remove(filepath.Join(dir, "knots/old.md")))
		c.must(os.Chmod(filepath.Join(dir, "knots/run"), 0o755))
		changes := c.Post(path+"/update", nil).OK().Has(M{"status": "updated", "versionNumber": 2}).At("changes")
		changes.Pluck("path").Are("logo.png", "notes.md", "old.md", "run")
		changes.Pluck("status").Are("added", "changed", "removed", "changed")
		changes.Has(M{
			"0.omitted": "binary", "1.linesAdded": 2, "1.linesRemoved": 1, "2.linesRemoved": 1, "3.executable": true,
			"1.patch": "--- a/notes.md\n+++ b/notes.md\n@@ -1,2 +1,3 @@\n one\n-two\n+2\n+three\n",
		})
		c.Get(path + "/diff").OK().Has(M{"from.number": 1, "to.number": 2, "changes": changes.Value})
		c.Get(path + "/diff?from=2&to=" + first.Text("versionId")).OK().Has(M{"changes.0.status": "removed"})
		c.Get(path+"/diff?from=3").Refused(404, "not_found")
		c.Get(path+"/versions").OK().Pluck("number").Are(2, 1)
		c.Get(path + "/versions/1").OK().Has(M{"id": first.Text("versionId"), "bundle.fileCount": 4})
		c.skillFile(first, "notes.md").OK().Has(M{"content": "one\ntwo\n"})

		bolts := "/api/skills/" + c.acme.List("skills").Text("0.id")
		c.mentions(c.Post(bolts+"/update", nil).Refused(400, "invalid").Text("error"), "bolts/SKILL.md:1")
		c.Get(bolts+"/versions/"+first.Text("versionId")).Refused(404, "not_found")
		c.Patch(bolts, M{"source": sourceFiles{"SKILL.md": skillText("bolts") + "Moved\n"}.folder(t, "bolts"), "path": "."}).OK()
		c.Post(bolts+"/update", nil).OK().Has(M{"versionNumber": 2, "changes.0.linesAdded": 1})
	}, withoutRunner)
}

func TestAssignmentsAreCheckedAndFollowARenamedKey(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		skills := c.importSkills(M{
			"source": sourceFiles{
				"a/SKILL.md": skillText("Knots"), "b/SKILL.md": skillText("bolts"), "c/SKILL.md": skillText("knots"),
			}.folder(t, "all"),
		}).Created().At("skills")
		path, pinned := "/api/agents/"+c.ada.ID+"/skills", M{"key": "knots", "versionId": skills.Text("2.versionId")}
		c.Put(path, []M{{"key": "knots", "versionId": "1"}}).OK().Are(pinned)
		c.Put(path, []M{{"key": "ropes"}}).Refused(404, "not_found")
		c.Put(path, []M{{"key": "knots", "versionId": skills.Text("1.versionId")}}).Refused(404, "not_found")
		c.Put(path, []M{{"key": "knots"}, pinned}).Refused(409, "conflict")
		c.mentions(c.assignSkills(c.ada.ID, "knots", "Knots").Refused(409, "conflict").Text("error"), "both named")
		c.Get(path).OK().Are(pinned)

		knots := "/api/skills/" + skills.Text("2.id")
		c.Patch(knots, M{"key": "bolts"}).Refused(409, "conflict")
		c.Patch(knots, M{"key": "team/knots"}).OK().Has(M{"key": "team/knots", "name": "knots"})
		c.Get(path).OK().Pluck("key").Are("team/knots")
		c.Post(knots+"/update", nil).OK().Has(M{"key": "team/knots", "status": "unchanged"})

		c.assignSkills(c.ada.ID, "bolts", "team/knots").OK()
		c.Delete(knots).OK()
		c.Delete("/api/skills/" + skills.Text("1.id")).OK()
		c.assignSkills(c.ada.ID, "bolts").OK().Pluck("key").Are("bolts")
		c.Patch("/api/skills/"+skills.Text("0.id"), M{"key": "bolts"}).Refused(409, "conflict")
	}, withoutRunner)
}
