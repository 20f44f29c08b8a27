package server_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/retention"
	"github.com/belay/belay/internal/server"
)

func TestRetentionRemovesOnlyOldEventsAndCaptures(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		const day = 24 * time.Hour
		large := c.acme.Project("Large", M{"description": strings.Repeat("rope ", 10_000)})
		on, old := c.ada.Reach(large.ID()).Start("Old", nil)
		capture := old.Call("call_api", M{"operationId": "GET /api/projects/{id}", "pathParams": M{"id": large.ID()}}).OK().
			Text("artifact.artifactId")
		old.Must("echo North >topo")
		old.Call("register_deliverable", M{"path": "topo", "title": "Topo"}).OK()
		c.finish(old)
		c.tamper("UPDATE runs SET event_count = 4500") // so that deleting them takes several transactions
		_, live := c.ada.Start("Live", nil)
		blobs, err := c.Config.OpenBlobs(t.Context())
		c.must(err)
		log := slog.New(slog.DiscardHandler)
		sweeper := retention.Service{
			Periods: retention.Periods{Events: 7 * day, Captures: 2 * day},
			Store:   c.Store, Assets: &asset.Service{Store: c.Store, Blobs: blobs, Log: log},
		}

		c.must(sweeper.Sweep(t.Context(), time.Now().Add(day)))
		c.Get("/api/assets/" + capture).OK()
		c.must(sweeper.Sweep(t.Context(), time.Now().Add(3*day)))
		c.Get("/api/assets/"+capture).Refused(404, "not_found")
		if _, err := blobs.Size(t.Context(), asset.Key(capture)); err == nil {
			t.Error("the capture's blob is still there")
		}
		c.Get("/api/runs/" + old.RunID + "/events").Has(M{"0.seq": 1})

		c.must(sweeper.Sweep(t.Context(), time.Now().Add(8*day)))
		c.Get("/api/runs/" + old.RunID + "/events").Are()
		c.AwaitRun(old.RunID).Has(M{"status": "succeeded", "eventCount": 0}).At("eventsExpiredAt")
		c.Get("/api/runs/" + old.RunID + "/receipts").Pluck("tool").Are("register_deliverable")
		c.acme.List("issues/"+on.ID()+"/attachments").Pluck("title").Are("Topo", "topo")
		c.acme.List("activity?action=run.events_expired").Pluck("entityId").Are(old.RunID)
		c.finish(live)
		c.Get("/api/runs/" + live.RunID + "/events").Has(M{"0.seq": 1})
		c.Post("/api/verify", M{}).OK().Has(M{"ok": true})
	})
}

func TestMetricsNeedTheirTokenAndNameRoutesNotIDs(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		on, _ := c.ada.Start("Work", nil)
		c.Get("/api/issues/" + on.ID()).OK()
		c.Get("/api/" + on.ID()).Want(404)
		c.As("").Get("/metrics").Refused(401, "unauthorized")
		newPerson(c.Server, c.acme, "owner").Get("/metrics").Refused(401, "unauthorized")
		c.As("for-prometheus").Get("/api/companies").Refused(401, "unauthorized")
		c.Get("/metrics").OK()
		c.As("for-prometheus").Get("/debug/pprof/goroutine").Refused(401, "unauthorized")
		c.mentions(string(c.Get("/debug/pprof/goroutine?debug=1").OK().Body), "goroutine profile")
		text := string(c.As("for-prometheus").Get("/metrics").OK().Body)
		c.mentions(text, `belay_runs{status="running"} 1`,
			`belay_request_seconds_count{route="GET /api/issues/{id}",status="200"} 1`, `{route="other",status="404"} 1`, "go_goroutines")
		if strings.Contains(text, on.ID()) {
			t.Error("a series is named by an id")
		}
	}, func(config *server.Config) { config.MetricsToken = "for-prometheus" })
}
