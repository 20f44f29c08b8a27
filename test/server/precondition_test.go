package server_test

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/testenv/servertest"
)

// having returns the caller with the precondition of one who has just read the path.
func having(c servertest.Caller, path string) servertest.Caller {
	return c.With(route.IfVersionHeader, c.Get(path).OK().Header.Get(route.VersionHeader))
}

func TestAPreconditionRefusesOnlyAWriteOverAChangeThatWasNotSeen(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		issue, agent := "/api/issues/"+acme.Issue("Rope", nil).ID(), acme.Agent("dev", nil).ID()
		stale := having(s.Caller, issue)
		s.Patch(issue, M{"description": "Theirs", "assigneeUserId": "operator"}).OK()
		stale.Patch(issue, M{"description": "Mine", "title": "Cord"}).Refused(409, "conflict").At("details.changed").Are("description")
		stale.Patch(issue, M{"assigneeAgentId": agent}).Refused(409, "conflict").At("details.changed").Are("assigneeUserId")
		stale.Patch(issue, M{"priority": "high", "description": "Theirs"}).OK().Has(M{"title": "Rope"})
		having(s.Caller, issue).Patch(issue, M{"description": "Mine"}).OK()
		s.With(route.IfVersionHeader, "nonsense").Patch(issue, M{"title": "Cord"}).Refused(400, "invalid")

		unseen := s.With(route.IfVersionHeader, route.NoVersion)
		unseen.Put(issue+"/documents/plan", M{"body": "First"}).Has(M{"body": "First"})
		unseen.Put(issue+"/documents/plan", M{"body": "Second"}).Refused(409, "conflict")

		s.Post(acme.Path+"/skills/import", M{"source": skillFolder(t, "knots", "Tie knots")}).Created()
		for path, bodies := range map[string][2]any{
			"/api/agents/" + agent + "/skills":       {[]M{{"key": "knots"}}, []M{}},
			"/api/agents/" + agent + "/instructions": {M{"files": M{"AGENTS.md": "Theirs"}}, M{"files": M{"AGENTS.md": "Mine"}}},
		} {
			stale := having(s.Caller, path)
			stale.Put(path, bodies[0]).OK()
			stale.Put(path, bodies[1]).Refused(409, "conflict")
		}
	})
}

func TestOfWritesThatSawTheSameVersionOneWins(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		issue := "/api/issues/" + s.Company("Acme").Issue("Rope", nil).ID()
		stale := having(s.Caller, issue)
		var writers sync.WaitGroup
		var won atomic.Int64
		for i := range 30 {
			writers.Go(func() {
				if stale.Patch(issue, M{"title": strconv.Itoa(i)}).Status == 200 {
					won.Add(1)
				}
			})
		}
		writers.Wait()
		if won.Load() != 1 {
			t.Errorf("%d writes were taken", won.Load())
		}
	})
}

// Each update is sent with the version of a GET, which it must accept. Then a field of its entity is sent as if never seen.
func TestEveryUpdateTakesAPrecondition(t *testing.T) {
	s := servertest.Start(t, "")
	things := createOneOfEach(t, s, s.Company("Acme"))
	for _, op := range operations(t, s) {
		if !route.TakesVersion(op.method) {
			continue
		}
		path := op.pathOf(things.idsFor(t, op))
		read := s.Get(path)
		if read.Status == 404 {
			continue
		}
		seen := read.Header.Get(route.VersionHeader)
		if got := op.send(s.With(route.IfVersionHeader, seen), path); seen == "" || strings.Contains(string(got.Body), "since you read it") {
			t.Errorf("%s with the version %q: %s", op.id, seen, got.Body)
		}
		entity, _ := read.Value.(M)
		properties, _ := op.body["properties"].(M)
		for _, name := range []string{"name", "title", "label", "body", "key"} {
			if entity[name] != nil && properties[name] != nil && (name == "body" || properties["body"] == nil) {
				s.With(route.IfVersionHeader, route.NoVersion).Do(op.method, path, M{name: "Unseen"}).Refused(409, "conflict")
			}
		}
	}
}
