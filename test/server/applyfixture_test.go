package server_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

const acmeHeader = "version: 1\ncompany: {name: Acme}\n"

// team builds the body of a request to apply the files. The options may be dryRun, locked and update.
func (files sourceFiles) team(options ...string) M {
	var list []M
	for _, path := range slices.Sorted(maps.Keys(files)) {
		list = append(list, M{"path": path, "text": files[path], "executable": strings.HasPrefix(files[path], "#!")})
	}
	request := M{"files": list}
	for _, option := range options {
		request[option] = true
	}
	return request
}

func (c climb) apply(files sourceFiles, options ...string) servertest.Reply {
	c.t.Helper()
	return c.Post("/api/apply", files.team(options...))
}

// edited is the files with one text replaced in one of them.
func (files sourceFiles) edited(t *testing.T, path, old, replacement string) sourceFiles {
	t.Helper()
	if !strings.Contains(files[path], old) {
		t.Fatalf("%s does not hold %q:\n%s", path, old, files[path])
	}
	edited := maps.Clone(files)
	edited[path] = strings.Replace(files[path], old, replacement, 1)
	return edited
}

// planned has a line for each change: its action, its entry and its fields.
func planned(applied servertest.JSON) (lines []string) {
	for _, change := range applied.At("changes").Items() {
		line := change.Text("action") + " " + change.Text("kind") + " " + change.Text("name") + ":"
		for _, field := range change.At("fields").Items() {
			line += " " + field.Text("field")
		}
		lines = append(lines, line)
	}
	return lines
}

func (c climb) wantPlan(applied servertest.Reply, want ...string) {
	c.t.Helper()
	if got := planned(applied.OK().JSON); !slices.Equal(got, want) {
		c.t.Errorf("the plan is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// state is all that an apply could change.
func (c climb) state() string {
	c.t.Helper()
	state := c.Get("/api/companies").OK().String()
	for _, route := range []string{"export", "activity?limit=500", "connector-runtimes"} {
		state += c.acme.List(route).String()
	}
	return state
}

// emptyHome is another server, on the same kind of database.
func (c climb) emptyHome() *servertest.Server {
	if c.Config.DatabaseURL == "" {
		return servertest.Start(c.t, "")
	}
	return servertest.Start(c.t, servertest.Postgres(c.t))
}

// wholeTeam has one of everything.
func wholeTeam(shop *service) sourceFiles {
	return sourceFiles{
		"belay.yaml": acmeHeader + `projects:
  - {name: Wall, check: "true"}
skills:
  - {key: knots, folder: skills/knots}
connectors:
  - {name: versioned, folder: tool}
connections:
  - {name: shop, transport: mcp_remote, url: "` + shop.URL + `", toolPrefix: s_}
  - {name: local, transport: cli, connector: versioned, availability: origin, inboundAgent: Bo}
agents:
  - name: Bo
    reportsTo: cy
    command: ["true"]
    model: small
    env: {COLOUR: private-blue}
    instructions: {file: bo.md}
    skills: [knots]
    grants: [{effect: include, connection: shop, risk: read}]
  - name: Cy
routines:
  - title: Inspect
    assignee: Bo
    project: Wall
    triggers: [{kind: webhook}, {kind: cron, cronExpression: "0  9 * * *"}]
budgets:
  - {name: Runs, agent: Bo, limitRuns: 5}
`,
		"bo.md": "Climb.\n", "skills/knots/SKILL.md": skillText("knots"), "tool/run.sh": "#!/bin/sh\necho 1\n",
		"tool/belay-connector.yaml": "key: versioned\nversion: 1.0.0\nruntime: {kind: " +
			"binary}\ncli:\n  entry: run.sh\n  commands: [{name: version, risk: read}]\n",
	}
}
