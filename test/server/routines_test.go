package server_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/testenv/servertest"
)

// addRoutine returns a new routine's path.
func addRoutine(s *servertest.Server, in servertest.Company, fields M) string {
	draft := M{"title": "Rounds", "concurrencyPolicy": "always_enqueue"}
	maps.Copy(draft, fields)
	return "/api/routines/" + s.Post(in.Path+"/routines", draft).Created().ID()
}

// calendar is a server whose routines go by a clock that stands still until the test moves it.
type calendar struct {
	*servertest.Server
	t      *testing.T
	acme   servertest.Company
	millis *atomic.Int64
}

func eachCalendar(t *testing.T, start string, test func(*testing.T, calendar)) {
	t.Helper()
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		c := calendar{Server: s, t: t, millis: &atomic.Int64{}}
		c.set(start)
		s.Restart(func(config *server.Config) { config.Clock = c.now })
		c.acme = s.Company("Acme")
		test(t, c)
	}, withoutRunner)
}

func (c calendar) now() time.Time { return time.UnixMilli(c.millis.Load()) }

func (c calendar) set(text string) {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		c.t.Fatal(err)
	}
	c.millis.Store(at.UnixMilli())
}

// reach moves the clock, and has several servers look for due schedules at once.
func (c calendar) reach(text string) {
	c.set(text)
	var servers sync.WaitGroup
	for range 4 {
		servers.Go(func() {
			if err := (&routine.Service{Store: c.Store, Clock: c.now, Log: c.Config.Log}).FireDue(c.t.Context()); err != nil {
				c.t.Error(err)
			}
		})
	}
	servers.Wait()
}

func (c calendar) schedule(expression, zone string, fields M) string {
	path := addRoutine(c.Server, c.acme, fields)
	c.Post(path+"/triggers", M{"kind": "cron", "cronExpression": expression, "timezone": zone}).Created()
	return path
}

func (c calendar) firings(path string) servertest.JSON { return c.Get(path + "/runs").OK().JSON }

func TestAScheduleFiresOnceAcrossDaylightSavingChanges(t *testing.T) {
	eachCalendar(t, "2027-03-27T12:00:00Z", func(_ *testing.T, c calendar) {
		spring := c.schedule("30 2 * mar *", "Europe/Berlin", nil)
		autumn := c.schedule("30 2 31 oct *", "Europe/Berlin", nil)
		for _, at := range []string{"2027-03-28T00:59:59Z", "2027-03-28T01:00:00Z", "2027-03-28T01:30:00Z", "2027-03-29T00:30:02Z"} {
			c.reach(at)
		}
		c.firings(spring).Pluck("scheduledFor").Are("2027-03-29T00:30:00Z", "2027-03-28T01:00:00Z")
		c.Delete(spring).OK()
		c.reach("2027-10-31T00:30:00Z")
		c.reach("2027-10-31T01:30:00Z")
		c.firings(autumn).Pluck("scheduledFor").Are("2027-10-31T00:30:00Z")
		c.acme.List("issues").Pluck("responsibleUserId").Are("operator", "operator", "operator")
	})
}

func TestDowntimeFollowsTheCatchUpPolicy(t *testing.T) {
	eachCalendar(t, "2027-01-01T00:30:00Z", func(_ *testing.T, c calendar) {
		skipping := c.schedule("@hourly", "UTC", nil)
		catching := c.schedule("@hourly", "UTC", M{"catchUpPolicy": "enqueue_missed_with_cap"})
		c.Stop()
		c.set("2027-01-01T03:30:00Z")
		c.Restart()
		c.Await("the sweep", func() bool { return len(c.firings(catching).Items()) > 0 && len(c.firings(skipping).Items()) > 0 })
		c.firings(skipping).Pluck("outcome").Are("skipped")
		c.firings(catching).Pluck("scheduledFor").Are("2027-01-01T03:00:00Z", "2027-01-01T02:00:00Z", "2027-01-01T01:00:00Z")

		c.reach("2028-01-01T00:01:00Z")
		c.firings(skipping).Has(M{"0.scheduledFor": "2028-01-01T00:00:00Z"}).Pluck("outcome").Are("issue_created", "skipped", "skipped")
		c.firings(catching).Has(M{"0.outcome": "skipped", "1.outcome": "issue_created", "28.outcome": "issue_created"}).Lacks("29")
		c.acme.List("issues").Has(M{"0.issueNumber": 3 + 25 + 1})
		c.Get(catching + "/triggers").OK().Has(M{"0.nextRunAt": "2028-01-01T01:00:00Z"})
	})
}

func TestAnAlarmFiresAScheduleAtItsTime(t *testing.T) {
	testenv.Slow(t)
	eachCalendar(t, "2027-01-01T07:30:00Z", func(_ *testing.T, c calendar) {
		// Wait for the server's first scan of schedules, or that scan could start the routine in place of the timer under test.
		missed := c.schedule("0 8 * * *", "UTC", nil)
		c.Stop()
		c.set("2027-01-01T08:59:59.9Z")
		c.Restart()
		c.Await("the sweep", func() bool { return len(c.firings(missed).Items()) > 0 })

		path := c.schedule("0 9 * * *", "UTC", M{"description": "Walk round.", "priority": "high"})
		c.firings(path).Are()
		c.set("2027-01-01T09:00:00Z")
		c.Await("the firing", func() bool { return len(c.firings(path).Items()) > 0 })
		c.firings(path).Has(M{"0.source": "cron", "0.issueIdentifier": "ACME-1"}).Lacks("1")
		c.Get("/api/issues/ACME-1").OK().Has(M{"title": "Rounds", "description": "Walk round.", "priority": "high"})
	})
}

func TestWhatPassesWhilePausedOrDisabledNeverFires(t *testing.T) {
	eachCalendar(t, "2027-01-01T00:30:00Z", func(t *testing.T, c calendar) {
		path := c.schedule("@hourly", "UTC", M{"catchUpPolicy": "enqueue_missed_with_cap"})
		trigger := "/api/routine-triggers/" + c.Get(path+"/triggers").Text("0.id")
		keepsAwake := func(want bool) {
			if work, err := c.Store.AnyWork(t.Context()); err != nil || work != want {
				t.Errorf("work is %v (%v), want %v", work, err, want)
			}
		}
		keepsAwake(true)
		c.Patch(path, M{"status": "paused"}).OK()
		keepsAwake(false)
		c.reach("2027-01-01T05:01:00Z")
		c.Patch(path, M{"status": "active"}).OK()
		c.reach("2027-01-01T05:02:00Z")
		c.Patch(trigger, M{"enabled": false}).OK().Has(M{"nextRunAt": nil})
		c.reach("2027-01-01T07:01:00Z")
		c.Patch(trigger, M{"enabled": true, "timezone": "Asia/Kolkata"}).OK().Has(M{"nextRunAt": "2027-01-01T07:30:00Z"})
		c.firings(path).Are()
		c.Delete(trigger).OK()
		keepsAwake(false)
	})
}

func TestFiringsAtOnceFollowTheConcurrencyPolicy(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		for policy, others := range map[string]string{
			"coalesce_if_active": "coalesced", "skip_if_active": "skipped", "always_enqueue": "issue_created",
		} {
			path := addRoutine(s, acme, M{"concurrencyPolicy": policy})
			var firing sync.WaitGroup
			for range 4 {
				firing.Go(func() { s.Post(path+"/run", nil) })
			}
			firing.Wait()
			firings := s.Get(path + "/runs").OK()
			firings.Pluck("outcome").Are(others, others, others, "issue_created")
			s.Patch("/api/issues/"+firings.Text("3.issueId"), M{"status": "done"}).OK()
			atOnce(4, 201, func() servertest.Reply { return s.With("Idempotency-Key", policy).Post(path+"/run", nil) })
			s.Get(path + "/runs").OK().Has(M{"0.outcome": "issue_created"}).Lacks("5")
		}
		if issues := acme.List("issues").Items(); len(issues) != 2+2+5 {
			t.Errorf("%d issues", len(issues))
		}
	}, withoutRunner)
}

func TestARoutineWhoseAgentOrProjectIsGoneRecordsWhy(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		agent, project := acme.Agent("Bo", M{"command": []string{"true"}}).ID(), acme.Project("Site", nil).ID()
		path := addRoutine(s, acme, M{"assigneeAgentId": agent, "projectId": project})
		fails := func(phrase string) {
			wantPhrases(t, s.Post(path+"/run", nil).Created().Has(M{"outcome": "failed", "issueId": nil}).Text("reason"), phrase)
		}
		s.Delete("/api/projects/" + project).OK()
		fails("project not found")
		s.Post("/api/agents/"+agent+"/terminate", nil).OK()
		fails("terminated")
		s.Delete("/api/agents/" + agent).OK()
		fails("agent not found")
		s.Patch(path, M{"assigneeAgentId": nil, "projectId": nil}).OK()
		s.Post(path+"/run", nil).Created().Has(M{"issueIdentifier": "ACME-1"})
	}, withoutRunner)
}

func signedAt(s *servertest.Server, secret string, at time.Time, body string) servertest.Caller {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "." + body))
	return s.As("").With("X-Belay-Timestamp", timestamp).With("X-Belay-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
}

func TestAWebhookWithABadOrReplayedSignatureIsRefused(t *testing.T) {
	eachCalendar(t, "2027-01-01T00:30:00Z", func(t *testing.T, c calendar) {
		path := c.schedule("@yearly", "UTC", nil)
		create := func() servertest.Reply {
			return c.With("Idempotency-Key", "k").Post(path+"/triggers", M{"kind": "webhook"}).Created()
		}
		trigger := create()
		hook, secret := trigger.Text("webhookPath"), trigger.Text("secret")
		create().Has(M{"id": trigger.ID()}).Lacks("secret")
		wantAbsent(t, "the triggers", c.Get(path+"/triggers").OK().String(), secret)
		wantAbsent(t, "the database", databaseText(t, c.Server), secret)

		body := "\xff\x00```\n@Ada " + strings.Repeat("é", 20_000)
		good := signedAt(c.Server, secret, c.now(), body)
		refusal := good.Post(hook, body+" ").Refused(401, "unauthorized").Value
		for _, bad := range []servertest.Caller{
			c.Caller, c.As(""), good.With("X-Belay-Signature", "sha256=zz"), good.With("X-Belay-Timestamp", strconv.FormatInt(c.now().Unix()+1, 10)),
			signedAt(c.Server, "other", c.now(), body), signedAt(c.Server, secret, c.now().Add(-6*time.Minute), body),
			signedAt(c.Server, secret, c.now().Add(6*time.Minute), body),
		} {
			bad.Post(hook, body).Want(401).Is(refusal)
		}
		for _, id := range []string{"unknown", c.Get(path + "/triggers").Text("0.id")} {
			signedAt(c.Server, "", c.now(), body).Post("/api/routine-triggers/"+id+"/webhook", body).Want(401).Is(refusal)
		}
		good.Post(hook, strings.Repeat("x", 1<<20+1)).Refused(413, "too_large")
		c.firings(path).Are()

		var senders sync.WaitGroup
		for range 6 {
			senders.Go(func() {
				if reply := good.Post(hook, body); reply.Status != 202 {
					reply.Refused(409, "conflict")
				}
			})
		}
		senders.Wait()
		c.firings(path).Pluck("outcome").Are("issue_created")
		description := c.Get("/api/issues/ACME-1").OK().Text("description")
		wantPhrases(t, description, "\n````\n", "…\n````", "cut short")
		if len(description) > 17<<10 {
			t.Errorf("the description has %d bytes", len(description))
		}

		c.Patch(path, M{"status": "paused"}).OK()
		signedAt(c.Server, secret, c.now(), "later").Post(hook, "later").Want(202).Has(M{"outcome": "skipped"})
		c.Patch(path, M{"status": "active"}).OK()
		signedAt(c.Server, secret, c.now(), "later").Post(hook, "later").Refused(409, "conflict")
		rotated := c.Post("/api/routine-triggers/"+trigger.ID()+"/rotate-secret", nil).OK().Text("secret")
		signedAt(c.Server, secret, c.now(), "").Post(hook, "").Want(401)
		signedAt(c.Server, rotated, c.now(), "").Post(hook, "").Want(202)
	})
}

func TestAWebhooksBodyReachesTheAgentAlsoWhenItJoinsAnOpenIssue(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		path := addRoutine(c.Server, c.acme, M{"assigneeAgentId": c.ada.ID, "concurrencyPolicy": "coalesce_if_active"})
		trigger := c.Post(path+"/triggers", M{"kind": "webhook"}).Created()
		send := func(body, outcome string) {
			signedAt(c.Server, trigger.Text("secret"), time.Now(), body).Post(trigger.Text("webhookPath"), body).Want(202).Has(M{"outcome": outcome})
		}
		send("build 17 failed", "issue_created")
		first := c.ada.Next()
		c.mentions(first.Prompt, "build 17 failed")
		first.API.Post(trigger.Text("webhookPath"), nil).Refused(403, "protocol_operation")
		first.Call("finish_task", M{"disposition": "needs_review", "summary": "Look."}).OK()
		first.Exit(0)
		c.AwaitIssue("ACME-1").Has(M{"status": "in_review"})
		send("build 18 failed", "coalesced")
		c.Get("/api/issues/ACME-1").OK().Has(M{"working": true})
		c.mentions(c.ada.Next().Prompt, "build 18 failed")
	})
}

func TestAMalformedRoutineOrTriggerIsRefusedByItsField(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		path := addRoutine(s, s.Company("Acme"), nil)
		refused := func(reply servertest.Reply, field string) {
			wantPhrases(t, reply.Refused(400, "invalid").Text("error"), field)
		}
		for field, value := range (M{
			"title": " ", "status": "off", "priority": 1, "concurrencyPolicy": "x", "catchUpPolicy": "x", "description": M{},
		}) {
			refused(s.Patch(path, M{field: value}), field)
		}
		s.Patch(path, M{"description": strings.Repeat("x", 512<<10+1)}).Refused(413, "too_large")
		for _, expression := range []string{"", "* * * *", "* * * * * *", "61 * * * *", "TZ=UTC", "@every 1s", "0 0 30 2 *", ", * * * *"} {
			refused(s.Post(path+"/triggers", M{"kind": "cron", "cronExpression": expression}), "cronExpression")
		}
		for _, zone := range []string{"Mars/Olympus", "Local", "../UTC", "Europe"} {
			refused(s.Post(path+"/triggers", M{"kind": "cron", "cronExpression": "@daily", "timezone": zone}), "timezone")
		}
		refused(s.Post(path+"/triggers", M{"kind": "cron", "enabled": false}), "cronExpression")
		refused(s.Post(path+"/triggers", M{"kind": "webhook", "cronExpression": "@daily"}), "cronExpression")
		refused(s.Post(path+"/triggers", M{"kind": "email"}), "kind")
		refused(s.Get(path+"/runs?cursor=x"), "cursor")
		s.Get(path + "/triggers").OK().Are()
	}, withoutRunner)
}
