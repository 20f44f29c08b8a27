package server_test

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestABadSkillIsNamedByFileAndLineAndStopsNoOther(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		files := sourceFiles{
			"broken/SKILL.md": "---\nname: broken\ndescription: \"Never closed\n---\n", "broken/notes.md": "Notes of broken",
			"bare/SKILL.md":  "\n---\nname: bare\n---\n",
			"leaky/SKILL.md": skillText("leaky") + "Read ./secret first.\n", "leaky/secret": "-> ../../outside",
			"twins/SKILL.md": skillText("twins") + "See a.md and A.md.\n", "twins/a.md": "Lower", "twins/A.md": "Upper",
			"folder/SKILL.md": skillText("other"), "folder/common.md": "-> ../common.md",
			"common.md": "Shared", "stray": "-> /nonexistent",
		}
		dir := files.folder(t, "skills")
		imported := c.importSkills(M{"source": dir}).Created()
		imported.At("skills").Pluck("key").Are("other")
		imported.At("errors").Lacks("4")
		c.mentions(imported.At("errors").String(), "bare/SKILL.md:2: the front matter has no description",
			"broken/SKILL.md:3: the value of description opens with",
			"leaky/SKILL.md:6: the skill needs leaky/secret: is a link", "outside the source", "twins/SKILL.md:6: the skill needs twins/")
		imported.At("warnings").Lacks("3")
		c.mentions(imported.At("warnings").String(), "stray: is a link", "folder/SKILL.md:2: the name", "differs from its folder")
		c.skillFile(imported.At("skills.0"), "common.md").OK().Has(M{"content": "Shared"})
		c.acme.List("skills").Pluck("key").Are("other")
		c.wantNoBlob(files["broken/SKILL.md"], files["broken/notes.md"],
			files["leaky/SKILL.md"], files["twins/SKILL.md"], "Lower")

		blobs := c.filesIn(home.BlobsDir, "")
		for _, request := range []M{
			{"source": dir, "paths": []string{"broken"}},
			{"source": filepath.Join(dir, "broken"), "as": "repository"},
			{"source": dir, "paths": []string{"none"}},
			{"source": dir, "paths": []string{"../up"}},
			{"source": dir, "key": "one"},
			{"source": "relative"},
			{"source": dir + "/none"},
			{},
		} {
			c.importSkills(request).Refused(400, "invalid")
		}
		if now := c.filesIn(home.BlobsDir, ""); now != blobs {
			t.Errorf("failed imports stored %d blobs", now-blobs)
		}
		c.importSkills(M{"source": dir, "paths": []string{"./folder/"}, "key": "second"}).Created().
			Has(M{"skills.0.key": "second", "skills.0.name": "other"})
	}, withoutRunner)
}

func TestDiscoveryTakesEachSkillOnceWhereverItLies(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		dir := sourceFiles{
			"SKILL.md": skillText("top"), "skills/a/SKILL.md": skillText("a"), "skills/b/skill.md": skillText("b"),
			".claude/skills": "-> ../skills", ".agents/a/SKILL.md": skillText("a"),
			"docs/skill.md": "What a skill is", ".git/c/SKILL.md": skillText("c"),
		}.folder(t, "top")
		imported := c.importSkills(M{"source": dir}).Created().Has(M{"errors": []M{}})
		imported.At("skills").Pluck("path").Are("skills/a/SKILL.md", "skills/b/skill.md", "SKILL.md")
		c.mentions(imported.At("warnings").String(), ".agents/a/SKILL.md is a copy", "docs/skill.md was not taken for a skill")
		c.Get(inventoryPath(imported.At("skills.1"))).OK().Pluck("path").Are("SKILL.md")
		c.importSkills(M{"source": dir, "paths": []string{"SKILL.md"}}).Created().At("skills").Pluck("key").Are("top")
		c.importSkills(M{"source": dir, "paths": []string{"skills", "skills/a"}}).Created().At("skills").Pluck("status").
			Are("unchanged", "unchanged")
	}, withoutRunner)
}

func TestAFileMapMakesASkillWhoseFilesReadBackExactly(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		const picture = "\x89PNG\r\n\x00\xff\xfe"
		original := "\uFEFF" + skillText("mapped")
		dir := sourceFiles{
			"docs/guide.md": original, "art/logo.png": picture, "tools/run": "#!/bin/sh\n", "tools/lib/é.txt": "", "unmapped": "Left out",
		}.folder(t, "any")
		mappings := []M{{
			"path": "SKILL.md", "sourcePath": "docs/guide.md",
		}, {"path": "assets/logo.png", "sourcePath": "art/logo.png"}, {"path": "scripts", "sourcePath": "tools"}}
		for _, bad := range []M{{"path": "x", "sourcePath": "missing.md"}, {"path": "../x", "sourcePath": "unmapped"}, {
			"path": "x", "sourcePath": "../any/unmapped",
		}, {"path": "skill.md", "sourcePath": "unmapped"}} {
			c.importSkills(M{"source": dir, "files": append([]M{bad}, mappings...)}).Refused(400, "invalid")
		}
		c.mentions(c.importSkills(M{"source": dir, "files": []M{{"path": "SKILL.md", "sourcePath": "missing.md"}}}).Text("error"), "missing.md")
		c.wantNoBlob("")

		skill := c.importSkills(M{"source": dir, "files": mappings}).Created().At("skills.0")
		inventory := c.Get(inventoryPath(skill)).OK()
		inventory.Pluck("path").Are("SKILL.md", "assets/logo.png", "scripts/lib/é.txt", "scripts/run")
		inventory.Pluck("kind").Are("skill", "asset", "script", "script")
		inventory.Pluck("executable").Are(false, false, false, true)
		first := c.Get(inventoryPath(skill) + "?limit=3").OK()
		c.Get(inventoryPath(skill) + "?cursor=" + first.Header.Get("X-Next-Cursor")).OK().Pluck("path").Are("scripts/run")

		c.skillFile(skill, "assets/logo.png").OK().
			Has(M{"encoding": "base64", "content": base64.StdEncoding.EncodeToString([]byte(picture)), "size": len(picture)})
		c.skillFile(skill, "SKILL.md").OK().Has(M{"encoding": "utf8", "content": skillText("mapped")})
		c.Get(inventoryPath(skill) + "?original=true&path=SKILL.md").OK().Has(M{"content": original})
		c.skillFile(skill, "unmapped").Refused(404, "not_found")
		c.skillFile(skill, "../SKILL.md").Refused(400, "invalid")
		c.Post("/api/skills/"+skill.ID()+"/update", nil).OK().Has(M{"status": "unchanged"})
	}, withoutRunner)
}

func TestAClutteredZipImportsAsTheCleanOne(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		clean := sourceFiles{"SKILL.md": skillText("knots"), "notes.md": "Notes"}
		cluttered := sourceFiles{
			"knots/": "", "knots/SKILL.md": skillText("knots"), "knots/notes.md": "Notes", "knots/.DS_Store": "Finder",
			"__MACOSX/knots/._SKILL.md": "Fork", "__MACOSX/._knots": "Fork",
		}.zipped()
		first := c.uploadSkills(c.Caller, clean.zipped()).Created().At("skills.0").
			Has(M{"status": "created", "source": "", "upload": "skills.zip"})
		c.Post("/api/skills/"+first.ID()+"/update", nil).Refused(409, "conflict")
		same := M{"skills.0.status": "unchanged", "skills.0.versionId": first.Text("versionId"), "warnings": []M{}, "errors": []M{}}
		c.uploadSkills(c.Caller, cluttered).Created().Has(same)
		c.uploadSkills(c.Caller, cluttered, "paths", "knots").Created().Has(same)
		c.importSkills(M{"source": filepath.Join(sourceFiles{"k.zip": string(cluttered)}.folder(t, "downloads"), "k.zip")}).Created().Has(same)
		c.importSkills(M{"source": clean.folder(t, "knots")}).Created().Has(same)
	}, withoutRunner)
}

func TestAnArchiveThatEscapesOrIsPastALimitIsRefused(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		escaping := sourceFiles{"SKILL.md": skillText("knots"), "../escaped": "Out"}.zipped()
		c.mentions(c.uploadSkills(c.Caller, escaping).Refused(400, "invalid").Text("error"), "../escaped")
		var bomb bytes.Buffer
		archive := zip.NewWriter(&bomb)
		_, err := archive.CreateRaw(&zip.FileHeader{Name: "SKILL.md", Method: zip.Deflate, UncompressedSize64: 512<<20 + 1})
		c.must(err)
		c.must(archive.Close())
		c.mentions(c.uploadSkills(c.Caller, bomb.Bytes()).Refused(413, "too_large").Text("error"), "512 MiB")
		c.uploadSkills(c.Caller, []byte("Just text")).Refused(400, "invalid")
		c.acme.List("skills").Are()
		c.wantNoBlob("")
	}, withoutRunner)
}

func TestAnUploadIsAuthorizedFirstHappensOnceAndLeavesNothing(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		archive, once := sourceFiles{"SKILL.md": skillText("knots")}.zipped(), c.With("Idempotency-Key", "one")
		c.uploadSkills(c.As(""), archive, "unknown", "field").Refused(401, "unauthorized")
		first := c.uploadSkills(once, archive, "key", "mine").Created().Has(M{"skills.0.key": "mine", "skills.0.status": "created"})
		c.uploadSkills(once, archive, "key", "mine").Created().Is(first.Value)
		c.uploadSkills(once, archive, "key", "other").Refused(409, "call_id_reused")
		c.uploadSkills(once, sourceFiles{"SKILL.md": skillText("bolts")}.zipped(), "key", "mine").Refused(409, "call_id_reused")
		c.Get("/api/openapi.json").OK().Has(M{
			"paths./api/companies/{companyId}/skills/import.post.requestBody.content.multipart/form-data.schema.properties.file.format": "binary",
		})

		wantEmpty := func() {
			if left, err := os.ReadDir(c.Config.Home.Path(home.TempDir)); err != nil || len(left) > 0 {
				t.Errorf("the server's temporary folder holds %v (%v)", left, err)
			}
		}
		wantEmpty()
		servertest.WriteFile(t, filepath.Join(c.Config.Home.Path(home.TempDir), "left", "behind"), "by a kill")
		c.Restart()
		wantEmpty()
	}, withoutRunner)
}
