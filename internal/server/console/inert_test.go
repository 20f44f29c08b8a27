package console_test

import (
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/testenv/servertest"
)

// planted is text that would create an element, run a script or load an outside resource if it were rendered as HTML or Markdown.
const planted = `"'></textarea></title></pre><img class=planted src=x ` +
	`onerror=alert(1)> [a](javascript:alert(1)) ![b](http://planted.invalid/b)`

// plant has an agent, a skill and a tool write markup wherever they can.
func plant(t *testing.T, s *servertest.Server) {
	acme, repository, ops := s.Company("Acme"), servertest.NewRepository(t), newShop(t, planted)
	project := acme.Project(planted, M{"repository": repository.Dir, "description": planted, "check": "cat note; false"})
	dev := acme.PuppetAgent("dev", M{"title": planted, "workingCopy": "entry"})
	connection := ops.connect(s, acme, dev.ID)
	skill := filepath.Join(t.TempDir(), "knots")
	for _, version := range []string{"one", "two"} {
		servertest.WriteFile(t, filepath.Join(skill, "SKILL.md"), "---\nname: knots\ndescription: "+quoted(planted)+"\n---\n"+planted+version)
		servertest.WriteFile(t, filepath.Join(skill, "<img class=planted>.md"), planted)
		s.Post(acme.Path+"/skills/import", M{"source": skill}).Created()
	}
	s.Put("/api/agents/"+dev.ID+"/skills", []M{{"key": "knots"}}).OK()
	routine := s.Post(acme.Path+"/routines", M{"title": planted, "description": planted, "assigneeAgentId": dev.ID}).Created()
	s.Post("/api/routines/"+routine.ID()+"/triggers", M{"kind": "webhook", "label": planted}).Created()
	s.Post(acme.Path+"/budgets", M{"name": "<img class=planted>", "limitRuns": 100}).Created()
	s.Put("/api/agents/"+dev.ID+"/instructions", M{"files": M{"AGENTS.md": "Be brief.", "<img class=planted>": planted}}).OK()
	s.Patch("/api/connections/"+connection, M{"instructions": planted}).OK()
	s.Post(acme.Path+"/tokens", M{"name": planted, "userId": s.Post(acme.Path+"/users", M{"name": "<img class=planted>"}).Created().ID()}).
		Created()
	acme.Runner("<img class=planted>", func(c *runner.Config) { c.Host.Labels = map[string]string{"os": "<img class=planted>"} }).Stop()

	on, p := dev.Start(planted, M{"description": planted, "projectId": project.ID()})
	p.Print(planted + "\x1b[31m\u202e\n")
	p.Must("cat >note <<'END'\n" + planted + "\nEND\ncp note '<img class=planted>'; cp note \"$BELAY_AGENT_DIR/AGENTS.md\"")
	p.Tools.Post("/usage", M{"model": "<img class=planted>", "inputTokens": 1})
	p.Call("report_progress", M{"body": planted}).OK()
	p.Call("write_document", M{"key": "plan", "title": planted, "body": planted}).OK()
	p.API.Post("/api/issues/"+on.ID()+"/documents/plan/annotations", M{
		"baseRevisionId": s.Get("/api/issues/" + on.ID() + "/documents/plan").Text("latestRevisionId"),
		"body":           planted, "selector": M{"quote": M{"exact": planted}},
	}).Created()
	p.Call("register_deliverable", M{"path": "<img class=planted>", "title": planted}).OK()
	p.API.Post(acme.Path+"/issues", M{"title": planted, "description": planted, "status": "blocked", "parentId": on.ID()}).Created()
	p.Call("hire_agent", M{"name": "<img class=planted>", "role": planted, "reason": planted}).OK()
	p.Call("ops__deploy", M{planted: planted}).Refused(403, "approval_required")
	p.Call(url.PathEscape("<img class=planted>"), M{"a": planted})
	answered := p.Call("request_human_input", question(planted, planted, planted)).OK().Text("interaction.id")
	s.Post("/api/issues/"+on.ID()+"/interactions/"+answered+"/respond", M{"answers": []M{{"questionId": "q", "optionIds": []string{"a"}}}}).
		OK()
	p.Call("request_human_input", question(planted, planted, planted, planted)).OK()
	p.Call("request_human_input", M{"kind": "request_confirmation", "payload": M{"title": planted, "prompt": planted}}).OK()
	s.Post("/api/agents/"+dev.ID+"/pause", nil).OK()
	s.AwaitRun(p.RunID)
	ops.offer("<img class=planted>", planted)
	s.Post("/api/connections/"+connection+"/refresh", nil).OK()
}

var particulars = regexp.MustCompile(`[0-9a-f-]{36}|=[^&]*`)

func TestMarkupInEveryWrittenFieldStaysInertOnEveryPage(t *testing.T) {
	s := servertest.Start(t, "")
	plant(t, s)
	b, plain := signedIn(t, s, s.Caller), visitorFor(t, s.Caller)
	// The crawl follows each link, but only a few of those that differ just in an id or a value.
	queue, seen, kinds, showing := []string{"/c/ACME/"}, map[string]bool{}, map[string]int{}, 0
	for ; len(queue) > 0; queue = queue[1:] {
		path := queue[0]
		plain.wants(http.StatusOK, "GET", path, "")
		b.open(path)
		if found := b.eval(`document.querySelector(".planted, [onerror], main img, [href^='javascript' i]")?.outerHTML ?? ""`); found != "" {
			t.Errorf("%s holds %s", path, found)
		}
		if b.eval(`document.body.textContent.includes("<img class=planted")`) == true {
			showing++
		}
		b.inspect("inert" + strings.NewReplacer("/", "-", "?", "-", "&", "-").Replace(particulars.ReplaceAllString(path, "")))
		for _, link := range b.eval(`[...document.querySelectorAll("a[href^='/c/']")].map(a => a.pathname + a.search)`).([]any) {
			next := link.(string)
			if kind := particulars.ReplaceAllString(next, ""); !seen[next] && kinds[kind] < 5 && !slices.Contains(queue, next) {
				seen[next], queue = true, append(queue, next)
				kinds[kind]++
			}
		}
	}
	if showing < 15 {
		t.Errorf("only %d of %d pages showed the markup as text", showing, len(seen))
	}
	download := plain.linkOn("/c/ACME/issues/ACME-1", "/files/")
	if header := plain.wants(200, "GET", download, "").header; !strings.HasPrefix(header.Get("Content-Disposition"), "attachment") {
		t.Errorf("an attachment is served with %v", header)
	}
}
