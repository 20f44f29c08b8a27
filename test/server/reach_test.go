package server_test

import (
	"net/http"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestARunCannotDeleteWhatItCouldNotCancel(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		mine, p := acme.PuppetAgent("Ada", nil).Start("Work", nil)
		blocker, loose := acme.Issue("Blocker", nil), acme.Issue("Loose", nil)
		s.Patch("/api/issues/"+mine.ID(), M{"blockedByIssueIds": []string{blocker.ID()}}).OK()
		for _, kept := range []servertest.JSON{
			blocker, acme.Issue("Child", M{"parentId": mine.ID()}), acme.Issue("A person's", M{"assigneeUserId": "operator"}),
		} {
			p.API.Delete("/api/issues/"+kept.ID()).Refused(http.StatusForbidden, "lifecycle_restricted")
			s.Get("/api/issues/" + kept.ID()).OK().Has(M{"status": kept.Text("status")})
		}
		p.API.Delete("/api/issues/" + loose.ID()).OK()
	})
}

func TestARepositoryURLHoldsNoCredential(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		projects := s.Company("Acme").Path + "/projects"
		for _, url := range []string{
			"https://token@git.example/x.git", "https://me:secret@git.example/x.git", "ssh://me:secret@git.example/x.git",
		} {
			s.Post(projects, M{"name": "x", "repository": url}).Refused(http.StatusBadRequest, "invalid")
		}
		for _, url := range []string{"ssh://git@git.example/x.git", "git@git.example:x.git"} {
			s.Post(projects, M{"name": "x", "repository": url}).Created()
		}
	})
}

func TestARunTakesNoWorkOutOfABudgetedProject(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		project := c.acme.Project("Capped", nil).ID()
		c.Post(c.acme.Path+"/budgets", M{"name": "Cap", "projectId": project, "period": "total", "limitRuns": 100}).Created()
		_, p := c.ada.Start("Work", M{"projectId": project})
		p.API.Patch("/api/issues/ACME-1", M{"projectId": nil}).Refused(403, "admin_restricted")
		p.Call("create_task", M{"title": "Part", "idempotencyKey": "1"}).OK()
		p.API.Patch("/api/issues/ACME-2", M{"projectId": nil}).Refused(403, "admin_restricted")
	})
}
