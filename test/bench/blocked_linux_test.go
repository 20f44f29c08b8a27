//go:build integration

package bench

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// BenchmarkBlockedCompany reads one company's issue, in turns with and without another company's row being held while 20 of that
// company's writes wait for it. It reports mean times, since a median would hide one long wait.
func BenchmarkBlockedCompany(b *testing.B) {
	const writes, settling = 20, 100 * time.Millisecond
	eachVersion(b, func(b *testing.B, program string) {
		database := durablePostgres(b)
		s := openSite(b, program, database, 1)
		blocked := fmt.Sprint(s.url, "/api/companies/", s.post(b, "/api/companies", M{"name": "Blocked"})["id"], "/issues")
		holder, err := pgx.Connect(b.Context(), database)
		check(b, err)
		defer holder.Close(b.Context())
		var took [2]time.Duration
		var reads [2]float64
		read := func(side int) {
			began := time.Now()
			for ; time.Since(began) < turn; reads[side]++ {
				_, err := s.get(0)
				check(b, err)
			}
			took[side] += time.Since(began)
		}
		for b.Loop() {
			for range turns {
				read(0)
				held, err := holder.Begin(b.Context())
				check(b, err)
				_, err = held.Exec(b.Context(), "UPDATE companies SET name = name WHERE name = 'Blocked'")
				check(b, err)
				var writing sync.WaitGroup
				for range writes {
					writing.Go(func() { s.writeUntil(b, blocked, settling+turn/2) })
				}
				// The row is released on a timer, since a read may be waiting for that.
				writing.Go(func() {
					time.Sleep(settling + turn)
					_ = held.Rollback(b.Context())
				})
				time.Sleep(settling)
				read(1)
				writing.Wait()
				s.post(b, strings.TrimPrefix(blocked, s.url), M{"title": "Free again"})
			}
		}
		free, meanwhile := float64(took[0].Microseconds())/reads[0], float64(took[1].Microseconds())/reads[1]
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(free, "free-µs")
		b.ReportMetric(meanwhile, "blocked-µs")
		b.ReportMetric(meanwhile/free, "ratio")
	})
}

// writeUntil posts an issue, and abandons the request after the wait.
func (s *site) writeUntil(b *testing.B, url string, wait time.Duration) {
	ctx, cancel := context.WithTimeout(b.Context(), wait)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(`{"title":"Anyone?"}`))
	if err == nil {
		request.Header.Set("Authorization", "Bearer "+s.operator)
		_, err = sendRequest(request, "")
	}
	if ctx.Err() == nil {
		b.Errorf("a write of the blocked company did not wait: %v", err)
	}
}
