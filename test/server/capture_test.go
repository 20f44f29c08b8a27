package server_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/blob/blobtest"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// largeProject has a response of a little over 40 KiB.
func largeProject(s *servertest.Server, in servertest.Company) (id string, size int) {
	id = in.Project("Large", M{"description": strings.Repeat("x", 40<<10)}).ID()
	return id, len(s.Get("/api/projects/" + id).OK().Body)
}

func TestALargeResponseIsCapturedOnceAndPaged(t *testing.T) {
	testenv.Slow(t)
	eachWithBlobs(t, func(t *testing.T, s *servertest.Server, blobs *blobtest.Faulty) {
		acme := s.Company("Acme")
		id := acme.Project("Large", M{"description": strings.Repeat("0123456789ab", 1<<20)}).ID()
		_, p := acme.PuppetAgent("Ada", nil).Reach(id).Start("Work", nil)
		whole := string(s.Get("/api/projects/" + id).OK().Body)
		read := callAPI(p, readProject, id, nil).OK().Has(M{
			"ok": true, "status": 200, "data": nil, "byteSize": len(whole),
			"preview": whole[:2048], "artifact.sha256": manifest.Digest([]byte(whole)),
		})
		artifact := read.Text("artifact.artifactId")
		for _, offset := range []int{0, 11 << 20, len(whole) - 100, len(whole)} {
			readAssetPage(p, artifact, offset, 8192).OK().Has(M{"data": whole[offset:min(offset+8192, len(whole))]})
		}
		p.Call("call_api", M{"operationId": readProject, "pathParams": M{"id": id}, "responseText": M{"offsetBytes": 10, "limitBytes": 20}}).OK().
			Has(M{"data": whole[10:30], "responseText.nextOffsetBytes": 30, "artifact.artifactId": artifact})

		rename := func() servertest.Reply {
			return p.CallWithID("rename", "call_api", M{
				"operationId": "PATCH /api/projects/{id}", "pathParams": M{"id": id}, "body": M{"name": "Renamed"},
			})
		}
		atOnce(3, 200, rename)
		renamed := rename().OK().Has(M{"ok": true, "status": 200, "data": nil})
		receipts(s, p).Has(M{"0.result.artifact": renamed.At("artifact").Value}).Lacks("1")
		acme.List("assets").Pluck("id").Are(artifact, renamed.Text("artifact.artifactId"))
		acme.List("activity?action=project.updated").Pluck("entityId").Are(id)
		sum := len(whole) + renamed.Int("byteSize")
		captureUsage(s, p).Has(M{"chargedBytes": sum, "companyBytes": sum})
		wantBlobs(t, blobs, 2)
	})
}

func TestAReplayFinishesACaptureThatACrashLeftUndone(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		_, p := acme.PuppetAgent("Ada", nil).Start("Work", nil)
		arguments := M{"operationId": createProject, "body": M{"name": "Site"}}
		digest, _ := manifest.DigestOf(M{"tool": "call_api", "arguments": arguments})
		response := servertest.Encode(M{"description": strings.Repeat("x", 40<<10)})
		if err := s.Store.Write(t.Context(), acme.ID, func(ctx context.Context, tx *store.Tx) error {
			_, err := tx.InsertReceipt(ctx, db.InsertReceiptParams{
				Scope: control.RunScope(p.RunID), Key: "one", ID: store.NewID(), CompanyID: acme.ID,
				RunID: &p.RunID, Digest: digest, Status: 201, Response: []byte(response),
			})
			return err
		}); err != nil {
			t.Fatal(err)
		}
		atOnce(10, 200, func() servertest.Reply { return p.CallWithID("one", "call_api", arguments) })
		acme.List("assets").Pluck("sha256").Are(manifest.Digest([]byte(response)))
		acme.List("projects").Are()
		captureUsage(s, p).Has(M{"chargedBytes": len(response)})
	})
}

func TestWithItsBudgetSpentARunStillReadsSmallResultsAndMutates(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		id, size := largeProject(s, acme)
		huge := acme.Project("Huge", M{"description": strings.Repeat("x", 100<<10)}).ID()
		_, p := acme.PuppetAgent("Ada", nil).Reach(id, huge).Start("Work", nil)
		callAPI(p, readProject, huge, nil).OK().Has(M{"ok": false, "outcome": "read_failed", "error": "api_response_too_large"})
		artifact := callAPI(p, readProject, id, nil).OK().Text("artifact.artifactId")
		callAPI(p, readProject, id, nil).OK().Has(M{"ok": false, "outcome": "read_failed", "error": "api_response_capture_limit"}).
			Lacks("artifact")
		callAPI(p, listProjects, "", nil).OK().At("data").Pluck("name").Are("Large", "Huge")
		readAssetPage(p, artifact, 30000, 4).OK().Has(M{"ok": true, "data": "xxxx"})

		arguments := M{"operationId": "PATCH /api/projects/{id}", "pathParams": M{"id": id}, "body": M{"name": "Renamed"}}
		applied := p.CallWithID("rename", "call_api", arguments).OK().Has(M{"ok": true, "status": 200, "error": "api_response_capture_limit"}).
			Lacks("outcome")
		wantPhrases(t, applied.Text("hint"), "was applied")
		p.CallWithID("rename", "call_api", arguments).OK().Is(applied.Value)
		s.Get("/api/projects/" + id).OK().Has(M{"name": "Renamed"})
		captureUsage(s, p).Has(M{"chargedBytes": size, "runMaxBytes": 60 << 10})
	}, func(c *server.Config) { c.Capture.RunBytes, c.Capture.ResponseBytes = 60<<10, 80<<10 })
}

func TestExactlyOneCaptureWinsTheLastOfAQuota(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		id, size := largeProject(s, acme)
		ada := acme.PuppetAgent("Ada", nil).Reach(id)
		race := func(failure string, racers ...*servertest.Puppet) {
			var replies []<-chan servertest.Reply
			for _, p := range racers {
				replies = append(replies, meanwhile(func() servertest.Reply { return callAPI(p, readProject, id, nil) }))
			}
			outcomes := map[string]int{}
			for _, reply := range replies {
				outcomes[(<-reply).OK().Text("error")]++
			}
			if outcomes[""] != 1 || outcomes[failure] != len(racers)-1 {
				t.Errorf("got %v, want one winner and otherwise %s", outcomes, failure)
			}
		}
		_, first := ada.Start("One", nil)
		_, second := ada.Start("Two", nil)
		_, third := ada.Start("Three", nil)
		race("api_response_capture_limit", first, first, first, first)
		race("api_response_company_storage_limit", second, third)
		captureUsage(s, first).Has(M{"chargedBytes": size, "companyBytes": 2 * size})
	}, func(c *server.Config) { c.Capture.RunBytes, c.Capture.CompanyBytes = 60<<10, 100<<10 })
}

func TestCapturesAndReservationsCountAcrossARestartAndUploadsDoNot(t *testing.T) {
	eachWithBlobs(t, func(t *testing.T, s *servertest.Server, blobs *blobtest.Faulty) {
		acme := s.Company("Acme")
		id, size := largeProject(s, acme)
		postFile(s.Caller, acme.Path+"/assets", "big", "", strings.Repeat("x", 200<<10)).Created()
		ada := acme.PuppetAgent("Ada", nil).Reach(id)
		_, p := ada.Start("One", nil)
		saved := callAPI(p, readProject, id, nil).OK().Has(M{"ok": true}).Text("artifact.artifactId")
		blobs.Fail(blobtest.AfterPut, errors.New("no answer"))
		callAPI(p, readProject, id, nil).OK().Has(M{"ok": false, "outcome": "read_failed", "error": "api_response_storage_failure"})
		blobs.Fail(blobtest.AfterPut, nil)
		p.Exit(0)
		s.AwaitRun(p.RunID)
		s.Restart()

		_, next := ada.Start("Two", nil)
		callAPI(next, readProject, id, nil).OK().Has(M{"error": "api_response_company_storage_limit"})
		s.Delete("/api/assets/" + saved).OK()
		callAPI(next, readProject, id, nil).OK().Has(M{"ok": true})
		sweepAssets(t, s, blobs, 0)
		captureUsage(s, p).Has(M{"chargedBytes": 2 * size, "companyBytes": 2 * size})
		sweepAssets(t, s, blobs, time.Hour)
		captureUsage(s, p).Has(M{"chargedBytes": 2 * size, "companyBytes": size})
		wantBlobs(t, blobs, 2)
	}, func(c *server.Config) { c.Capture.CompanyBytes = 100 << 10 })
}

func TestACommentThatAPageCutOffIsStillDeliveredLater(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		ada := s.Company("Acme").PuppetAgent("Ada", nil)
		_, p := ada.Start("Work", nil)
		s.Post("/api/issues/ACME-1/comments", M{"body": "Mind the edge."}).Created()
		for _, window := range []M{{"limitBytes": 10}, {"offsetBytes": 200}} {
			p.Call("call_api", M{"operationId": "GET /api/issues/{id}/comments", "pathParams": M{"id": "ACME-1"}, "responseText": window}).OK().
				Has(M{"ok": true})
		}
		p.Exit(0)
		wantPhrases(t, ada.Next().Prompt, "Mind the edge.")
	})
}
