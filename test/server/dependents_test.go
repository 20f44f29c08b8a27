package server_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestDependentsNameWhatRefersToAnEntity(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme, other := s.Company("Acme"), s.Company("Other")
		secret := s.Post(acme.Path+"/secrets", M{"key": "TOKEN", "value": "invented"}).Created().ID()
		project, dev := acme.Project("Site", nil).ID(), acme.Agent("dev", M{"env": M{"TOKEN": M{"secret": "TOKEN"}}}).ID()
		acme.Agent("junior", M{"reportsTo": dev})
		s.Post(acme.Path+"/routines", M{"title": "Triage", "assigneeAgentId": dev, "projectId": project}).Created()
		s.Post(acme.Path+"/budgets", M{"name": "Monthly", "limitRuns": 9, "agentId": dev}).Created()
		blocker := acme.Issue("Rope", M{"status": "backlog", "assigneeAgentId": dev, "projectId": project}).ID()
		acme.Issue("Knots", M{"blockedByIssueIds": []string{blocker}})
		for id, names := range map[string][]any{
			secret: {"dev"}, dev: {"junior", "Triage", "Monthly", "ACME-1"}, project: {"Triage", "ACME-1"}, blocker: {"ACME-2"},
		} {
			acme.List("dependents?id=" + id).Pluck("name").Are(names...)
			other.List("dependents?id=" + id).Are()
		}
		acme.List("issues/counts?q=rope").Are(M{"status": "backlog", "count": 1})
	})
}

func TestAFailedFiringIsANoticeUntilTheRoutineIsMended(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		project := acme.Project("Site", nil).ID()
		routine := "/api/routines/" + s.Post(acme.Path+"/routines", M{"title": "Triage", "projectId": project}).Created().ID()
		s.Delete("/api/projects/" + project).OK()
		s.Get(routine).Has(M{"problem": "its project was deleted"})
		for range 2 {
			s.Post(routine+"/run", nil).Created().Has(M{"outcome": "failed"})
		}
		acme.List("inbox").Pluck("kind").Are("routine_failed")
		s.Patch(routine, M{"projectId": nil}).OK().Lacks("problem")
		acme.List("inbox").Are()
	})
}

func TestATimeZoneIsTakenInAnyLetterCase(t *testing.T) {
	s := servertest.Start(t, "")
	triggers := "/api/routines/" + s.Post(s.Company("Acme").Path+"/routines", M{"title": "Triage"}).Created().ID() + "/triggers"
	for _, zone := range []string{"America/New_York", "America/Port-au-Prince", "Antarctica/McMurdo", "Etc/GMT+5", "US/Eastern", "CET"} {
		s.Post(triggers, M{"kind": "cron", "cronExpression": "@daily", "timezone": strings.ToLower(zone)}).Created().Has(M{"timezone": zone})
	}
}

func TestTheOnlyOwnerCannotStepDownAndKeepsHerNameInTheLog(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		id := s.Post(acme.Path+"/users", M{"name": "Ada", "role": "owner"}).Created().ID()
		ada := s.As(s.Post(acme.Path+"/tokens", M{"userId": id}).Created().Text("token"))
		ada.Patch("/api/users/me", M{"role": "member"}).Refused(409, "conflict")
		ada.Delete("/api/users/me").Refused(409, "conflict")
		ada.Post(acme.Path+"/users", M{"name": "Bea", "role": "owner"}).Created()
		ada.Patch("/api/users/me", M{"role": "member"}).OK()
		s.Delete("/api/users/" + id).OK()
		acme.List("activity?action=user.created&userId=" + id).At("0").Has(M{"actorName": "Ada", "entityName": "Bea"})
	})
}

func TestTheLogDoesNotNameAnIssueThatHasLeftARunsReach(t *testing.T) {
	s := servertest.Start(t, "")
	acme := s.Company("Acme")
	_, p := acme.PuppetAgent("dev", nil).Start("Rope", M{"projectId": acme.Project("Site", nil).ID()})
	made := p.API.Post(acme.Path+"/issues", M{"title": "Knots"}).Created().ID()
	s.Patch("/api/issues/"+made, M{"projectId": acme.Project("Vault", nil).ID(), "title": "Private"}).OK()
	p.API.Get(acme.Path + "/activity?entityId=" + made).OK().Pluck("entityName").Are("ACME-2")
}
