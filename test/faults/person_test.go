//go:build integration && linux

package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
)

// company is what the operator set up.
type company struct {
	id, agentID, codexID string
	// The first project's repository is a bare one. The second's is on the forge, and forgeCopy is the campaign's copy of it.
	projectID, repository     string
	forgeProjectID, forgeCopy string
	token, runnerToken        string
}

// repositories returns the folder in which to read each project's branches, by the project's id.
func (co company) repositories() map[string]string {
	return map[string]string{co.projectID: co.repository, co.forgeProjectID: co.forgeCopy}
}

// task says how the agents of an issue behave. With the zero value, which sub-issues have, they finish as soon as they can.
type task struct {
	// keepWorking is true while the agent must keep working and not finish.
	keepWorking                  bool
	stubborn, delegates, givesUp bool
	delegation                   *call
	agents                       int
	// errand, if set, is what a person does once the agent may finish.
	errand func()
	// reviewed is set once its pull request has a line comment.
	reviewed bool
	// tip is the commit that its branch was last seen at, with the issue done.
	tip string
}

// task returns the task of an issue. The caller holds mu.
func (c *campaign) task(identifier string) *task {
	if c.tasks[identifier] == nil {
		c.tasks[identifier] = &task{}
	}
	return c.tasks[identifier]
}

type identified struct{ ID, Identifier, Title, Status string }

// open starts the fleet, and sets it up from the command line.
func (c *campaign) open() {
	if c.postgres != nil {
		c.postgres.start()
	}
	for _, s := range c.servers {
		c.startServer(s)
	}
	token, err := os.ReadFile(c.servers[0].path("operator.token"))
	c.need(err)
	self, err := os.Executable()
	c.need(err)
	c.need(os.WriteFile(c.path("shop.yaml"), []byte(shopAPI), 0o600))
	co := company{token: strings.TrimSpace(string(token)), repository: c.makeRepository(self), forgeCopy: c.path("forge.git")}
	c.forge = c.openForge()
	c.do("git", "init", "--quiet", "--bare", co.forgeCopy)
	co.id = decode[identified](c, c.do("belay", "company", "add", "Acme", "--json",
		"--allowance-runs", "1000000", "--allowance-tokens", "1000000000000")).ID
	co.projectID = decode[identified](c,
		c.do("belay", "project", "add", "wall", "--repository", "file://"+co.repository, "--description", padding, "--check", c.checkCommand(),
			"--json")).ID
	co.forgeProjectID = decode[identified](c,
		c.do("belay", "project", "add", "app", "--repository", c.forge.repo.Remote(), "--pr", "--check", c.checkCommand(), "--json")).ID
	co.runnerToken = c.do("belay", "runner", "add", "fleet")
	c.company = co
	c.do("belay", "budget", "add", "all", "--period", "total", "--tokens", "1000000000000")
	c.do("belay", "connection", "add", "shop", "--url", c.shop.URL, "--openapi", c.path("shop.yaml"))
	c.feed(modelKey, "secret", "add", "OPENAI_API_KEY")
	orders := c.admitAgents()
	agent := c.do("belay", "agent", "add", "dev", "--json", "--project", "wall", "--read", self, "--write", c.path("locks"),
		"--secret", "OPENAI_API_KEY", "--base-url", c.model.url, "--allow", orders, "--", self, agentArgument, orders, c.path("locks"))
	c.company.agentID = decode[identified](c, agent).ID
	c.company.codexID = decode[identified](c, c.do("belay", "agent", "add", "codex", "--json", "--provider", "codex", "--model", "mock-model",
		"--secret", "OPENAI_API_KEY", "--base-url", c.model.url, "--write", c.path("locks"))).ID
	c.do("belay", "agent", "grant", "dev", "shop")
	c.do("belay", "agent", "grant", "codex", "shop")
	c.feed(c.forge.bot.Token, "forge", "add", "gitea", "--url", c.forge.URL, "--agent", "dev")
	for _, r := range c.runners {
		c.startRunner(r)
	}
}

func decode[T any](c *campaign, text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		c.need(fmt.Errorf("%w in %.300s", err, text))
	}
	return value
}

// request sends a request as the operator, to any server that is up.
func (c *campaign) request(method string, o order) answer {
	var base string
	c.await("a server", func() bool { base = c.someServer(c.pace.answers); return base != "" })
	return send(method, base, c.company.token, o)
}

func get[T any](c *campaign, path string) T {
	var got answer
	c.need(c.poll(patience, func() error {
		if got = c.request(http.MethodGet, order{Path: path}); got.Status != http.StatusOK {
			return fmt.Errorf("GET %s: %v", path, got)
		}
		return nil
	}))
	return decode[T](c, got.Body)
}

func (c *campaign) change(method string, leaves effect, path, body string) answer {
	made := c.newCall("", leaves)
	got, _ := c.sendUntilFinal(made, true, func() (answer, bool) {
		return c.request(method, order{Path: path, Body: strings.ReplaceAll(body, "MARK", made.mark), IdempotencyKey: made.mark}), true
	})
	return got
}

// file creates an issue, and assigns it only after recording how its agents are to behave.
func (c *campaign) file(number int) *task {
	part := &task{keepWorking: true, stubborn: number%4 == 1, delegates: number%10 == 6, givesUp: number%20 == 11}
	var project, identifier string
	switch {
	case number%3 == 0:
		project = c.company.projectID
		if number%12 != 9 { // some branches stay, for the checks at the end
			part.errand = func() { c.mergeWhenDone(identifier, number%2 == 0) }
		}
	case number%18 == 1:
		project, part.errand = c.company.forgeProjectID, func() { c.forge.mergeWhenDone(identifier, true) }
	}
	if part.delegates || part.givesUp { // these may stay blocked
		part.errand = nil
	}
	identifier = c.create(project)
	c.update(func() { c.tasks[identifier] = part })
	c.assign(identifier, c.company.agentID)
	return part
}

func (c *campaign) create(projectID string) (identifier string) {
	project := "null"
	if projectID != "" {
		project = fmt.Sprintf("%q", projectID)
	}
	made := c.change(http.MethodPost, anIssue, "/api/companies/"+c.company.id+"/issues",
		fmt.Sprintf(`{"title": "MARK", "projectId": %s}`, project))
	return decode[identified](c, made.Body).Identifier
}

func (c *campaign) assign(identifier, agentID string) {
	c.change(http.MethodPatch, noEffect, "/api/issues/"+identifier, fmt.Sprintf(`{"assigneeAgentId": %q, "status": "todo"}`, agentID))
}

// release lets an issue's agent finish.
func (c *campaign) release(part *task) {
	c.update(func() { part.keepWorking = false })
	if part.errand != nil {
		c.follow(part.errand)
	}
}

// comment adds a comment to an issue, which starts another run. With interrupt set, the live run is cancelled first.
func (c *campaign) comment(identifier string, interrupt bool) {
	c.change(http.MethodPost, aComment, "/api/issues/"+identifier+"/comments", fmt.Sprintf(`{"body": "MARK", "interrupt": %t}`, interrupt))
}

// liveRuns counts the runs that are queued or running.
func (c *campaign) liveRuns() (count int) {
	for _, status := range []string{"queued", "running"} {
		count += len(get[[]struct{}](c, "/api/companies/"+c.company.id+"/runs?limit=500&status="+status))
	}
	return count
}
