package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

const reportPage = "/c/ACME/evaluations/ACME-1"

// prepareEvaluation makes ACME-1, an evaluation of an agent that does each task against one that does only the first. Each title is a
// commit that counts as a task, and one more commit is left out.
func prepareEvaluation(t *testing.T, s *servertest.Server, titles ...string) servertest.Company {
	acme, repo := s.Company("Acme"), servertest.NewRepository(t)
	repo.Commit("check.sh", "for t in tests/*.sh; do sh $t || exit 1; done\n")
	commit := func(name, test, message string) {
		servertest.WriteFile(t, repo.Dir+"/"+name, "")
		servertest.WriteFile(t, repo.Dir+"/tests/"+name+".sh", test)
		repo.Git("add", ".")
		repo.Git("commit", "-m", message)
	}
	commit("first", "test -e first", "Start")
	for i, title := range titles {
		commit(fmt.Sprint("f", i), fmt.Sprint("test -e f", i), title)
	}
	commit("idle", "true", "Tidy up: "+titles[0])
	agent := func(name, script string) string {
		return acme.Agent(name, M{"command": []string{"sh", "-c", script}}).ID()
	}
	s.Post(acme.Path+"/evaluations", M{
		"projectId": acme.Project("Fetch", M{"repository": repo.Dir, "check": "sh check.sh"}).ID(), "fromGit": len(titles),
		"agentId": agent("careful", "touch f0 f1 f2 f3 f4 f5 f6"), "againstAgentId": agent("hasty", "touch f0"),
	}).Created()
	return acme
}

func awaitEvaluation(s *servertest.Server, status string) {
	s.Await("an evaluation that is "+status, func() bool { return s.Get("/api/evaluations/ACME-1").Text("status") == status })
}

func TestAReportFollowsItsEvaluationAndOffersWhatARoleMayDo(t *testing.T) {
	testenv.Slow(t)
	s := servertest.Start(t, "")
	acme := prepareEvaluation(t, s, planted, "Retry a download")
	v, member, viewer := visitorFor(t, s.Caller), visitorFor(t, person(s, acme, "member")), visitorFor(t, person(s, acme, "viewer"))
	awaitEvaluation(s, "ready")
	v.reads(reportPage, "The estimate is 4 runs", "allowance. Start", "Left out", "Tidy up", "What a verdict does not prove")
	member.reads(reportPage, "Only an owner can start it")
	member.lacks(reportPage, "allowance. Start")

	budget := s.Post(acme.Path+"/budgets", M{"name": "Tight", "limitRuns": 1}).Created().ID()
	s.Post("/api/evaluations/ACME-1/start", nil).OK()
	awaitEvaluation(s, "held")
	member.reads(reportPage, "Waiting for a budget", "The budget Tight", "Stop")
	if strings.Contains(viewer.wants(200, "GET", reportPage, "").body, "/send/") {
		t.Error("a viewer is offered a form")
	}
	s.Post("/api/evaluations/ACME-1/stop", nil).OK()
	v.reads(reportPage, "Paused", "A person stopped the evaluation", "Resume")
	s.Delete("/api/budgets/" + budget).OK()
	s.Post("/api/evaluations/ACME-1/start", nil).OK()
	awaitEvaluation(s, "finished")

	for _, page := range []string{reportPage, "/c/ACME/issues/ACME-1"} {
		viewer.reads(page, "Cannot tell with this many tasks", "Pass rate 100% (2 of 2) 50% (1 of 2)", "0 better, 1 worse, 1 the same",
			"Retry a download Passed Failed Compare")
	}
	s.Tamper("UPDATE evaluations SET reason = $1", "a reason: "+planted)
	v.inert(reportPage)
	v.reads(reportPage, "A reason: "+planted)
	v.reads("/c/ACME/evaluations", "ACME-1 Cannot tell careful against the agent hasty", "100% → 50%")
	v.reads("/c/ACME/", "The evaluation ACME-1 has its verdict", "Read the report")
	v.reads(v.linkOn("/c/ACME/", "/c/ACME/evaluations/"), "Each task's pair")
	v.reads("/c/ACME/audit?entityId="+s.Get("/api/issues/ACME-1").ID(),
		"created the evaluation ACME-1", "started the evaluation ACME-1", "stopped the evaluation ACME-1")
	trial := v.linkOn(reportPage, "/c/ACME/runs/")
	v.reads(trial+"/compare", "This is a trial of the evaluation ACME-1", "cannot be replayed")
	v.lacks(trial+"/compare", "Without the API tools")
	v.lacks(trial+"/changes", "Review the issue's changes")
	s.Company("Other")
	v.wants(404, "GET", "/c/OTHER/evaluations/ACME-1", "")
}

func TestAnEmptyListOfEvaluationsNamesTheCommand(t *testing.T) {
	s := servertest.Start(t, "")
	s.Company("Acme")
	visitorFor(t, s.Caller).reads("/c/ACME/evaluations", "No evaluations yet", "belay eval --agent")
}

func TestAnEvaluationIsStartedAndReadInTheBrowser(t *testing.T) {
	s := servertest.Start(t, "")
	b := signedIn(t, s, s.Caller)
	acme := prepareEvaluation(t, s, "Retry a download", "Follow redirects", "Keep the query of a redirected address when it has a fragment",
		"Time out a stalled body", "Resume from an offset", "Verify a checksum", "Name the host in errors")
	awaitEvaluation(s, "ready")
	b.open("/c/ACME/evaluations")
	b.press("ACME-1")
	b.sees("Ready to start")
	b.inspect("evaluation-ready")
	b.press("Start")
	for judged := range 14 {
		s.Await("another judged trial", func() bool { return s.Get("/api/evaluations/ACME-1").Int("judgedTrials") > judged })
	}
	b.sees("too many tasks got worse", "0 better, 6 worse, 1 the same")
	b.until("an interval below zero", `document.querySelector(".interval").getBoundingClientRect().right <
		document.querySelector(".zero").getBoundingClientRect().left`)
	b.until("a mark for each task", `document.querySelectorAll(".plot circle.ring").length === 7`)
	b.inspect("evaluation")
	b.press("Compare")
	b.sees("To this run", "This is a trial of the evaluation ACME-1")
	b.open("/c/ACME/evaluations")
	b.inspect("evaluations")

	project := acme.List("projects").Text("0.id")
	b.open("/c/ACME/projects/" + project)
	b.fill("Test paths", "t/\n*.feature")
	b.press("Save project")
	b.settled()
	s.Get("/api/projects/"+project).At("testPaths").Are("t/", "*.feature")
}
