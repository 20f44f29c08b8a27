// Package forge_test runs a real server against a forge: the stand-in for GitHub with SQLite, and a real Gitea with PostgreSQL.
package forge_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgetest"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv/servertest"
)

type (
	M     = servertest.M
	JSON  = servertest.JSON
	files = forgetest.Files
)

func TestMain(m *testing.M) { servertest.Main(m) }

// team is a company whose project is a checkout of a repository on the forge. Pat owns that, and the bot can write to it.
type team struct {
	*servertest.Server
	t        *testing.T
	forge    *forgetest.Forge
	pat, bot *forgetest.User
	repo     *forgetest.Repo
	checkout servertest.Repository
	acme     servertest.Company
	ada      *servertest.PuppetAgent

	forgePath, projectID string
}

func quickPolls(c *server.Config) { c.ForgePoll, c.ForgeSettle = 250*time.Millisecond, 30*time.Second }

// each runs a test on both forges.
func each(t *testing.T, repo forgetest.RepoOptions, test func(*testing.T, *team)) {
	t.Helper()
	t.Parallel()
	forgetest.Each(t, func(t *testing.T, f *forgetest.Forge) {
		var databaseURL string
		if f.Kind == forge.Gitea {
			databaseURL = servertest.Postgres(t)
		}
		test(t, newTeam(t, f, databaseURL, repo))
	})
}

// onGitHub is for a test of something that does not depend on the kind of forge.
func onGitHub(t *testing.T, repo forgetest.RepoOptions) *team {
	t.Helper()
	t.Parallel()
	return newTeam(t, forgetest.GitHub(t), "", repo)
}

func newTeam(t *testing.T, f *forgetest.Forge, databaseURL string, repo forgetest.RepoOptions) *team {
	t.Helper()
	c := &team{Server: servertest.Start(t, databaseURL, quickPolls), t: t, forge: f, pat: f.User("pat"), bot: f.User("bot")}
	c.repo = f.Repo(c.pat, repo)
	c.repo.Grant(c.bot, forgetest.Write)
	c.checkout = servertest.NewRepository(t)
	c.checkout.Git("remote", "add", "origin", c.repo.Remote())
	c.pullMain()
	c.acme = c.Company("Acme")
	c.ada = c.acme.PuppetAgent("Ada", nil)
	c.projectID = c.acme.Project("App", M{"repository": c.checkout.Dir}).ID()
	added := c.Post(c.acme.Path+"/forges", M{"name": "work", "kind": f.Kind, "url": f.URL, "credential": M{"token": c.bot.Token}}).Created()
	c.forgePath = "/api/forges/" + added.ID()
	return c
}

func (c *team) pullMain() {
	c.checkout.Git("fetch", "--quiet", c.repo.DirectRemote(c.pat), "+main:refs/remotes/origin/main")
	c.checkout.Git("reset", "--quiet", "--hard", "origin/main")
}

// finish has the agent run a script and report.
func finish(p *servertest.Puppet, script, disposition, summary string) {
	p.Must(script)
	p.Call("finish_task", M{"disposition": disposition, "summary": summary}).OK()
	p.Exit(0)
}

// work has an issue's agent run a script and report done, and returns the issue's id.
func (c *team) work(script string, fields M) string {
	c.t.Helper()
	draft := M{"projectId": c.projectID, "openPullRequest": true}
	for name, value := range fields {
		draft[name] = value
	}
	issue, p := c.ada.Start("Add a greeting", draft)
	finish(p, script, "done", "Add the greeting")
	return issue.ID()
}

// sent returns the issue once it has no run, and its pull request is up to date or has a problem. An answer that came too late is
// no such problem: it depends on the machine's load, and Belay asks again.
func (c *team) sent(id string) (issue JSON) {
	c.t.Helper()
	c.AwaitIssue(id)
	c.Await("the forge to answer in time", func() bool {
		issue = c.Get("/api/issues/" + id + "/pull-request").OK().JSON
		return !strings.Contains(issue.String(), context.DeadlineExceeded.Error())
	})
	return issue
}

// opened is work, up to the pull request.
func (c *team) opened(script string) (string, *forgetest.Issue) {
	c.t.Helper()
	id := c.work(script, nil)
	return id, c.pullOf(id)
}

func (c *team) pullOf(id string) *forgetest.Issue {
	c.t.Helper()
	issue := c.sent(id)
	if strings.Contains(issue.At("pullRequest").String(), "problem") {
		c.t.Fatalf("the pull request has a problem: %s", issue.At("pullRequest"))
	}
	return c.repo.Issue(int64(issue.Int("pullRequest.number")))
}

// shows waits until the issue's JSON has each of the texts, and returns the issue.
func (c *team) shows(id string, texts ...string) (issue JSON) {
	c.t.Helper()
	c.Await(fmt.Sprint("the issue to show ", texts), func() bool {
		issue = c.Get("/api/issues/" + id).JSON
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(issue.String(), text) })
	})
	return issue
}

// requested waits for so many more requests that match.
func (c *team) requested(count int, match forgetest.Match) {
	c.t.Helper()
	want := len(c.forge.Requests(match)) + count
	c.Await("more requests", func() bool { return len(c.forge.Requests(match)) >= want })
}

// reread waits until the pull request has been read from start to end once more.
func (c *team) reread(pull *forgetest.Issue) {
	c.t.Helper()
	c.requested(2, forgetest.Route("GET", fmt.Sprint("/pulls/", pull.Number)))
}

// polled waits until a whole poll for labels and mentions has been made.
func (c *team) polled() {
	c.t.Helper()
	c.requested(2, forgetest.Route("GET", c.repo.Name))
}

func (c *team) runs(id string) int { return len(c.acme.List("runs?issueId=" + id).Items()) }

func (c *team) notices() JSON { return c.acme.List("inbox?kind=forge") }

// notice waits for the inbox to have a notice about the forge, which must be its only one.
func (c *team) notice(phrases ...string) {
	c.t.Helper()
	c.Await("a notice", func() bool { return len(c.notices().Items()) > 0 })
	if all := c.notices(); len(all.Items()) != 1 {
		c.t.Fatalf("want one notice, got %s", all)
	}
	has(c.t, c.notices().String(), phrases...)
}

func has(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%.3000s", phrase, text)
		}
	}
}

func lacks(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q is in:\n%.3000s", phrase, text)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// belays returns the comments that Belay wrote.
func belays(on *forgetest.Issue) []forge.Comment {
	return slices.DeleteFunc(on.Comments(), func(c forge.Comment) bool { return !forge.IsMarked(c.Body) })
}

// thread returns what was said on a file's lines, oldest first.
func thread(pull *forgetest.Issue, path string) (bodies []string) {
	for _, review := range pull.Reviews() {
		for _, line := range review.Lines {
			if line.Path == path {
				bodies = append(bodies, line.Body)
			}
		}
	}
	return bodies
}
