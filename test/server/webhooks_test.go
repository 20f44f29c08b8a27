package server_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/testenv/servertest"
)

// receiver is a webhook's other end. It answers each request with the status that the test gives.
type receiver struct {
	*httptest.Server
	t        *testing.T
	requests chan received
}

type received struct {
	servertest.JSON
	path, body string
	header     http.Header
	answer     chan int
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, requests: make(chan received, 16)}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		got := received{servertest.Parse(t, string(body)), request.URL.Path, string(body), request.Header, make(chan int, 1)}
		r.requests <- got
		select {
		case status := <-got.answer:
			w.Header().Set("Location", r.URL+"/elsewhere")
			w.WriteHeader(status)
		case <-request.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(r.Close)
	return r
}

// next waits for a request, and checks that it is signed with the secret.
func (r *receiver) next(secret string) (got received) {
	r.t.Helper()
	select {
	case got = <-r.requests:
	case <-time.After(90 * time.Second):
		r.t.Fatal("no request came")
	}
	timestamp := got.header.Get("X-Belay-Timestamp")
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "." + got.body))
	seconds, _ := strconv.ParseInt(timestamp, 10, 64)
	if got.header.Get("X-Belay-Signature") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) ||
		time.Since(time.Unix(seconds, 0)).Abs() > 5*time.Minute {
		r.t.Errorf("the signature does not fit: %v", got.header)
	}
	return got
}

func (c climb) lastDelivery(hook servertest.JSON, attempts int) (last servertest.JSON) {
	c.t.Helper()
	c.Await("an attempt", func() bool {
		last = c.Get("/api/webhooks/" + hook.ID()).OK().At("lastDelivery")
		return last.Int("attempts") >= attempts
	})
	return last
}

func TestAWebhookIsSignedAndRetriedUnderOneIDWithoutFollowingRedirects(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		r := newReceiver(t)
		hook := c.Post(c.acme.Path+"/webhooks", M{"url": r.URL + "/hook"}).Created().Has(M{"lastDelivery": nil})
		c.acme.Issue("Read", M{"status": "in_review"})
		first := r.next(hook.Text("secret"))
		id := first.header.Get("X-Belay-Delivery")
		first.Is(M{"deliveryId": id, "notice": c.inbox("review").At("0").Value})
		c.wantWork(true)
		first.answer <- http.StatusTemporaryRedirect
		c.mentions(c.lastDelivery(hook, 1).Has(M{"status": "pending", "responseStatus": 307}).Text("error"), "redirects are not followed")

		again := func() received {
			got := r.next(hook.Text("secret"))
			if got.path != "/hook" || got.body != first.body || got.header.Get("X-Belay-Delivery") != id {
				t.Errorf("the retry went to %s with %s and %v", got.path, got.body, got.header)
			}
			return got
		}
		again()
		c.Restart() // in the middle of the request
		again().answer <- http.StatusNoContent
		c.lastDelivery(hook, 2).Has(M{"id": id, "status": "delivered", "attempts": 2, "error": nil, "nextAttemptAt": nil})
		c.wantWork(false)
	})
}

func TestADeliveryIsGivenUpAfterItsLastAttempt(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		r := newReceiver(t)
		hook := c.Post(c.acme.Path+"/webhooks", M{"url": r.URL}).Created().JSON
		c.acme.Issue("Read", M{"status": "in_review"})
		id := r.next(hook.Text("secret")).Text("deliveryId")
		c.write(func(ctx context.Context, tx *store.Tx) error {
			return tx.RecordWebhookAttempt(ctx, db.RecordWebhookAttemptParams{ID: id, Status: "pending", Attempts: 9})
		})
		c.Restart()
		r.next(hook.Text("secret")).answer <- http.StatusBadGateway
		c.lastDelivery(hook, 10).Has(M{"status": "failed", "responseStatus": 502, "nextAttemptAt": nil})
	})
}

func TestAWebhookGetsOnlyItsKindsAndSlackGetsInertText(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		r := newReceiver(t)
		hook := c.Post(c.acme.Path+"/webhooks", M{"url": r.URL, "format": "slack", "kinds": []string{"blocked"}}).Created().JSON
		off := c.Post(c.acme.Path+"/webhooks", M{"url": r.URL, "enabled": false}).Created()
		foreign := c.Post(c.Company("Other").Path+"/webhooks", M{"url": r.URL}).Created()
		c.acme.Issue("Read", M{"status": "in_review"})
		_, p := c.ada.Start("Ping <!channel>", nil)
		p.Call("block_task", M{"reason": "Stuck & lost.\n@here <@U1> <https://a.example|docs> [docs](www.a.example) `rm`"}).OK()
		p.Exit(0)

		got := r.next(hook.Text("secret"))
		got.answer <- http.StatusOK
		c.mentions(got.Text("text"), "ACME-2 is blocked", "&lt;!channel&gt;", "Stuck &amp; lost", "`belay issue comment ACME-2")
		wantAbsent(t, "the text", got.Text("text"), "<", "@here", "://", "a.example", "](", "`rm`")
		c.Get("/api/webhooks/" + hook.ID() + "/deliveries").OK().Pluck("kind").Are("blocked")
		c.Get("/api/webhooks/" + off.ID() + "/deliveries").OK().Are()
		c.Get("/api/webhooks/" + foreign.ID() + "/deliveries").OK().Are()
	})
}

func TestAWebhooksURLIsTheOperatorsAndItsSecretIsShownOnce(t *testing.T) {
	eachClimb(t, func(t *testing.T, c climb) {
		r, owner := newReceiver(t), newPerson(c.Server, c.acme, "owner")
		draft, once := M{"url": r.URL + "/private-path"}, c.With("Idempotency-Key", "k")
		owner.Post(c.acme.Path+"/webhooks", draft).Refused(403, "forbidden")
		for _, bad := range []M{
			{"url": "hooks.invalid"},
			{"url": "ftp://hooks.invalid"},
			{"url": "https://me:word@hooks.invalid"},
			{"url": r.URL, "kinds": []string{"gossip"}},
		} {
			c.Post(c.acme.Path+"/webhooks", bad).Refused(400, "invalid")
		}
		hook := once.Post(c.acme.Path+"/webhooks", draft).Created().Has(draft)
		path := "/api/webhooks/" + hook.ID()
		once.Post(c.acme.Path+"/webhooks", draft).Created().Lacks("secret")
		owner.Patch(path, draft).Refused(403, "forbidden")
		owner.Patch(path, M{"enabled": false}).OK().Has(M{"url": r.URL}).Lacks("secret")

		secret := owner.Post(path+"/rotate-secret", nil).OK().Text("secret")
		owner.Post(path+"/test", nil).Want(202)
		got := r.next(secret)
		got.Has(M{"notice.kind": "test"})
		r.CloseClientConnections()
		failure := c.lastDelivery(hook, 1).Has(M{"status": "failed", "responseStatus": nil})
		wantAbsent(t, "the failure and the activity", failure.String()+c.acme.List("activity").String(), "private-path")
		c.inbox()
		wantAbsent(t, "the database", databaseText(t, c.Server), hook.Text("secret"), secret)
	})
}
