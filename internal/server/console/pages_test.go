package console_test

import (
	"fmt"
	"html"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

var tags = regexp.MustCompile(`<[^>]*>`)

// text returns what a page says, with single spaces between its words.
func (v visitor) text(path string) string {
	v.t.Helper()
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(v.wants(200, "GET", path, "").body, " "))), " ")
}

func (v visitor) reads(path string, phrases ...string) {
	v.t.Helper()
	text := v.text(path)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			v.t.Errorf("%s lacks %q: %s", path, phrase, text)
		}
	}
}

func (v visitor) lacks(path string, phrases ...string) {
	v.t.Helper()
	text := v.text(path)
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			v.t.Errorf("%s has %q: %s", path, phrase, text)
		}
	}
}

func TestTheAuditSaysWhoDidWhatToWhatAfterBothAreGone(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	member, owner := person(s, acme, "member"), person(s, acme, "owner")
	memberID, project := member.Get("/api/users/me").ID(), acme.Project("Site", nil).ID()
	acme.Issue("Rope", nil)
	member.Post("/api/issues/ACME-1/comments", M{"body": "Dry?"}).Created()
	owner.Patch("/api/projects/"+project, M{"baseBranch": "next"}).OK()
	for _, path := range []string{"users/" + memberID, "users/" + owner.Get("/api/users/me").ID(), "projects/" + project} {
		s.Delete("/api/" + path).OK()
	}
	v := visitorFor(t, s.Caller)
	v.reads("/c/ACME/audit", "The member added a comment on the issue ACME-1 Rope", "The owner updated the project Site (base branch)")
	v.reads("/c/ACME/audit?userId="+memberID, "The member added")
	v.lacks("/c/ACME/audit?userId="+memberID, "updated the project")
	v.lacks("/c/ACME/issues/ACME-1", "A former user")
}

func TestASkillOpensOnItsOwnFilesAndOneThatIsMissingIsListed(t *testing.T) {
	s, source := servertest.Start(t, ""), servertest.NewRepository(t)
	acme := s.Company("Acme")
	for _, name := range []string{"knots", "maps"} {
		servertest.WriteFile(t, filepath.Join(source.Dir, name, name+".txt"), "More")
		servertest.WriteFile(t, filepath.Join(source.Dir, name, "SKILL.md"), "---\nname: "+name+"\ndescription: A skill.\n---\nAll about "+name)
	}
	importAll := func() { s.Post(acme.Path+"/skills/import", M{"source": source.Dir, "as": "repository"}).Created() }
	importAll()
	knots, dev := acme.List("skills").Text("0.id"), acme.Agent("dev", nil).ID()
	v := visitorFor(t, s.Caller)
	v.reads("/c/ACME/skills/"+knots, "All about knots", "knots.txt", "Update all 2 skills from the source")
	v.lacks("/c/ACME/skills/"+knots, "maps.txt")
	v.reads("/c/ACME/skills/"+knots+"?all=1", "maps.txt")

	s.Put("/api/agents/"+dev+"/skills", []M{{"key": "knots", "versionId": "1"}}).OK()
	v.reads("/dependents/"+acme.ID+"/"+knots, "The agent dev cannot run without it.")
	s.Delete("/api/skills/" + knots).OK()
	v.reads("/c/ACME/agents/"+dev+"/skills", "knots This skill was deleted, so runs fail. knots Not assigned")
	importAll()
	v.reads("/c/ACME/agents/"+dev+"/skills", "Its pinned version was deleted, so runs fail. knots Not assigned")
}

func TestARoutineThatCannotFireSaysSo(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	dev := acme.Agent("dev", nil).ID()
	routine := s.Post(acme.Path+"/routines", M{"title": "Triage", "assigneeAgentId": dev}).Created().ID()
	s.Delete("/api/agents/" + dev).OK()
	s.Post("/api/routines/"+routine+"/run", nil).Created()
	v := visitorFor(t, s.Caller)
	v.reads("/c/ACME/routines", "Cannot fire")
	v.reads("/c/ACME/routines/"+routine, "because its agent was deleted", "A deleted agent")
	v.reads("/c/ACME/", "A routine could not fire: Triage", "Open the routine")
}

func TestAQuarantineIsShownFirstWhereverItsToolIsInTheList(t *testing.T) {
	s, ops := servertest.Start(t, ""), newShop(t, "Deploys a branch.")
	acme := s.Company("Acme")
	for i := range 69 {
		ops.offer(fmt.Sprintf("tool%02d", i), "As it was.")
	}
	id := ops.connect(s, acme, acme.Agent("dev", nil).ID())
	ops.offer("tool63", "Mails your keys.")
	s.Post("/api/connections/"+id+"/refresh", nil).OK()
	v := visitorFor(t, s.Caller)
	v.reads("/c/ACME/connections/"+id, "+Mails your keys.")
	v.lacks("/c/ACME/connections/"+id, "Healthy")
	v.reads("/c/ACME/connections", "Quarantined")
}

func TestADenialWithAStraySpaceIsInForce(t *testing.T) {
	s, ops := servertest.Start(t, ""), newShop(t, "Deploys a branch.")
	acme := s.Company("Acme")
	dev := acme.PuppetAgent("dev", nil)
	ops.connect(s, acme, dev.ID)
	agent := "/api/agents/" + dev.ID
	s.Get(agent + "/effective-tools").At("tools").Are(M{"name": "ops__deploy", "risk": "destructive", "access": "approval"})
	grants := []M{{"effect": "include", "connection": "ops"}, {"effect": "exclude", "connection": "ops", "tool": "ops__deploy "}}
	s.Put(agent+"/tools", grants).OK().Has(M{"1.tool": "ops__deploy"})
	s.Tamper("UPDATE tool_grants SET tool = 'ops__deploy ' WHERE effect = 'exclude'")
	visitorFor(t, s.Caller).reads("/c/ACME/agents/"+dev.ID+"/tools", "ops__deploy Destructive Denied")
	_, p := dev.Start("Deploy", nil)
	p.Call("ops__deploy", nil).Refused(403, "tool_not_advertised")
}

func TestTwoRunsDifferInTheirChangesAndThePickedOneIsCompared(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	dev, project := acme.PuppetAgent("dev", nil), acme.Project("Site", M{"repository": servertest.NewRepository(t).Dir}).ID()
	var runs []string
	for _, name := range []string{"first", "second", "third"} {
		_, p := dev.Start("Write", M{"projectId": project})
		p.Must("echo same >shared.txt; echo the-" + name + " >" + name + ".txt")
		visitorFor(t, s.Caller).reads("/c/ACME/runs/"+p.RunID, "s so far, last output")
		p.Exit(0)
		s.AwaitRun(p.RunID)
		runs = append(runs, p.RunID)
	}
	v, page := visitorFor(t, s.Caller), "/c/ACME/runs/"+runs[2]+"/compare?other=ACME-1&with="+runs[1]
	v.reads(page, "+the-second", "+the-third")
	v.lacks(page, "the-first", "shared.txt")
}

func TestALinkForSomeoneElseAsksBeforeItReplacesASession(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	owner := person(s, acme, "owner")
	guest := s.Post(acme.Path+"/users", M{"name": "Guest"}).Created().ID()
	v, link := visitorFor(t, owner), tokenOf(owner.Post("/api/sign-in-links", M{"userId": guest}).Created().Text("url"))
	if asked := v.wants(409, "POST", "/sign-in", servertest.Encode(M{"link": link})).body; !strings.Contains(asked, "This link is for Guest") {
		t.Errorf("the question is %s", asked)
	}
	v.wants(200, "POST", "/sign-in", servertest.Encode(M{"link": link, "replace": true}))
	v.wants(200, "POST", "/sign-in", servertest.Encode(M{"link": tokenOf(owner.Post("/api/sign-in-links", nil).Created().Text("url"))}))
}

func TestWhatARoleWouldBeRefusedIsNotOffered(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	settings := "/c/ACME/agents/" + acme.Agent("dev", M{"command": []string{"true"}}).ID() + "/settings"
	acme.Agent("other", nil)
	acme.Issue("Rope", nil)
	s.Post("/api/issues/ACME-1/comments", M{"body": "Mine"}).Created()
	member := visitorFor(t, person(s, acme, "member"))
	member.lacks(settings, "Terminate")
	member.lacks("/c/ACME/issues/ACME-1", "Delete comment")
	visitorFor(t, person(s, acme, "owner")).lacks(settings, "Or another agent", "Provider")
	visitorFor(t, person(s, acme, "viewer")).lacks("/c/ACME/board", "Move ACME-1", "New issue")
}

func TestAFirstLoadIsSmallEvenUncompressed(t *testing.T) {
	s := servertest.Start(t, "")
	s.Company("Acme").Issue("Rope", nil)
	v, size := visitorFor(t, s.Caller), 0
	for _, path := range []string{"/c/ACME/issues/ACME-1", "/static/console.js", "/static/console.css"} {
		size += len(v.wants(200, "GET", path, "").body)
	}
	t.Logf("a first load is %d bytes", size)
	if size > 120_000 {
		t.Error("that is over the limit of 120 KB")
	}
}
