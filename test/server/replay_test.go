package server_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

func (c fixture) replay(p *servertest.Puppet, terms M) servertest.Reply {
	c.t.Helper()
	return c.Post("/api/runs/"+p.RunID+"/replays", terms)
}

// writeKnots writes the skill knots, whose versions differ in one line.
func writeKnots(t *testing.T, dir, knot string) string {
	servertest.WriteFile(t, filepath.Join(dir, "knots", "SKILL.md"),
		"---\nname: knots\ndescription: Tie knots\n---\nLook first.\nTie a "+knot+".\nThen pull.\n")
	return filepath.Join(dir, "knots")
}

const readKnot = `grep '^Tie' "$BELAY_SKILLS_DIR/knots/SKILL.md"`

func TestADiffFindsAOneLineChangeInASkillAndAReplayStillUsesTheOldBytes(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		dir := t.TempDir()
		c.teach(writeKnots(t, dir, "bowline"))
		_, first := c.ada.Start("Climb", nil)
		first.Call("get_task_context", nil).OK()
		c.finish(first)
		c.teach(writeKnots(t, dir, "granny"))
		c.Patch("/api/agents/"+c.ada.ID, M{"model": "other"}).OK()
		_, second := c.ada.Start("Climb", nil)
		second.Call("report_progress", M{}).Want(400)
		c.finish(second)

		compared := c.Get("/api/runs/" + first.RunID + "/diff/" + second.RunID).OK().Has(M{
			"prompt": []M{}, "instructions": []M{}, "tools": []M{}, "settings": []M{{"name": "model", "from": "", "to": "other"}},
			"skills.0.key": "knots", "skills.0.changes.0.linesAdded": 1, "skills.0.changes.0.linesRemoved": 1,
			"from.toolCalls": []M{{"name": "get_task_context", "calls": 1, "failed": 0}},
			"to.toolCalls":   []M{{"name": "report_progress", "calls": 1, "failed": 1}},
		})
		c.mentions(compared.Text("skills.0.changes.0.patch"), "-Tie a bowline.\n+Tie a granny.\n")
		c.mentions(compared.Text("task.0.patch"), "+# ACME-2: Climb")

		c.replay(first, M{}).Created()
		again := c.ada.Next()
		if got := again.Must(readKnot); got != "Tie a bowline." || again.Prompt != first.Prompt {
			t.Errorf("the replay read %q with the prompt %q, after %q", got, again.Prompt, first.Prompt)
		}
		c.finish(again)
		c.Get("/api/runs/" + first.RunID + "/diff/" + again.RunID).OK().Has(M{
			"settings": []M{}, "task": []M{}, "skills": []M{},
			"to.contextDigest": compared.Text("from.contextDigest"), "to.issueIdentifier": "ACME-3",
		})

		c.replay(first, M{"skill": M{"key": "knots", "versionId": "2"}}).Created()
		varied := c.ada.Next()
		if got := varied.Must(readKnot); got != "Tie a granny." {
			t.Errorf("the replay with version 2 read %q", got)
		}
		c.contextOf(varied).Has(M{"aggregateDigest": compared.Text("to.contextDigest")})
	})
}

func TestADiffShowsChangedInstructionsAndToolDefinitions(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		shop := c.service()
		path, _ := c.connect("shop", shop, nil)
		c.instruct(M{"AGENTS.md": "Climb.\n", "old.md": "Old.\n"})
		_, first := c.ada.Start("Climb", nil)
		c.finish(first)
		c.instruct(M{"AGENTS.md": "Descend.\n"})
		shop.offer("buy", "Buys string.", notDestructive)
		c.Post(path+"/refresh", nil).OK()
		c.Post(path+"/accept", M{"digests": c.Get(path + "/tools").OK().Pluck("digest").Value}).OK()
		c.Patch("/api/agents/"+c.ada.ID, M{"apiTools": false}).OK()
		_, second := c.ada.Start("Climb", nil)

		compared := c.Get("/api/runs/" + first.RunID + "/diff/" + second.RunID).OK()
		compared.At("instructions").Pluck("status").Are("changed", "removed")
		compared.At("tools").Pluck("path").Are("call_api", "hire_agent", "search_api", "shop__buy")
		c.mentions(compared.Text("tools.3.patch"), `-  "description": "Buys rope."`, `+  "description": "Buys string."`)
	})
}

func TestEachTrialStartsFromTheOriginalsStateAndTheCheckJudgesIt(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(t *testing.T, c fixture) {
		repository := servertest.NewRepository(t)
		base := repository.Git("rev-parse", "HEAD")
		project := c.acme.Project("Crag", M{"repository": repository.Dir, "check": "test -f top"})
		c.Patch("/api/agents/"+c.ada.ID, M{"workingCopy": "files", "model": "small"}).OK()
		original, p := c.ada.Start("Climb", M{"projectId": project.ID()})
		p.Must("touch top")
		c.finish(p)
		head := repository.Git("rev-parse", "belay/ACME-1")
		repository.Commit("later", "")
		c.Patch("/api/projects/"+project.ID(), M{"check": "false"}).OK()
		before := c.Get(c.instructionsPath()).OK()

		replay := c.replay(p, M{"model": "large", "repeat": 2, "control": true}).Created()
		for range 4 {
			trial := c.ada.Next()
			if got := trial.Must(`git rev-parse HEAD; ls; ls "$BELAY_AGENT_DIR"`); got != base+"\nREADME.md\nAGENTS.md" {
				t.Errorf("a trial began with %q", got)
			}
			trial.Must(`echo Changed >"$BELAY_AGENT_DIR/AGENTS.md"; touch "$BELAY_AGENT_DIR/note"`)
			if c.Get("/api/runs/"+trial.RunID).Text("model") == "small" {
				trial.Must("touch top")
				// The check decides a trial's result, whatever the agent reports.
				trial.Call("finish_task", M{"disposition": "needs_review", "summary": "Look."}).OK()
			}
			c.finish(trial)
		}

		ended := c.Get("/api/replays/" + replay.ID()).OK().Has(M{"finished": true, "original.verdict": "passed"})
		ended.At("controls").Pluck("verdict").Are("passed", "passed")
		ended.At("trials").Pluck("verdict").Are("failed", "failed")
		ended.At("trials").Pluck("branch").Are("belay/ACME-3", "belay/ACME-5")
		c.Get("/api/runs/" + p.RunID + "/replays").OK().Are(ended.Value)
		for _, trial := range ended.At("trials").Items() {
			c.settles(c.Get("/api/issues/"+trial.Text("issueId")).JSON, "cancelled", "succeeded")
		}
		c.settles(original, "done", "succeeded")
		c.inbox("ready") // the original, and no trial
		c.Get(c.instructionsPath()).Is(before.Value)
		c.wantTurn(`ls "$BELAY_AGENT_DIR"`, "AGENTS.md")
		if now := repository.Git("rev-parse", "belay/ACME-1"); now != head {
			t.Errorf("the original's branch moved from %s to %s", head, now)
		}
	})
}

func TestATrialsCloneShowsNoWorkThatCameAfterItsOriginalStarted(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		repository := servertest.NewRepository(t)
		repository.Git("tag", "v1")
		repository.Git("checkout", "--quiet", "-b", "side")
		old := exec.CommandContext(t.Context(), "git", "-C", repository.Dir, "-c", "user.name=Bo", "-c",
			"user.email=bo@example.com", "commit", "--allow-empty", "--no-gpg-sign", "-m", "Older work")
		old.Env = append(os.Environ(), "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z")
		c.must(old.Run())
		repository.Git("checkout", "--quiet", "-")
		project := c.acme.Project("Crag", M{"repository": repository.Dir})
		_, p := c.ada.Start("Climb", M{"projectId": project.ID()})
		const refs = "git for-each-ref refs/remotes refs/tags"
		want := p.Must(refs)
		c.mentions(want, "origin/side", "tags/v1")
		p.Must("touch top")
		c.finish(p)
		repository.Git("merge", "--quiet", "belay/ACME-1")
		repository.Git("tag", "--annotate", "--message", "Two", "v2")
		repository.Git("checkout", "--quiet", "side")
		repository.Commit("later", "")

		for range 2 { // the second replays the first's trial
			c.replay(p, M{}).Created()
			p = c.ada.Next()
			if got := p.Must(refs); got != want {
				t.Errorf("a trial has the refs\n%s\nand its original had\n%s", got, want)
			}
			p.Must("touch top")
			c.finish(p)
		}
	})
}

func TestAReplayChangesNothingButItsOwnIssueUnlessItIsLive(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		shop := c.service()
		c.connect("shop", shop, nil)
		c.acme.Agent("Bo", M{"command": []string{"true"}})
		c.Post(c.acme.Path+"/secrets", M{"key": "KEY", "value": "invented-value"}).Created()
		c.Patch("/api/agents/"+c.ada.ID, M{"env": M{"FORGE_TOKEN": M{"secret": "KEY"}, "OPENAI_API_KEY": M{"secret": "KEY"}, "PLAIN": "text"}}).
			OK()
		_, p := c.ada.Start("Climb", nil)
		c.finish(p)
		before := c.Get("/api/issues/ACME-1").OK()
		patch := func(id string) M {
			return M{"operationId": "PATCH /api/issues/{id}", "pathParams": M{"id": id}, "body": M{"billingCode": "B"}}
		}

		c.replay(p, M{}).Created().Has(M{"withheld": []string{"FORGE_TOKEN"}})
		trial := c.ada.Next()
		if trial.Env["FORGE_TOKEN"] != "" || trial.Env["OPENAI_API_KEY"] == "" || trial.Env["PLAIN"] != "text" {
			t.Errorf("the trial's environment is %v", trial.Env)
		}
		for tool, arguments := range map[string]M{
			"shop__buy": nil, "shop__burn": nil, "call_api": patch("ACME-1"), "create_task": {"title": "More"},
			"reassign_task": {"assigneeActorId": "Bo"}, "hire_agent": {"name": "Cy"}, "set_dependencies": {"blockedByTaskIds": []string{"ACME-1"}},
		} {
			trial.Call(tool, arguments).Refused(403, "replay_restricted")
		}
		for _, op := range operations(t, c.Server) {
			if op.method != "GET" && op.policy == "write" {
				op.send(trial.API, op.pathWith(before.ID())).Refused(403, "replay_restricted")
			}
		}
		trial.Call("shop__look", nil).OK()
		trial.Call("call_api", patch(" acme-2")).OK().Has(M{"status": 200})
		trial.Call("report_progress", M{"body": "@Bo, look."}).OK()
		trial.Call("request_human_input", whichRope()).OK()
		c.inbox() // must be empty, since a notice would also be sent to webhooks
		c.finish(trial)
		c.settles(c.Get("/api/issues/ACME-2").JSON, "done", "succeeded")
		c.Get("/api/issues/ACME-1").Is(before.Value)
		c.saw(shop, "look {} ")

		newPerson(c.Server, c.acme, "member").Post("/api/runs/"+p.RunID+"/replays", M{"live": true}).Refused(403, "forbidden")
		c.replay(p, M{"live": true}).Created().Has(M{"withheld": []string{}})
		live := c.ada.Next()
		live.Call("shop__buy", nil).OK()
		live.Call("call_api", patch("ACME-1")).OK().Has(M{"status": 200})
		c.saw(shop, "look {} ", "buy {} ")
	})
}

func TestAReplayWithoutAPIToolsAlsoHasNoREST(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		_, p := c.ada.Start("Climb", nil)
		c.finish(p)
		c.replay(p, M{"noApiTools": true}).Created()
		trial := c.ada.Next()
		c.offered(trial, "search_", "search_tasks")
		trial.API.Get("/api/issues/ACME-1").Refused(403, "tool_not_advertised")
		c.finish(trial)
		c.replay(trial, M{"noApiTools": true}).Refused(400, "invalid")
	})
}

func TestAReplayThatCannotBeTrueIsRefusedAndLeavesNothing(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		c.teach(writeKnots(t, t.TempDir(), "bowline"))
		_, p := c.ada.Start("Climb", nil)
		c.mentions(c.replay(p, M{}).Refused(409, "conflict").Text("error"), "still live")
		c.finish(p)
		c.replay(p, M{"model": "large", "noApiTools": true}).Refused(400, "invalid")
		c.replay(p, M{"control": true}).Refused(400, "invalid")
		c.replay(p, M{"control": true, "model": " "}).Refused(400, "invalid")
		c.mentions(c.replay(p, M{"skill": M{"key": "nots"}}).Refused(404, "not_found").Text("error"), "belay skill list")
		c.replay(p, M{"skill": M{"key": "knots", "versionId": "9"}}).Refused(404, "not_found")
		budget := c.budget(M{"limitRuns": 3})
		c.mentions(c.replay(p, M{"repeat": 5}).Refused(429, "limit_reached").Text("error"), "budget")
		c.Delete(budget).OK()
		c.Patch("/api/agents/"+c.ada.ID, M{"provider": "codex"}).OK()
		c.mentions(c.replay(p, M{}).Refused(409, "conflict").Text("error"), "command", "codex")
		c.Patch("/api/agents/"+c.ada.ID, M{"provider": "command"}).OK()
		c.Delete("/api/skills/" + c.acme.List("skills").Text("0.id")).OK()
		c.mentions(c.replay(p, M{}).Want(404).Text("error"), "knots")
		c.acme.List("issues").Pluck("identifier").Are("ACME-1")
	})
}

func TestAStoppedTrialIsNeverTakenUpAsOrdinaryWork(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		_, p := c.ada.Start("Climb", nil)
		c.finish(p)
		c.Restart(withoutLocalRunner)
		replay := c.replay(p, M{"repeat": 2}).Created()
		c.Post("/api/agents/"+c.ada.ID+"/pause", nil).OK()
		c.Post("/api/agents/"+c.ada.ID+"/resume", nil).OK()
		for _, trial := range replay.At("trials").Items() {
			c.settles(c.Get("/api/issues/"+trial.Text("issueId")).JSON, "cancelled", "cancelled")
		}
		c.Get("/api/replays/"+replay.ID()).OK().Has(M{"finished": true}).At("trials").Pluck("verdict").Are("none", "none")
	})
}
