package server_test

import (
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestASkillFromElsewhereReplacesAKeyOnlyAloud(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		first := sourceFiles{"SKILL.md": skillText("rev")}
		mine, theirs := first.folder(t, "rev"), sourceFiles{"SKILL.md": skillText("rev") + "other"}.folder(t, "rev")
		kept := c.importSkills(M{"source": mine}).Created().At("skills.0")

		c.importSkills(M{"source": first.folder(t, "rev"), "keepOthers": true}).Created().Has(M{"skills.0.id": kept.ID()})
		apart := c.importSkills(M{"source": theirs, "keepOthers": true}).Created().Has(M{"skills.0.status": "created", "skills.0.name": "rev"})
		c.importSkills(M{"source": theirs, "keepOthers": true}).Created().
			Has(M{"skills.0.id": apart.Text("skills.0.id"), "skills.0.status": "unchanged"})
		c.Get("/api/skills/" + kept.ID()).OK().Has(M{"versionId": kept.Text("versionId"), "source": mine})

		c.mentions(c.importSkills(M{"source": theirs, "as": "repository"}).Created().At("warnings").String(),
			"replaces the skill from "+mine, "was a package")
		sourceFiles{"SKILL.md": skillText("renamed")}.writeTo(t, theirs)
		c.mentions(c.Post("/api/skills/"+kept.ID()+"/update", nil).OK().At("warnings").String(), "from rev to renamed")
	})
}

func TestAWorkingFoldersLitterAndKeysStayOut(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		imported := c.importSkills(M{"source": sourceFiles{
			"SKILL.md": skillText("deploy") + "See ../common/notes.md.", ".env": "KEY=PRIVATE", ".env.example": "KEY=", "__pycache__/a.pyc": "x",
			".venv/bin/python": "-> /usr/bin/python3", "node_modules/dep/SKILL.md": skillText("dep"),
		}.folder(t, "deploy")}).Created().Has(M{"errors": []M{}}).Lacks("skills.1")
		c.mentions(imported.At("warnings").String(), ".env was left out", "refers to ../common/notes.md,")
		c.Get(inventoryPath(imported.At("skills.0"))).OK().Pluck("path").Are(".env.example", "SKILL.md", "node_modules/dep/SKILL.md")
		c.wantNoBlob("KEY=PRIVATE")
	})
}

func TestNoSkillIsTakenForWhatItIsNot(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		imported := c.importSkills(M{"source": sourceFiles{
			"a/dup/SKILL.md": skillText("dup"), "b/dup/SKILL.md": skillText("dup"), "b/dup/run.sh": "#!/bin/sh",
			"big/SKILL.md": skillText("big"), "big/logo.png": "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
			"art/SKILL.md": skillText("art") + "Show ../big/logo.png and assets/logo.png.\n", "art/assets/logo.png": "-> ../../big/logo.png",
		}.url(t)}).Created()
		imported.At("skills").Pluck("key").Are("a:dup", "b:dup", "big")
		c.mentions(imported.At("warnings").String(), "big/logo.png: is kept in Git LFS")
		c.mentions(imported.At("errors").String(), "art/SKILL.md:6: the skill needs art/assets/logo.png: is kept in Git LFS")

		archive := sourceFiles{"skills/p/SKILL.md": skillText("p"), "skills/skills/q/SKILL.md": skillText("q")}.zipped()
		c.uploadSkills(c.Caller, archive, "paths", "skills").Created().At("skills").Pluck("key").Are("p", "q")
		c.uploadSkills(c.Caller, archive, "files", `[{"path":"SKILL.md","sourcePath":"skills/p/SKILL.md"}]`).Created().At("skills").Pluck("key").
			Are("p")
	})
}

func TestSkillsOfOneSourceAreUpdatedTogether(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		repository := servertest.NewRepository(t)
		sourceFiles{"a/SKILL.md": skillText("a"), "b/SKILL.md": skillText("b"), "c/SKILL.md": skillText("c")}.commitTo(t, repository)
		ids := c.importSkills(M{"source": "file://" + repository.Dir}).Created().At("skills").Pluck("id")
		c.Patch("/api/skills/"+ids.Text("0"), M{"key": "mine"}).OK()
		commit := sourceFiles{"b/SKILL.md": "broken"}.commitTo(t, repository)

		result := c.Post(c.acme.Path+"/skills/update", M{"ids": ids.Value}).OK().Has(M{"skills.0.changes.0.path": ".repository/b/SKILL.md"})
		result.At("skills").Pluck("key").Are("mine", "c")
		result.At("skills").Pluck("commit").Are(commit, commit)
		c.mentions(result.Text("errors.0"), "b: b/SKILL.md:1:")
		c.Post(c.Company("Other").Path+"/skills/update", M{"ids": ids.Value}).Refused(404, "not_found")
	})
}

func TestAnInstructionFileCanBeRun(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.Put("/api/agents/"+c.ada.ID+"/instructions", M{
			"files": M{"AGENTS.md": "", "t.sh": "#!/bin/sh\necho ran"}, "executable": []string{"t.sh"},
		}).
			OK().Has(M{"executable": []string{"t.sh"}})
		_, p := c.ada.Start("Work", nil)
		c.mentions(p.Must(`"${BELAY_INSTRUCTIONS%/*}/t.sh"`), "ran")
	})
}
