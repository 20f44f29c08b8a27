package server_test

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/testenv/servertest"
	"github.com/belay/belay/internal/wire"
)

func TestACompanyWhoseLockIsHeldStallsNothingElse(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Postgres(t), withoutLocalRunner)
	acme, other := s.Company("Acme"), s.Company("Other")
	c := fixture{Server: s, t: t, acme: acme, ada: acme.PuppetAgent("Ada", nil)}
	r := c.connectRunner("runner", time.Hour, wire.Hello{MaxRuns: 1})
	issue := c.ada.Assign("Wait", nil)
	lease := (<-r.starts).Lease

	holder, err := pgx.Connect(t.Context(), s.Config.DatabaseURL)
	c.must(err)
	defer holder.Close(context.WithoutCancel(t.Context()))
	held, err := holder.Begin(t.Context())
	c.must(err)
	_, err = held.Exec(t.Context(), "UPDATE companies SET name = name WHERE name = 'Acme'")
	c.must(err)

	waiting, abandon := context.WithCancel(t.Context())
	var sent, answered sync.WaitGroup
	for range 40 {
		sent.Add(1)
		wrote := sync.OnceFunc(sent.Done)
		traced := httptrace.WithClientTrace(waiting, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { wrote() }})
		request, err := http.NewRequestWithContext(traced, http.MethodPost, s.URL+"/api/issues/"+issue.ID()+"/comments",
			strings.NewReader(`{"body":"Anyone?"}`))
		c.must(err)
		request.Header.Set("Authorization", "Bearer "+s.Token)
		answered.Go(func() {
			defer wrote()
			if response, err := http.DefaultClient.Do(request); err == nil {
				t.Errorf("a write of the locked company was answered with %s", response.Status)
				_ = response.Body.Close()
			}
		})
	}
	sent.Wait()

	s.As("").Get("/api/ready").OK()
	s.Get("/api/issues/" + other.Issue("Go on", nil).ID()).OK()
	s.Get("/api/issues/" + issue.ID()).OK()
	if !r.holds(lease) {
		t.Error("the lease was lost")
	}
	r.acknowledged(batchOf(lease, 1, 2), 2)
	abandon()
	answered.Wait()
	c.must(held.Rollback(t.Context()))
	c.comment(issue, "Free again.")
}
