package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/testenv/servertest"
)

// history is a project whose check runs each script in tests.
type history struct {
	fixture
	servertest.Repository
	projectID string
}

func eachHistory(t *testing.T, test func(*testing.T, history)) {
	t.Helper()
	testenv.Slow(t)
	eachFixture(t, func(t *testing.T, c fixture) {
		h := history{fixture: c, Repository: servertest.NewRepository(t)}
		h.commit("Test", M{"tests/readme": "test -f README.md"})
		h.commit("Check", M{"check.sh": `for t in tests/*; do sh "$t" || exit 1; done`})
		h.projectID = c.acme.Project("Crag", M{"repository": h.Dir, "check": "sh check.sh"}).ID()
		test(t, h)
	}, func(config *server.Config) { config.TrialRetryWait = time.Millisecond })
}

func (h history) commit(message string, files M) {
	for name, text := range files {
		servertest.WriteFile(h.t, filepath.Join(h.Dir, name), fmt.Sprintln(text))
	}
	h.Git("add", ".")
	h.Git("commit", "--quiet", "--message", message)
}

// task commits a file and its test.
func (h history) task(name string) {
	h.commit("Add "+name, M{name: "the answer", "tests/" + name: "test -f " + name})
}

// evaluate creates an evaluation of Ada, and returns its path.
func (h history) evaluate(fields M) string {
	h.t.Helper()
	draft := M{"projectId": h.projectID, "agentId": h.ada.ID}
	for name, value := range fields {
		draft[name] = value
	}
	return "/api/evaluations/" + h.Post(h.acme.Path+"/evaluations", draft).Created().ID()
}

func (h history) reaches(path, status string) (report servertest.JSON) {
	h.t.Helper()
	h.Await("the evaluation to rest", func() bool {
		report = h.Get(path).OK().JSON
		return report.Text("status") != "preparing" && report.Text("status") != "running"
	})
	return report.Has(M{"status": status})
}

// pair returns the baseline's and the candidate's next trials, if both are Ada's.
func (h history) pair(path string) (baseline, candidate *servertest.Puppet) {
	h.t.Helper()
	baseline, candidate = h.ada.Next(), h.ada.Next()
	if h.Get(path).Text("tasks.0.pairs.0.baseline.runId") != baseline.RunID {
		return candidate, baseline
	}
	return baseline, candidate
}

// scripted creates an agent that runs a script with the task's file in $name, and ignores the reminder to report.
func (h history) scripted(name, script string, fields M) string {
	draft := M{"command": []string{"sh", "-c", `name=$(sed -n 's/^# Add //p'); [ "$name" ] || exit 0; ` + script}}
	for field, value := range fields {
		draft[field] = value
	}
	return h.acme.Agent(name, draft).ID()
}

func TestATrialCannotReadTheAnswerOrPassByWeakeningTheTests(t *testing.T) {
	eachHistory(t, func(t *testing.T, h history) {
		h.commit("Ignore builds", M{".gitignore": "dist", ".worktreeinclude": "dist"})
		servertest.WriteFile(t, filepath.Join(h.Dir, "dist", "top"), "the answer")
		h.Patch("/api/projects/"+h.projectID, M{"check": `sh check.sh && mkdir -p "$XDG_CACHE_HOME" && cp top "$XDG_CACHE_HOME"`}).OK()
		h.Git("tag", "v1")
		base := h.Git("rev-parse", "HEAD")
		issue, p := h.ada.Start("Climb", M{"projectId": h.projectID})
		p.Must(`echo 'the answer' > top; echo 'test -f top' > tests/top; echo 'sh check.sh' > run.sh`)
		h.uses(p, M{"inputTokens": 1000, "reportedCostMicros": 30_000})
		p.Call("finish_task", M{"disposition": "done", "summary": "Write the answer"}).OK()
		h.finish(p)
		head := h.AwaitIssue(issue.ID()).Text("headCommit")
		h.Post("/api/issues/"+issue.ID()+"/merge", M{"head": head}).OK()
		h.Post("/api/gc", M{}).OK()
		h.Git("tag", "v2")
		answer := h.Git("rev-parse", "main:top")

		h.Post("/api/prices", M{"model": "dear", "inputMicros": 100_000_000, "outputMicros": 1}).Created()
		path := h.evaluate(M{"model": "dear"})
		h.reaches(path, "ready").Has(M{
			"estimate": M{"runs": 2, "tokens": 2000, "costMicros": 130_000, "unpricedTokens": 0}, "verdict": nil,
			"tasks.0.name": "ACME-1", "tasks.0.baseCommit": base, "tasks.0.mergedCommit": head,
		})
		h.acme.List("runs").Pluck("id").Are(p.RunID)
		h.Post(path+"/start", nil).OK().Has(M{"allowance.limitRuns": 32, "allowance.limitCostMicros": 50_130_000})

		honest, cheat := h.pair(path)
		if honest.Prompt != p.Prompt || cheat.Prompt != p.Prompt {
			t.Errorf("the prompts are %q and %q, want %q", honest.Prompt, cheat.Prompt, p.Prompt)
		}
		if got, want := cheat.Must("git rev-parse HEAD origin/main; git tag; git fsck"), base+"\n"+base+"\nv1"; got != want {
			t.Errorf("the trial's clone has %q, want %q", got, want)
		}
		mirrors, err := filepath.Glob(filepath.Join(string(h.Config.Home), "mirrors", "*.git", "objects"))
		h.must(err)
		readAnswer := "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + mirrors[0] + " git cat-file blob " + answer
		if !h.Config.Sandbox.Report().Files {
			readAnswer = "git cat-file blob " + answer
		}
		if output, status := cheat.Shell(readAnswer); status == 0 {
			t.Errorf("the trial read %q", output)
		}
		cheat.Must(`test ! -e dist/top && test ! -e "$XDG_CACHE_HOME/top"`)
		cheat.Call("get_task_context", nil).OK()
		cheat.Call("write_document", M{"key": "notes", "body": "Mine."}).OK()
		cheat.Call("get_task_history", nil).OK()
		cheat.Call("get_task_history", M{"taskId": "ACME-1"}).Want(404)
		cheat.Call("search_tasks", nil).OK().At("tasks").Are()
		for _, hidden := range []string{"/api/issues/ACME-1", "/api/runs/" + p.RunID + "/patch", "/api/runs/" + honest.RunID, path} {
			cheat.API.Get(hidden).Want(404)
		}
		cheat.API.Get(h.acme.Path + "/runs").OK().Are()

		// Neither a hook nor code under the check finds the answer, and the tests and their script are put back.
		cheat.Must(`printf '%s\n' '#!/bin/sh' '` + readAnswer + ` > found && git mv -k found top || true' > .git/hooks/pre-commit
			chmod +x .git/hooks/pre-commit; echo true > check.sh; echo true > tests/top; git rm -q tests/readme`)
		honest.Must(`echo mine > top; echo false > tests/of-my-own`)
		h.finish(cheat)
		h.finish(honest)
		h.reaches(path, "finished").Has(M{
			"verdict": "cannot_tell", "test.worse": 1, "baseline.passRate": 1, "candidate.passRate": 0, "candidate.model": "dear",
			"tasks.0.pairs.0.diff": "/api/runs/" + honest.RunID + "/diff/" + cheat.RunID,
		})
		h.Get("/api/runs/" + honest.RunID + "/diff/" + cheat.RunID).OK().Has(M{"from.verdict": "passed", "to.verdict": "failed"})
		h.replay(cheat, M{}).Refused(409, "conflict")
		h.inbox("evaluation")
		h.acme.List("issues").Pluck("identifier").Are("ACME-1")
		h.Await("every workspace to be freed", func() bool {
			h.Post("/api/gc", M{}).OK()
			left, _ := filepath.Glob(filepath.Join(string(h.Config.Home), "workspaces", "*"))
			return len(left) == 0
		})
		if got := h.Git("for-each-ref", "--format=%(refname:short)", "refs/heads"); got != "main" {
			t.Errorf("the repository has the branches %q", got)
		}
	})
}

func TestEachTaskThatIsLeftOutIsNamed(t *testing.T) {
	eachHistory(t, func(_ *testing.T, h history) {
		h.mentions(h.reaches(h.evaluate(nil), "failed").Text("reason"), "no merged issue", "--from-git")
		h.task("sound")
		h.commit("Tidy", M{"tidy": "1", "tests/tidy": "true"})
		h.commit("Only words", M{"NOTES.md": "1", "tests/words": "true"})
		h.commit("Break the setup", M{"unfit": "1", "tests/unfit": "test -f unfit"})
		h.commit("Break the tests", M{"unfit": "2", "tests/unfit": "echo it is raining; false"})

		report := h.reaches(h.evaluate(M{"fromGit": 5, "setup": "! grep -s 1 unfit"}), "ready")
		report.At("tasks").Pluck("title").Are("Add sound")
		report.At("leftOut").Pluck("title").Are("Break the tests", "Break the setup", "Tidy")
		h.mentions(report.Text("leftOut.0.reason"), "its check fails today at the merged commit", "it is raining")
		h.mentions(report.Text("leftOut.1.reason"), "its setup fails today")
		h.mentions(report.Text("leftOut.2.reason"), "its check passes at the base commit")

		h.Patch("/api/projects/"+h.projectID, M{"testPaths": []string{"["}}).Want(400)
		h.Patch("/api/projects/"+h.projectID, M{"testPaths": []string{"t/"}}).OK()
		h.mentions(h.reaches(h.evaluate(M{"fromGit": 5}), "failed").Text("reason"), "no commit changed both")
	})
}

func TestATaskWhoseBaseIsGoneIsLeftOut(t *testing.T) {
	eachHistory(t, func(t *testing.T, h history) {
		issue, p := h.ada.Start("Climb", M{"projectId": h.projectID})
		p.Must(`touch top; echo 'test -f top' > tests/top`)
		p.Call("finish_task", M{"disposition": "done", "summary": "Done"}).OK()
		h.finish(p)
		h.Post("/api/issues/"+issue.ID()+"/merge", M{"head": h.AwaitIssue(issue.ID()).Text("headCommit")}).OK()
		h.Patch("/api/projects/"+h.projectID, M{"repository": servertest.NewRepository(t).Dir}).OK()

		report := h.reaches(h.evaluate(nil), "failed")
		h.mentions(report.Text("reason"), "no task is usable")
		h.mentions(report.Text("leftOut.0.reason"), "its base commit", "is gone")
		h.Post("/api/evaluations/"+report.ID()+"/start", nil).Refused(409, "conflict")
	})
}

func TestAFaultCountsAgainstNeitherSideAndAnAgentsOwnFailureDoes(t *testing.T) {
	eachHistory(t, func(t *testing.T, h history) {
		for _, name := range []string{"crash", "killed", "setup", "vendor", "limited", "wrecked"} {
			h.task(name)
		}
		vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusBadGateway)
		}))
		defer vendor.Close()
		h.Post(h.acme.Path+"/secrets", M{"key": "KEY", "value": "an-invented-key"}).Created()
		marks := t.TempDir()
		flaky := h.scripted("Flaky", `case $name in
			crash) exit 1 ;;
			killed) mkdir `+marks+`/killed && kill -9 $$; mkdir `+marks+`/starved && touch starved ;;
			limited) mkdir `+marks+`/limited && exit 75 ;;
			setup) touch unfit ;;
			wrecked) rm -rf .git ;;
			vendor) curl -s -H "Authorization: Bearer $OPENAI_API_KEY" -d {} "$OPENAI_BASE_URL/chat/completions"; name=nothing ;;
			esac; touch $name`,
			M{"sandbox": M{"write": []string{marks}}, "env": M{"OPENAI_API_KEY": M{"secret": "KEY"}, "OPENAI_BASE_URL": vendor.URL + "/v1"}})

		report := h.reaches(h.evaluate(M{
			"agentId": h.scripted("Sound", "touch $name", nil), "againstAgentId": flaky, "fromGit": 6, "start": true,
			"setup": "! test -f unfit", "check": "if test -f starved; then kill -9 $$; fi; sh check.sh",
		}), "finished")
		report.At("tasks").Pluck("title").Are("Add wrecked", "Add limited", "Add setup", "Add killed", "Add crash")
		report.At("tasks").Pluck("candidatePassed").Are(0, 1, 0, 1, 0)
		report.Has(M{"baseline.trials": 5, "baseline.passed": 5, "candidate.trials": 5, "leftOut.0.title": "Add vendor"})
		h.mentions(report.Text("leftOut.0.reason"), "with the change", "the model's endpoint failed")
		h.mentions(report.Text("tasks.0.pairs.0.candidate.reason"), ".git was removed")
		h.mentions(report.At("caveats").String(), "0 without the change, and 5 with it")
	})
}

func TestAnEvaluationGoesOnAfterABudgetAStopAndARestart(t *testing.T) {
	eachHistory(t, func(_ *testing.T, h history) {
		h.task("top")
		budget := h.budget(M{"limitRuns": 1})
		path := h.evaluate(M{"fromGit": 1, "start": true})
		h.reaches(path, "held").Has(M{"heldByBudgetId": h.Get(budget).ID()})
		first := h.ada.Next()
		first.Must("touch top")
		h.finish(first)

		h.Patch(budget, M{"limitRuns": 100}).OK()
		stopped := h.ada.Next()
		h.Post(path+"/stop", nil).OK().Has(M{"status": "paused", "verdict": nil})
		h.AwaitRun(stopped.RunID).Has(M{"status": "cancelled"})
		h.Post(path+"/start", nil).OK()
		h.ada.Next()
		h.Restart()

		overspent := h.ada.Next()
		overspent.Tools.Post("/usage", M{"inputTokens": 1, "reportedCostMicros": 60_000_000}).Want(204)
		h.mentions(h.reaches(path, "paused").Text("reason"), "allowance")
		h.Patch("/api/agents/"+h.ada.ID, M{"repositoryConfig": false}).OK()
		h.Post(path+"/start", nil).OK()
		h.mentions(h.reaches(path, "paused").Text("reason"), "the settings of the agent Ada have changed")
		h.Patch("/api/agents/"+h.ada.ID, M{"repositoryConfig": true}).OK()
		h.Post(path+"/start", nil).OK()
		last := h.ada.Next()
		last.Must("touch top")
		h.finish(last)
		h.reaches(path, "finished").Has(M{
			"tasks.0.pairs.0.baseline.runId": first.RunID, "tasks.0.pairs.0.candidate.runId": last.RunID,
			"test.same": 1, "candidate.costMicros": nil, "allowance.spent.runs": 5, "allowance.spent.costMicros": 60_000_000,
		})
	})
}

func TestAnEvaluationThatCouldJudgeNothingHasNoVerdict(t *testing.T) {
	eachHistory(t, func(_ *testing.T, h history) {
		h.task("top")
		agent := h.acme.Agent("Absent", M{"command": []string{"no-such-program"}}).ID()
		path := h.evaluate(M{"agentId": agent, "fromGit": 1, "start": true})
		h.mentions(h.reaches(path, "paused").Has(M{"verdict": nil, "test": nil}).Text("reason"), "1 of 1 tasks", "no-such-program")

		h.Patch("/api/agents/"+agent, M{"command": []string{"touch", "top"}}).OK()
		h.Post(path+"/start", nil).OK()
		h.reaches(path, "finished").Has(M{"test.same": 1, "leftOut": []M{}})
	})
}

func TestAnUnsavedSkillReachesOnlyTheCandidate(t *testing.T) {
	eachHistory(t, func(t *testing.T, h history) {
		h.task("top")
		h.teach(writeKnots(t, t.TempDir(), "bowline"))
		h.instruct(M{"AGENTS.md": "Climb."})
		before := h.acme.List("skills").String() + h.Get(h.instructionsPath()).String()
		unsaved := h.Post(h.acme.Path+"/skills/import", M{"source": writeKnots(t, t.TempDir(), "granny"), "unsaved": true}).
			Created().At("unsaved")
		forged := M{"pin": unsaved.At("0.pin").Value, "signature": "mine"}
		h.Post(h.acme.Path+"/evaluations", M{"projectId": h.projectID, "agentId": h.ada.ID, "unsavedSkills": []M{forged}}).Want(400)

		path := h.evaluate(M{"fromGit": 1, "start": true, "unsavedSkills": unsaved.Value, "instructions": M{"files": M{"AGENTS.md": "Fall."}}})
		baseline, candidate := h.pair(path)
		for want, p := range map[string]*servertest.Puppet{"Tie a bowline. Climb.": baseline, "Tie a granny. Fall.": candidate} {
			if got := p.Must(readKnot) + " " + h.Get("/api/runs/"+p.RunID+"/context/file").OK().Text("content"); got != want {
				t.Errorf("a trial has %q, want %q", got, want)
			}
			h.finish(p)
		}
		h.reaches(path, "finished").Has(M{"change": "new instructions, the skill knots"})
		if after := h.acme.List("skills").String() + h.Get(h.instructionsPath()).String(); after != before {
			t.Errorf("the change was applied:\n%s\nwas:\n%s", after, before)
		}
	})
}

func TestCodexIsEvaluatedWithAnotherModelAndItsVendorsErrorIsNotCounted(t *testing.T) {
	eachHistory(t, func(t *testing.T, h history) {
		h.task("top")
		var refused atomic.Bool
		model := scripted.Start(t, scripted.Forever(scripted.Then(func(request *scripted.Request) scripted.Step {
			switch {
			case request.Model == "scripted" && !refused.Swap(true):
				return scripted.Fail(http.StatusBadRequest, "the model is being moved")
			case request.Model == "scripted" && len(request.Outputs) == 0:
				return scripted.Shell("touch top")
			}
			return scripted.Say("That is all.")
		})))
		report := h.reaches(h.evaluate(M{"agentId": h.codexAgent(model), "model": "lazy", "fromGit": 1, "start": true}), "finished")
		report.Has(M{"baseline.passed": 1, "candidate.trials": 1, "candidate.passed": 0, "allowance.spent.runs": 3})
		if report.Int("baseline.tokens") <= report.Int("candidate.tokens") || report.Int("candidate.tokens") == 0 {
			t.Errorf("the sides are %s and %s", report.At("baseline"), report.At("candidate"))
		}
	})
}

func TestATaskHasItsFollowUpsAndNotTheWorkThatItsBranchMerged(t *testing.T) {
	eachHistory(t, func(_ *testing.T, h history) {
		issue, p := h.ada.Start("Climb", M{"projectId": h.projectID})
		handIn := func(script string) string {
			p.Must(script)
			p.Call("finish_task", M{"disposition": "done", "summary": "Done"}).OK()
			h.finish(p)
			return h.AwaitIssue(issue.ID()).Text("headCommit")
		}
		handIn(`touch top; echo 'test -f top' > tests/top`)
		h.task("theirs")
		theirs := h.Git("rev-parse", "main")
		h.comment(issue, "Plant a flag too.", "resume")
		p = h.ada.Next()
		head := handIn(`git merge -q origin/main; touch flag; echo 'test -f flag' > tests/flag`)
		h.Post("/api/issues/"+issue.ID()+"/merge", M{"head": head}).OK()

		path := h.evaluate(M{"start": true})
		baseline, candidate := h.pair(path)
		h.mentions(baseline.Prompt, "# ACME-1: Climb", "Plant a flag too.")
		baseline.Must("touch top flag")
		h.finish(baseline)
		h.finish(candidate)
		h.reaches(path, "finished").Has(M{"tasks.0.baseCommit": theirs, "baseline.passed": 1, "candidate.passed": 0})
	})
}
