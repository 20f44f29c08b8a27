package server_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

// atOnce makes count calls together, and wants the same successful answer to each.
func atOnce(count, status int, call func() servertest.Reply) {
	replies := make([]servertest.Reply, count)
	var calling sync.WaitGroup
	for i := range replies {
		calling.Go(func() { replies[i] = call() })
	}
	calling.Wait()
	for _, reply := range replies {
		reply.Want(status).Is(replies[0].Value)
	}
}

func TestAnIdempotencyKeyMakesAMutationHappenOnce(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		keyed := func(key string) servertest.Caller { return s.With("Idempotency-Key", key) }
		projects := acme.Path + "/projects"
		keyed("one").Post(projects, M{}).Refused(400, "invalid")
		first := keyed("one").Post(projects, `{"name":"Site","description":"<é>"}`).Created()
		s.Patch("/api/projects/"+first.ID(), M{"name": "Renamed"}).OK()

		s.Restart()
		keyed("one").Post(projects, `{ "description": "<\u00e9>", "name": "Site" }`).Created().Is(first.Value)
		keyed("one").Post(projects, M{"name": "Other"}).Refused(409, "call_id_reused")
		keyed("one").Post(s.Company("Other").Path+"/projects", `{"name":"Site","description":"<é>"}`).Refused(409, "call_id_reused")
		keyed(strings.Repeat("k", 256)).Post(projects, M{"name": "Other"}).Refused(400, "invalid")
		keyed("\xff").Post(projects, M{"name": "Other"}).Refused(400, "invalid")
		acme.List("activity").Pluck("action").Are("project.updated", "project.created", "company.created")

		atOnce(10, 200, func() servertest.Reply { return keyed("two").Delete("/api/projects/" + first.ID()) })
		atOnce(10, 201, func() servertest.Reply { return keyed("three").Post("/api/companies", M{"name": "Third"}) })
		atOnce(10, 200, func() servertest.Reply { return keyed("four").Delete(acme.Path) })
		s.Get("/api/companies").OK().Pluck("name").Are("Other", "Third")
	})
}

func TestEachCallerHasItsOwnIdempotencyKeys(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		ada := acme.PuppetAgent("Ada", nil)
		_, first := ada.Start("One", nil)
		_, second := ada.Start("Two", nil)
		for _, caller := range []servertest.Caller{s.Caller, first.API, second.API, first.API} {
			caller.With("Idempotency-Key", "same").Post(acme.Path+"/projects", M{"name": "Site"}).Created()
		}
		acme.List("activity?action=project.created").Pluck("runId").Are(second.RunID, first.RunID, nil)
	})
}
