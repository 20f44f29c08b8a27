package console_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAFirstVisitLeadsToARunningTaskOnOnePage(t *testing.T) {
	s, repository := servertest.Start(t, ""), servertest.NewRepository(t)
	b := signedIn(t, s, s.Caller)
	b.inspect("first-task")
	b.submit("Start the task", "Repository", "my/project", "Task", "Say hello\n\nIn a file.")
	b.toldAt("API key", "Paste an API key")
	b.press("A command")
	b.submit("Start the task", "Shell command", "echo hello >hello.txt")
	b.toldAt("Repository", "Repository must be an absolute path")
	b.submit("Start the task", "Repository", repository.Dir+"-mistyped")
	b.toldAt("Repository", "no such folder")
	b.press("Add a check")
	b.submit("Start the task", "Repository", repository.Dir, "Check", "test -s hello.txt")
	b.sees("TASK-1 Say hello", "The check passed")
	if got := repository.Git("show", "belay/TASK-1:hello.txt"); strings.TrimSpace(got) != "hello" {
		t.Errorf("the branch has %q", got)
	}
}

func TestAFirstTaskGivesEachProgramItsKeyOrItsLogin(t *testing.T) {
	s := servertest.Start(t, "")
	acme, v, site := s.Company("Acme"), visitorFor(t, s.Caller), servertest.NewRepository(t).Dir
	// A used-up budget keeps the real programs from starting.
	s.Post(acme.Path+"/budgets", M{"limitRuns": 1}).Created()
	_, p := acme.PuppetAgent("dev", nil).Start("Use up the budget", nil)
	p.Exit(0)
	for i, want := range []M{
		{"provider": "codex", "env": M{"OPENAI_API_KEY": M{"secret": "OPENAI_API_KEY"}}},
		{"provider": "claude", "env": M{"ANTHROPIC_API_KEY": M{"secret": "ANTHROPIC_API_KEY"}}},
		{"provider": "acp", "env": M{"GEMINI_API_KEY": M{"secret": "GEMINI_API_KEY"}}},
		{"provider": "claude", "auth": "login", "name": "claude_2"},
	} {
		form := M{"companyId": acme.ID, "repository": site, "provider": want["provider"], "task": "Greet"}
		form["key"], form["login"] = "invented", want["auth"] != nil
		v.wants(200, "POST", "/start", servertest.Encode(form))
		agent := acme.List("agents").At(strconv.Itoa(i + 1)).Has(want)
		acme.List("issues").At("0").Has(M{"assigneeAgentId": agent.ID(), "status": "todo"})
	}
	acme.List("projects").Pluck("repository").Are(site)
	visitorFor(t, person(s, acme, "owner")).wants(403, "POST", "/start", `{}`)
}
