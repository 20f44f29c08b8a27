package console_test

import (
	"testing"

	"github.com/belay/belay/internal/forge/forgetest"
	"github.com/belay/belay/internal/testenv/servertest"
)

func TestAForgeIsAddedSignedInToAndDeletedThroughItsForms(t *testing.T) {
	s, f := servertest.Start(t, ""), forgetest.GitHub(t)
	pat, bot := f.User("pat"), f.User("bot")
	acme := s.Company("Acme")
	project := acme.Project("App", M{"repository": f.Repo(pat, forgetest.RepoOptions{}).Remote(), "pullRequests": true})
	agent := acme.Agent("Ada", M{"command": []string{"sh", "-c", "echo hello > hello.txt"}})
	b := signedIn(t, s, s.Caller)
	b.open("/c/ACME/forges/new")
	b.fill("Address", f.URL)
	b.fill("Token", "wrong")
	b.press("Add forge")
	b.sees(f.URL + " does not accept the credential")
	b.inspect("forge-new")
	b.submit("Add forge", "Token", pat.Token)
	b.sees(pat.Login, "The forge's own")

	acme.Issue("Greet", M{"projectId": project.ID(), "assigneeAgentId": agent.ID()})
	s.AwaitIssue("ACME-1")
	s.Get("/api/issues/ACME-1/pull-request").OK().Has(M{"pullRequest.number": 1})
	b.press("Sign in with a token")
	b.submit("Sign in", "Token", bot.Token)
	b.sees(bot.Login)
	b.send("Save forge", "Label", "agent")
	forge := acme.List("forges").At("0").Has(M{"label": "agent", "account": bot.Login})
	b.inspect("forge")
	acme.List("dependents?id=" + forge.ID()).Pluck("name").Are("ACME-1")

	b.open("/c/ACME/issues/ACME-1")
	b.sees("Pull request #1 (open)")
	b.open("/c/ACME/forges/" + forge.ID())
	b.submit("Delete forge")
	b.sees("No forges yet")
}
