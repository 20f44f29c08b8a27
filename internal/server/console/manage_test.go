package console_test

import (
	"archive/zip"
	"bytes"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/internal/connector/oauth/oauthtest"
	"github.com/belay/belay/internal/testenv/servertest"
)

// send fills in pairs of a label and a value, presses a button, and waits for the answer.
func (b browser) send(button string, pairs ...string) {
	b.t.Helper()
	b.submit(button, pairs...)
	b.settled()
}

// submit is send for a form that leaves the page or opens a dialog.
func (b browser) submit(button string, pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.fill(pairs[i], pairs[i+1])
	}
	b.press(button)
}

// told waits for a dialog, closes it and returns its text.
func (b browser) told() string {
	b.t.Helper()
	b.until("a dialog or a refusal", `document.querySelector("dialog[open], output:not(:empty)")`)
	text := b.eval(`document.querySelector("dialog[open] pre, output:not(:empty)").textContent`).(string)
	b.eval(`document.querySelector("dialog[open]")?.close()`)
	b.settled()
	return text
}

func TestANewcomerNamesACompanyMakesAnAgentAndSeesItsFirstRunSucceed(t *testing.T) {
	s, repository := servertest.Start(t, ""), servertest.NewRepository(t)
	b := signedIn(t, s, s.Caller)
	b.press("Set up step by step")
	b.submit("Create company", "Name", "Acme", "Issue prefix", "ACME")
	b.sees("Inbox", "Give an agent its first task")
	b.inspect("first-task-in-company")
	for page, advice := range map[string]string{
		"issues": "No issues yet", "board": "No issues yet", "runs": "No runs here",
		"agents": "No agents yet", "projects": "No projects yet", "routines": "No routines yet",
		"skills": "No skills yet", "connections": "No connections yet",
		"budgets": "No budgets yet", "runners": "No other machines", "secrets": "No secrets yet", "users": "Only the operator",
	} {
		b.open("/c/ACME/" + page)
		b.sees(advice)
		b.inspect("empty-" + page)
	}
	b.open("/c/ACME/projects/new")
	b.submit("Create project", "Name", "Greeter", "Repository", repository.Dir, "Check", "test -s hello.txt")
	b.sees(repository.Dir)
	b.press("Agents")
	b.press("New agent")
	b.sees("OPENAI_API_KEY")
	b.inspect("agent-new-key")
	b.press("A command")
	b.submit("Create agent", "Shell command", "echo 'Hello, world' >hello.txt", "Name", "dev")
	b.press("Give it an issue")
	b.submit("Create issue", "Title", "Say hello")
	b.sees("The check passed")
	s.AwaitIssue("ACME-1").Has(M{"status": "done"})
	b.press("Agents")
	b.press("dev")
	b.sees("Say hello", "Succeeded")
	b.inspect("agent")

	agents := "/api/companies/" + s.Get("/api/companies").Text("0.id") + "/agents"
	b.open("/c/ACME/agents/new?provider=claude")
	b.submit("Save the key", "API key", "an-invented-key")
	b.sees("Secret with the key")
	b.inspect("agent-new")
	b.submit("Create agent", "Name", "keyed", "Model", "small")
	b.sees("No work yet")
	b.open("/c/ACME/agents/new")
	b.press("Use your login")
	b.sees("belay login codex")
	b.submit("Create agent", "Name", "subscribed")
	b.sees("No work yet")
	s.Get(agents).At("1").Has(M{
		"provider": "claude", "model": "small", "auth": "api_key", "env": M{"ANTHROPIC_API_KEY": M{"secret": "ANTHROPIC_API_KEY"}},
	})
	s.Get(agents).At("2").Has(M{"provider": "codex", "auth": "login"})
}

func TestAnAgentsSettingsInstructionsSkillsAndKeysAreChangedThroughItsForms(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	awkward := M{"LINES": "one\ntwo", "LITERAL": "secret:not", "PADDED": " x ", "QUOTED": `"a"`, "EMPTY": ""}
	id := acme.Agent("dev", M{"command": []string{"sh", "-c", "true\ntrue", ""}, "env": awkward}).ID()
	agent, page := "/api/agents/"+id, "/c/ACME/agents/"+id
	wall := acme.Project("Wall", nil).ID()
	acme.Project("Crag", nil)
	b := signedIn(t, s, s.Caller)

	b.press("Secrets")
	b.press("Add a secret")
	b.send("Save secret", "Key", "TOKEN", "Value", "first")
	b.press("Replace")
	b.send("Save value", "New value", "second")
	b.inspect("secrets")
	b.open(page + "/settings")
	b.eval(`document.querySelector("[name=env]").value += "\nTOKEN = secret:TOKEN\nSUM=1=1"; ` +
		`document.querySelector("[name=command]").value += " "`)
	b.press("More settings")
	b.press("Wall")
	b.send("Save settings", "Title", "Developer", "Longest run", "600",
		"Runner labels", "os=linux", "More paths to read", "/opt/one\n/opt/two")
	awkward["TOKEN"], awkward["SUM"] = M{"secret": "TOKEN"}, "1=1"
	s.Get(agent).Has(M{
		"title": "Developer", "timeoutSeconds": 600, "runnerLabels.os": "linux", "sandbox.projects": []string{wall},
		"sandbox.read": []string{"/opt/one", "/opt/two"}, "command": []string{"sh", "-c", "true\ntrue", ""},
	}).At("env").Is(awkward)
	b.press("Fallback: none")
	b.send("Save fallback", "1. Another model", "small")
	s.Get(agent).Has(M{"fallback": []M{{"model": "small"}}, "repositoryConfig": true})
	b.press("Fallback: small")
	b.send("Save fallback", "1. Another model", "")
	s.Get(agent).Has(M{"fallback": []M{}})
	b.press("Make a key")
	b.submit("Create key", "What it is for", "CI")
	key := s.As(b.told())
	key.Post("/api/agents/me/secrets/TOKEN/value", nil).OK().Has(M{"value": "second"})
	b.inspect("agent-settings")
	b.send("Revoke")
	key.Get("/api/agents/me").Want(http.StatusUnauthorized)
	b.send("Pause")
	s.Get(agent).Has(M{"status": "paused"})
	b.send("Resume")
	s.Get(agent).Has(M{"status": "active"})

	b.open(page + "/instructions")
	b.send("Save instructions", "AGENTS.md", "Be brief.\n")
	b.press("Add a file")
	b.submit("Write it", "Its path", "notes/1")
	b.send("Save instructions", "notes/1", "Use tabs.\n")
	s.Get(agent + "/instructions").At("files").Is(M{"AGENTS.md": "Be brief.\n", "notes/1": "Use tabs.\n"})
	b.inspect("agent-instructions")
	b.press("Remove this file")
	b.press("Revision 3")
	b.sees("This is the revision in force")
	b.press("Revision 2")
	b.sees("+Use tabs.")
	b.inspect("agent-revision")
	b.press("Restore this revision")
	b.sees("Revision 4", "Save instructions")
	// An edit of a version that someone else has since changed is refused, and the typed text stays in the field.
	b.fill("AGENTS.md", "Mine.")
	s.Put(agent+"/instructions", M{"files": M{"AGENTS.md": "Theirs."}}).OK()
	b.sees("Revision 5")
	b.press("Save instructions")
	b.toldAt("AGENTS.md", "Theirs.")
	b.holds("AGENTS.md", "Mine.")
	s.Get(agent + "/instructions/revisions/4").At("files").Is(M{"AGENTS.md": "Be brief.\n", "notes/1": "Use tabs.\n"})

	source := t.TempDir()
	knots := func(text string) {
		servertest.WriteFile(t, filepath.Join(source, "knots", "SKILL.md"), "---\nname: knots\ndescription: Ties knots.\n---\n"+text)
	}
	knots("Use a bowline.\n")
	servertest.WriteFile(t, filepath.Join(source, "broken", "SKILL.md"), "---\nname: [\n---\n")
	b.open("/c/ACME/skills/import")
	b.inspect("skill-import")
	b.submit("Import", "Source", source)
	if said := b.told(); !strings.Contains(said, "broken") {
		t.Errorf("the import said %q", said)
	}
	b.press("knots")
	b.sees("Use a bowline.")
	knots("Use a figure of eight.\n")
	b.press("Update from its source")
	b.told()
	b.press("What changed")
	b.sees("-Use a bowline.", "+Use a figure of eight.")
	b.inspect("skill")
	b.open("/c/ACME/skills/import")
	b.run(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{zippedSkill(t, "maps")}))
	b.press("Upload")
	b.sees("Reads maps.")
	b.inspect("skills")

	b.open(page + "/skills")
	b.send("Save skills", "knots", "Pinned to version 1", "maps", "Always the newest")
	b.inspect("agent-skills")
	b.send("Save skills", "maps", "Not assigned")
	s.Get(agent + "/skills").Are(M{"key": "knots", "versionId": s.Get("/api/skills/" + acme.List("skills").Text("0.id") + "/versions/1").ID()})
	b.press("maps")
	b.press("Delete")
	b.sees("Import skills")
	acme.List("skills").Pluck("key").Are("knots")

	b.open(page + "/settings")
	b.send("Terminate")
	s.Get(agent).Has(M{"status": "terminated"})
	b.press("Delete agent")
	b.sees("No agents yet")
	b.press("Secrets")
	b.send("Delete")
	acme.List("secrets").Are()
}

func zippedSkill(t *testing.T, name string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	file, _ := archive.Create(name + "/SKILL.md") // a buffer cannot fail
	_, _ = file.Write([]byte("---\nname: " + name + "\ndescription: Reads " + name + ".\n---\nLook closely.\n"))
	_ = archive.Close()
	path := filepath.Join(t.TempDir(), name+".zip")
	servertest.WriteFile(t, path, packed.String())
	return path
}

func TestConnectionsAreAddedSignedInToAndGrantedThroughTheirForms(t *testing.T) {
	s, ops, issuer := servertest.Start(t, ""), newShop(t, "Deploys a branch."), oauthtest.New(t)
	acme := s.Company("Acme")
	dev := acme.Agent("dev", nil).ID()
	b := signedIn(t, s, s.Caller, issuer.URL)
	b.open("/c/ACME/connections/new")
	b.inspect("connection-new")
	b.submit("Create connection", "Name", "ops", "Address", ops.url, "Credential", "One for everyone")
	b.sees("ops__deploy", "Healthy")
	connection := "/api/connections/" + acme.List("connections").Text("0.id")
	b.press("Give a key")
	b.send("Save the key", "Authorization", "an-invented-key")
	s.Get(connection + "/credentials").Pluck("ownerId").Are(nil)
	ops.offer("undo", "Takes a deployment back.")
	b.send("Check now")
	b.sees("+Takes a deployment back.")
	b.inspect("connection")
	b.send("Accept this definition")
	s.Get(connection+"/tools").Pluck("status").Are("accepted", "accepted")
	b.send("Forget")
	s.Get(connection + "/credentials").Are()
	b.send("Disable")
	s.Get(connection).Has(M{"enabled": false})
	b.send("Enable")
	b.press("Settings")
	b.send("Save settings", "A run has it", "If its person opted in", "Risks", "undo=write", "Headers", "X-Team=red")
	b.submit("Save rules", "For tools named", "undone ")
	b.toldAt("Effect", "This is needed")
	b.send("Save rules", "Effect", "Ask a person first")
	b.sees(`Rule 1 does nothing: no tool is named "undone"`)
	b.press("Remove this rule")
	b.eval(`Object.entries({effect: "deny", tool: "undo"})
		.forEach(([name, value]) => document.getElementsByName("rules/1/" + name)[0].value = value)`)
	b.send("Save rules")
	s.Get(connection).At("rules").Are(M{"effect": "deny", "tool": "undo"})
	s.Get(connection).Has(M{
		"enabled": true, "availability": "responsible_user", "risks.undo": "write", "rules.0.effect": "deny", "headers.X-Team": "red",
	})
	b.inspect("connection-settings")
	b.press("Tools")
	for _, verb := range []string{"in", "out"} {
		b.press("Opt " + verb)
		b.told()
		acme.List("activity?action=connection.opted_" + verb).Pluck("entityType").Are("connection")
	}

	b.open("/c/ACME/agents/" + dev + "/tools")
	b.send("Save grants", "Add a grant", "Allow ops")
	b.send("Save grants", "Add a grant", "Deny ops", "Only tools named", "de*", "Only of the risk", "Destructive")
	b.inspect("agent-tools")
	b.press("Allow ops")
	b.send("Save grants")
	s.Get("/api/agents/" + dev + "/tools").Are(M{"effect": "exclude", "connection": "ops", "tool": "de*", "risk": "destructive"})

	guarded := httptest.NewServer(issuer.Protect(http.NotFoundHandler()))
	t.Cleanup(guarded.Close)
	b.open("/c/ACME/connections/new?transport=rest_api")
	b.press("It signs in by OAuth")
	b.submit("Create connection", "Name", "maps", "Address", guarded.URL, "Or the document",
		`{"openapi": "3.0.3", "info": {"title": "Maps", "version": "1"}, "paths": {"/peaks": `+
			`{"get": {"operationId": "peaks", "responses": {"200": {"description": "All"}}}}}}`)
	b.press("Sign in to the service")
	b.sees("Belay is signed in")
	s.Get("/api/connections/" + acme.List("connections").Text("1.id") + "/credentials").Pluck("ownerId").Are(nil)

	folder := t.TempDir()
	servertest.WriteFile(t, filepath.Join(folder, "run.sh"), "#!/bin/sh\necho 1\n")
	servertest.WriteFile(t, filepath.Join(folder, "belay-connector.yaml"),
		"key: clock\nversion: 1.0.0\nruntime: {kind: binary}\nsettings: [{name: ZONE, description: "+
			"A time zone}]\ncli:\n  entry: run.sh\n  commands: [{name: now, risk: read}]\n")
	s.Post(acme.Path+"/connectors", M{"source": folder}).Created()
	b.open("/c/ACME/connections")
	b.inspect("connections")
	b.press("Add a connection")
	b.sees("A time zone")
	b.submit("Create connection", "Settings", "ZONE=UTC")
	b.sees("clock__now")
	acme.List("connections").At("2").Has(M{"transport": "cli", "settings.ZONE": "UTC"})
	b.press("Settings")
	b.press("Delete connection")
	b.sees("Installed connectors")
	acme.List("connections").Pluck("name").Are("ops", "maps")
}

func TestRoutinesBudgetsRunnersAndPeopleAreManagedThroughTheirForms(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	dev, project := acme.PuppetAgent("dev", nil), acme.Project("Greeter", nil).ID()
	b := signedIn(t, s, s.Caller)

	b.open("/c/ACME/budgets/prices")
	b.press("Add a price")
	b.send("Add price", "Model", "large", "Input", "1", "Output", "8")
	b.press("Change")
	b.send("Save price", "Input", "2.50")
	s.Get("/api/prices").At("0").Has(M{"model": "large", "inputMicros": 2_500_000, "outputMicros": 8_000_000})
	b.sees("gpt-5-mini", "genai-prices")
	b.inspect("prices")
	b.submit("Look up", "Which price applies to", "models/gemini-2.5-pro")
	b.misses("gpt-5-mini")
	b.sees("gemini-2.5-pro, over 200,000 input tokens", "Shipped")

	b.open("/c/ACME/routines/new")
	b.submit("Create routine", "Title", "Triage", "Description", "Label the **new** issues.")
	b.press("Add a schedule")
	b.send("Add schedule", "Schedule", "0 9 1 1 *", "Time zone", "Europe/Berlin")
	b.press("Change the schedule")
	b.send("Save schedule", "Schedule", "0 9 29 2 *")
	b.send("Disable")
	b.press("Add a webhook")
	b.submit("Add webhook", "Who sends it", "CI")
	first := b.told()
	b.press("New secret")
	if b.told() == first {
		t.Error("the webhook's secret stayed")
	}
	routine := "/api/routines/" + acme.List("routines").Text("0.id")
	s.Get(routine + "/triggers").At("0").Has(M{"cronExpression": "0 9 29 2 *", "timezone": "Europe/Berlin", "enabled": false})
	b.press("Edit")
	b.send("Save routine", "If its last issue", "Skip this time")
	b.send("Pause")
	b.send("Run now")
	s.Get(routine).Has(M{"status": "paused", "concurrencyPolicy": "skip_if_active", "assigneeAgentId": dev.ID})
	b.sees("ACME-1")
	b.sees(s.URL + "/api/routine-triggers/")
	b.inspect("routine")
	b.send("Remove")
	s.Get(routine + "/triggers").Pluck("label").Are("CI")
	b.press("Delete routine")
	b.sees("No routines yet")

	p := dev.Next()
	p.Tools.Post("/usage", M{"model": "large", "inputTokens": 400_000})
	p.Tools.Post("/usage", M{"model": "homemade", "inputTokens": 500_000})
	b.press("Budgets")
	b.sees("At least $1.00", "leaves out 100,000 tokens")
	b.press("Add a budget")
	b.send("Create budget", "Name", "Monthly", "Only the agent", "dev", "Dollars", "20")
	b.press("Change")
	b.send("Save limits", "Tokens", "600,000")
	b.sees("$1.00 of $20.00", "500,000 of 600,000 tokens", "does not count 100,000 unpriced tokens")
	acme.List("budgets").At("0").Has(M{"agentId": dev.ID, "period": "month", "limitCostMicros": 20_000_000, "limitTokens": 600_000})
	b.sees("Starts anew ")
	b.inspect("budgets")
	b.press("Change")
	b.send("Delete budget")
	acme.List("budgets").Are()
	p.Exit(0)
	s.AwaitRun(p.RunID)

	b.open("/c/ACME/projects/" + project)
	b.send("Save project", "Setup", "npm ci", "Base branch", "next")
	s.Get("/api/projects/" + project).Has(M{"setup": "npm ci", "baseBranch": "next"})
	b.inspect("project")
	b.press("Delete project")
	b.sees("The project has issues")
	s.Patch("/api/issues/ACME-1", M{"projectId": nil}).OK()
	b.press("Delete project")
	b.sees("No projects yet")

	b.press("Runners")
	b.press("Add a runner")
	b.submit("Create runner", "Name", "spare")
	if token := b.told(); !strings.HasPrefix(token, "belay_") {
		t.Errorf("the runner's token is %q", token)
	}
	acme.Runner("builder", nil)
	b.sees("Online")
	b.inspect("runners")
	b.send("Revoke")
	acme.List("runners").Pluck("name").Are("builder")

	b.press("Audit")
	b.send("Sign a checkpoint")
	b.sees("Up to entry")
	b.press("Verify")
	if said := b.told(); !strings.Contains(said, "intact") {
		t.Errorf("verify said %q", said)
	}
	b.press("Operator deleted the runner spare")
	b.inspect("audit")
	b.submit("Filter", "Kind", "budget")
	b.misses("deleted the runner")
	b.sees("created the budget Monthly")

	b.press("Users")
	b.press("Add a person")
	b.submit("Add person", "Name", "Ada", "Email", "ada@example.com")
	b.press("Make a token")
	b.submit("Create token", "What it is for", "Laptop")
	ada := s.As(b.told())
	b.send("Save person", "Role", "Viewer: only reads")
	ada.Get("/api/users/me").OK().Has(M{"name": "Ada", "role": "viewer"})
	b.press("Make an invitation link")
	invitation := b.told()
	b.inspect("user")
	b.send("Revoke")
	ada.Get("/api/users/me").Want(http.StatusUnauthorized)
	b.open("/c/ACME/users")
	b.inspect("users")
	acme.List("users").Pluck("email").Are("ada@example.com")

	b.open(strings.TrimPrefix(invitation, s.URL))
	b.press("Users")
	b.sees("Browser session")
	b.misses("Secrets")
	b.misses("Add a person")
	b.press("Revoke")
	b.sees("Sign in to Belay")
}
