package server_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/runner/provider/codex"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
)

// codexAgent creates an agent that runs the real Codex. The proxy variable keeps any other request of Codex on loopback.
func (c climb) codexAgent(model *scripted.Server) (id string) {
	c.t.Helper()
	c.t.Cleanup(c.Stop)
	return c.acme.Agent("Cody", M{
		"provider": "codex", "command": []string{testenv.Codex(c.t)}, "model": "scripted", "baseUrl": model.BaseURL(),
		"env": M{codex.KeyVariable: "sk-invented-for-tests", "HTTPS_PROXY": model.URL},
	}).ID()
}

func finishAtOnce() []scripted.Step {
	return []scripted.Step{scripted.CallTool("finish_task", `{"disposition":"done","summary":"Done."}`), scripted.Say("Done.")}
}

func TestCodexListsASkillHoweverItsFrontMatterWasSaved(t *testing.T) {
	const quoted = "---\nname: deploy\ndescription: \"Use when: shipping\"\n---\nShip it.\n"
	savings := []string{
		quoted,
		strings.ReplaceAll(quoted, `"`, ""),
		strings.Replace(quoted, `"Use when: shipping"`, ">-\n  Use when:\n  shipping", 1),
		"\uFEFF" + quoted,
		strings.ReplaceAll(quoted, "\n", "\r\n"),
		"<!-- Copyright Pat -->\n" + quoted,
	}
	eachClimb(t, func(t *testing.T, c climb) {
		var steps []scripted.Step
		for range savings {
			steps = append(steps, finishAtOnce()...)
		}
		model := scripted.Start(t, steps...)
		cody := c.codexAgent(model)
		for i, text := range savings {
			c.importSkills(M{"source": sourceFiles{"SKILL.md": text}.folder(t, "deploy")}).Created().
				Has(M{"skills.0.name": "deploy", "skills.0.description": "Use when: shipping", "skills.0.versionNumber": i + 1})
			c.assignSkills(cody, "deploy").OK()
			c.settles(c.acme.Issue("Ship", M{"assigneeAgentId": cody}), "done", "succeeded")
			c.mentions(model.Requests()[2*i].Text(), "deploy: Use when: shipping (")
		}
	})
}

func TestARepositorySkillReachesItsSiblingsFilesButHidesTheirSkills(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		const metadata = "interface:\n  display_name: Deploy\n"
		imported := c.importSkills(M{"source": sourceFiles{
			"skills/deploy/SKILL.md":      skillText("deploy"),
			"skills/deploy/scripts/go.sh": "#!/bin/sh\necho SCRIPT-RAN\n", "skills/deploy/agents/openai.yaml": metadata,
			"skills/sibling/SKILL.md": skillText("sibling"), "skills/sibling/notes.md": "SIBLING-NOTES\n",
		}.url(t)}).Created()
		c.skillFile(imported.At("skills.0"), "agents/openai.yaml").OK().Has(M{"content": metadata})

		// The scripted model follows only what the skill's wrapper file tells it.
		model := scripted.Start(t, append([]scripted.Step{scripted.Shell(`cd "$BELAY_SKILLS_DIR/deploy" && cat agents/openai.yaml &&
			set -- $(grep '^    ' SKILL.md) && cat "$1" && cd "$2" && cat ../sibling/notes.md && scripts/go.sh`)}, finishAtOnce()...)...)
		cody := c.codexAgent(model)
		c.assignSkills(cody, "deploy").OK()
		c.settles(c.acme.Issue("Ship", M{"assigneeAgentId": cody}), "done", "succeeded")
		requests := model.Requests()
		c.mentions(requests[1].LastOutput(), metadata, "BODY-deploy", "SIBLING-NOTES", "SCRIPT-RAN")
		if listed := strings.Count(requests[0].Text(), "deploy: ABOUT-deploy"); listed != 1 {
			t.Errorf("the skill is listed %d times, want once", listed)
		}
		wantAbsent(t, "the model's request", string(requests[0].Body), "ABOUT-sibling")
	})
}

func TestTwentySkillsOfARepositoryCostOneCopyOfIt(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		files := sourceFiles{"CLAUDE.md": "Rules", "AGENTS.md": "-> CLAUDE.md", "data/large.txt": "Only once"}
		var keys []string
		for i := range 20 {
			keys = append(keys, fmt.Sprintf("skill-%02d", i))
			files[[]string{"skills/", "skills/.curated/"}[i%2]+keys[i]+"/SKILL.md"] = skillText(keys[i])
		}
		url := files.url(t)
		skills := c.importSkills(M{"source": url}).Created().Has(M{"warnings": []M{}, "errors": []M{}}).At("skills")
		skills.Pluck("key").Is(keys)
		c.skillFile(skills.At("1"), ".repository/AGENTS.md").OK().Has(M{"content": "Rules"})
		wrapper := c.skillFile(skills.At("1"), "SKILL.md").OK().Text("content")
		c.mentions(wrapper, "---\nname: skill-01\ndescription: ABOUT-skill-01.\n---\n", ".repository/skills/.curated/skill-01/SKILL.md")
		wantAbsent(t, "the wrapper", wrapper, strings.TrimPrefix(url, "file://"), skills.Text("1.id"), "BODY-")
		c.importSkills(M{"source": files.url(t)}).Created().Has(M{"skills.1.status": "unchanged"})

		c.assignSkills(c.ada.ID, keys...).OK()
		c.wantTurn(`cat "$BELAY_SKILLS_DIR"/*/.repository/AGENTS.md`, strings.Repeat("Rules", 20))
		if stored, laidOut := c.filesIn(home.BlobsDir, "Only once"), c.filesIn(home.BundlesDir, "Only once"); stored != 1 || laidOut != 1 {
			t.Errorf("a file is stored %d times and laid out %d times, want once each", stored, laidOut)
		}
	})
}

func TestASkillImportedAgainIsReadAnewAndNeedsNoSource(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		const read = `cat "$BELAY_SKILLS_DIR/knots/notes.md"`
		dir := sourceFiles{"SKILL.md": skillText("knots"), "notes.md": "v1"}.folder(t, "knots")
		reimport := func(notes string) string {
			return c.importSkills(M{"source": sourceFiles{"notes.md": notes}.writeTo(t, dir)}).Created().Text("skills.0.id")
		}
		first := reimport("v1")
		c.assignSkills(c.ada.ID, "knots").OK()
		c.wantTurn(read, "v1")
		c.Delete("/api/skills/" + first).OK()
		reimport("v2")
		c.wantTurn(read, "v2")

		reimport("v3")
		c.must(os.RemoveAll(dir))
		c.wantTurn(read, "v3")
		c.Put("/api/agents/"+c.ada.ID+"/skills", []M{{"key": "knots", "versionId": "1"}}).OK()
		c.wantTurn(read, "v2")
	})
}
