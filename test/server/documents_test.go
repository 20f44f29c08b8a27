package server_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

const planPath = "/api/issues/ACME-1/documents/plan"

func annotationOn(of servertest.JSON, exact string, start int) M {
	end := start + len([]rune(exact))
	return M{
		"baseRevisionId":     of.Text("latestRevisionId"),
		"baseRevisionNumber": of.Int("latestRevisionNumber"), "body": "Why?", "selector": M{
			"quote":    M{"exact": exact, "prefix": "", "suffix": ""},
			"position": M{"markdownStart": start, "markdownEnd": end, "normalizedStart": start, "normalizedEnd": end},
		},
	}
}

func TestADocumentKeepsItsRevisionsAndRefusesAStaleBase(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		acme.Issue("Climb", nil)
		s.Put(planPath, M{"body": "x", "baseRevisionId": acme.ID}).Refused(409, "conflict")
		first := s.Put(planPath, M{"title": "Plan", "body": "Up", "baseRevisionId": nil}).OK().Has(M{"latestRevisionNumber": 1}).
			Text("latestRevisionId")
		second := s.Put(planPath, M{"body": "Down", "baseRevisionId": first, "authorUserId": "forged"}).OK().Text("latestRevisionId")
		for _, stale := range []M{{"body": "x", "baseRevisionId": first}, {"body": "x"}} {
			s.Put(planPath, stale).Refused(409, "conflict").Has(M{"details": M{"currentRevisionId": second, "currentRevisionNumber": 2}})
		}
		s.Put(planPath, M{"body": "Down", "baseRevisionId": second}).OK().Has(M{"latestRevisionId": second})
		s.Get("/api/issues/acme-1/documents/PLAN").OK().Has(M{"title": "Plan", "body": "Down"})
		s.Get("/api/issues/ACME-1/documents").OK().Has(M{"0.key": "plan", "0.sizeBytes": 4}).Lacks("0.body", "1")
		newest := s.Get(planPath + "/revisions?limit=1").OK()
		newest.Has(M{"0.id": second, "0.authorUserId": "operator"}).Lacks("0.body")
		s.Get(planPath + "/revisions?cursor=" + newest.Header.Get("X-Next-Cursor")).OK().Pluck("id").Are(first)
		s.Get(planPath + "/revisions/" + first).OK().Has(M{"body": "Up"})
		s.Get(planPath+"/revisions/3").Refused(404, "not_found")

		s.Put(planPath, M{"body": strings.Repeat("<", 512<<10), "baseRevisionId": second}).OK()
		wantPhrases(t, s.Put(planPath, M{"body": strings.Repeat("é", 256<<10+1)}).Refused(413, "too_large").Text("error"), "body", "512 KiB")
		wantPhrases(t, s.Put(planPath+"%20b", M{"body": ""}).Refused(400, "invalid").Text("error"), "key")
		for field, bad := range map[string]M{"body": {}, "title": {"body": "", "title": "a\nb"}, "format": {"body": "", "format": "html"}} {
			wantPhrases(t, s.Put(planPath+"2", bad).Refused(400, "invalid").Text("error"), field)
		}
		s.Delete(planPath).OK()
		s.Get(planPath+"/revisions").Refused(404, "not_found")
		acme.List("activity?entityType=issue").Pluck("action").
			Are("issue.document_deleted", "issue.document_updated", "issue.document_updated", "issue.document_created", "issue.created")
	}, withoutRunner)
}

func TestOfWritesOnOneBaseOnlyOneWins(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		s.Company("Acme").Issue("Climb", nil)
		var base any
		for round := 1; round <= 2; round++ {
			var writers sync.WaitGroup
			var won atomic.Int64
			for i := range 12 {
				writers.Go(func() {
					if reply := s.Put(planPath, M{"body": fmt.Sprint(round, " ", i), "baseRevisionId": base}); reply.Status == 200 {
						won.Add(1)
					} else {
						reply.Refused(409, "conflict")
					}
				})
			}
			writers.Wait()
			if won.Load() != 1 {
				t.Errorf("%d writes won", won.Load())
			}
			base = s.Get(planPath).OK().Has(M{"latestRevisionNumber": round}).Text("latestRevisionId")
		}
	}, withoutRunner)
}

func TestAnnotationsAreCheckedAndFollowEdits(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		const threads = planPath + "/annotations"
		issue := s.Company("Acme").Issue("Climb", nil)
		plan := s.Put(planPath, M{"body": "🧗  go up, go on a 60 m rope, rest"}).OK().JSON
		s.Post(threads, annotationOn(plan, "go", 10)).Created().Has(M{
			"issueId": issue.ID(), "routineId": nil, "selector.position": M{
				"markdownStart": 10, "markdownEnd": 12, "normalizedStart": 9, "normalizedEnd": 11,
			},
		})
		rope := s.Post(threads, annotationOn(plan, "60 m rope", 20)).Created().Has(M{"selector.position.markdownStart": 18})
		s.Post(threads, annotationOn(plan, "rest", 1<<40)).Created()
		with := func(field string, value any) M {
			draft := annotationOn(plan, "rest", 0)
			draft[field] = value
			return draft
		}
		for phrase, bad := range map[string]M{
			"more than once": annotationOn(plan, "go", 9), "selector.quote.exact is not": annotationOn(plan, "abseil", 0),
			"selector.quote.exact is blank": annotationOn(plan, " ", 1),
			"markdownStart":                 annotationOn(plan, "go", -1), "baseRevisionNumber": with("baseRevisionNumber", 7),
			"body": with("body", " "), "JSON string": with("selector", "{}"),
			"selector.position": with("selector", M{"quote": M{"exact": "rest"}, "position": M{"markdownStart": 5, "markdownEnd": 1}}),
		} {
			wantPhrases(t, s.Post(threads, bad).Refused(400, "invalid").Text("error"), phrase)
		}
		s.Patch(threads+"/"+rope.ID(), M{"status": "done"}).Refused(400, "invalid")
		s.Patch(threads+"/"+rope.ID(), M{"status": "resolved"}).OK()
		s.Get(threads + "?status=resolved").OK().Pluck("id").Are(rope.ID())

		latest := plan
		for _, text := range []string{"🧗  go up, go on a 70 m rope, rest", "🧗  go up, go on a 70 m rope", "Now 🧗  go up, go on a 70 m rope"} {
			latest = s.Put(planPath, M{"body": text, "baseRevisionId": latest.Text("latestRevisionId")}).OK().JSON
		}
		s.Get(threads).OK().Has(M{
			"0.selector.position.markdownStart": 14, "1.selector.position.markdownStart": 22, "1.selector.quote.exact": "60 m rope",
		}).
			Lacks("0.comments", "2.selector.position").Pluck("anchorState").Are("active", "stale", "orphaned")
		s.Post(threads, annotationOn(plan, "up", 6)).Refused(409, "conflict")
		s.Delete("/api/issues/ACME-1").OK()
	}, withoutRunner)
}

func TestARunWritesItsOwnDocumentAndReadsALongOneInPieces(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		_, p := c.ada.Start("Plan it", M{"workMode": "planning"})
		text := strings.Repeat("é🧗\"\x01\u2028<\n", 6000)
		write := M{"key": "plan", "title": "Plan", "body": text}
		written := p.CallWithID("w", "write_document", write).OK()
		p.CallWithID("w", "write_document", write).OK().Is(written.Value)
		revision := written.Text("document.revisionId")
		p.Call("write_document", write).Refused(409, "conflict").Has(M{"details.currentRevisionId": revision})
		p.Call("write_document", M{"key": "plan", "body": "Short", "baseRevisionId": revision}).OK().Has(M{"document.revisionNumber": 2})
		c.Get(planPath + "/revisions/1").OK().Has(M{"authorAgentId": c.ada.ID, "createdByRunId": p.RunID})
		c.mentions(p.API.Put(planPath, M{"body": "x"}).Refused(403, "read_only_mode").Text("error"), "write_document")

		_, asked := c.ada.Start("Look", M{"workMode": "ask"})
		asked.Call("write_document", write).Refused(403, "read_only_mode")
		asked.Call("list_documents", nil).OK().At("documents").Are()
		asked.Call("list_documents", M{"taskId": "ACME-1"}).OK().At("documents").Pluck("key").Are("plan")
		asked.Call("read_document", M{"key": "plan"}).Refused(404, "not_found")
		asked.Call("read_document", M{"key": "plan", "taskId": "ACME-1"}).OK().Has(M{"body": "Short", "nextOffsetBytes": nil})
		read := func(offset int) servertest.Reply {
			return asked.Call("read_document", M{"key": "plan", "taskId": "ACME-1", "revisionId": revision, "offsetBytes": offset})
		}
		var got string
		for more := true; more; {
			piece := read(len(got)).OK()
			got, more = got+piece.Text("body"), piece.Int("nextOffsetBytes") > 0
			if len(piece.Body) > 24<<10 {
				t.Errorf("a piece has %d bytes", len(piece.Body))
			}
		}
		if got != text {
			t.Error("the pieces do not add up to the document")
		}
		for _, offset := range []int{-1, 1, len(text) + 1} {
			c.mentions(read(offset).Refused(400, "invalid").Text("error"), "offsetBytes")
		}
	})
}

func TestARunAnnotatesAPausedRoutineThatItCannotChange(t *testing.T) {
	eachClimb(t, func(_ *testing.T, c climb) {
		routine := c.Post(c.acme.Path+"/routines", M{
			"title": "Nightly", "status": "paused", "description": "Check the anchors.", "assigneeAgentId": c.ada.ID,
		}).Created()
		path := "/api/routines/" + routine.ID()
		_, p := c.ada.Start("Review", nil)
		draft := annotationOn(routine.JSON, "anchors", 10)
		draft["authorUserId"] = "operator"
		opened := callAPI(p, "POST /api/routines/{id}/description/annotations", routine.ID(), draft).OK().Has(M{
			"status": 201, "data.routineId": routine.ID(), "data.issueId": nil,
			"data.status": "open", "data.authorAgentId": c.ada.ID, "data.authorUserId": nil,
		})
		thread := path + "/description/annotations/" + opened.Text("data.id")
		p.API.Post(thread+"/comments", M{"body": "Both of them."}).Created().Has(M{"createdByRunId": p.RunID})
		p.API.Patch(thread, M{"status": "resolved"}).OK().Has(M{"status": "resolved"})
		p.API.Patch(thread, M{"status": "open"}).OK().Has(M{"status": "open", "resolvedAt": nil})
		p.API.Get(thread).OK().At("comments").Pluck("body").Are("Why?", "Both of them.")
		p.API.Patch(path, M{"status": "active"}).Refused(403, "lifecycle_restricted")
		p.API.Post(path+"/run", nil).Refused(403, "lifecycle_restricted")

		c.Get(path).OK().Is(routine.Value)
		c.Get(path + "/runs").OK().Are()
		c.acme.List("activity?entityType=routine&agentId="+c.ada.ID+"&runId="+p.RunID).Pluck("action").Are(
			"routine.document_annotation_thread_reopened", "routine.document_annotation_thread_resolved",
			"routine.document_annotation_comment_added", "routine.document_annotation_thread_created")

		edit := M{"description": "First: Check the anchors.", "baseRevisionId": routine.Text("latestRevisionId")}
		c.Patch(path, edit).OK().Has(M{"latestRevisionNumber": 2})
		c.Patch(path, edit).Refused(409, "conflict")
		c.Get(thread).OK().Has(M{"anchorState": "active", "selector.position.markdownStart": 17})
	})
}

func TestAnotherCompanysDocumentsAndRoutinesDoNotExist(t *testing.T) {
	servertest.Each(t, func(_ *testing.T, s *servertest.Server) {
		acme, other := s.Company("Acme"), s.Company("Other")
		acme.Issue("Climb", nil)
		plan := s.Put(planPath, M{"body": "Go up"}).OK().JSON
		threadID := s.Post(planPath+"/annotations", annotationOn(plan, "up", 3)).Created().ID()
		routine := addRoutine(s, acme, M{"description": "Go up"})
		remark := routine + "/description/annotations/" +
			s.Post(routine+"/description/annotations", annotationOn(s.Get(routine).JSON, "up", 3)).Created().ID()
		trigger := "/api/routine-triggers/" + s.Post(routine+"/triggers", M{"kind": "webhook"}).Created().ID()
		thread, stranger := planPath+"/annotations/"+threadID, newPerson(s, other, "owner")
		for request, body := range map[string]any{
			"GET /api/issues/ACME-1/documents": nil, "GET " + planPath: nil, "PUT " + planPath: M{"body": "x"}, "DELETE " + planPath: nil,
			"GET " + planPath + "/revisions": nil, "GET " + planPath + "/revisions/1": nil, "GET " + planPath + "/annotations": nil,
			"POST " + planPath + "/annotations": annotationOn(plan, "up", 3), "GET " + thread: nil, "PATCH " + thread: M{"status": "resolved"},
			"POST " + thread + "/comments": M{"body": "x"}, "GET " + remark: nil, "POST " + remark + "/comments": M{"body": "x"},
			"GET " + acme.Path + "/routines": nil, "POST " + acme.Path + "/routines": M{"title": "x"},
			"GET " + routine: nil, "PATCH " + routine: M{"title": "x"},
			"DELETE " + routine: nil, "POST " + routine + "/run": nil, "GET " + routine + "/runs": nil, "GET " + routine + "/triggers": nil,
			"POST " + routine + "/triggers": M{"kind": "webhook"}, "GET " + routine + "/description/revisions": nil,
			"GET " + trigger: nil, "PATCH " + trigger: M{"enabled": false}, "DELETE " + trigger: nil, "POST " + trigger + "/rotate-secret": nil,
		} {
			method, path, _ := strings.Cut(request, " ")
			stranger.Do(method, path, body).Refused(404, "not_found")
		}
		s.Get(routine+"/description/annotations/"+threadID).Refused(404, "not_found")
		s.Patch(routine, M{"assigneeAgentId": other.Agent("Bo", M{"command": []string{"true"}}).ID()}).Refused(404, "not_found")
		s.Patch(routine, M{"projectId": other.Project("Site", nil).ID()}).Refused(404, "not_found")
	}, withoutRunner)
}
