package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// reader is a signed-in browser that takes nothing compressed.
type reader struct {
	bench
	http  *http.Client
	runID string
	proof string
}

// newReader fills a company with count issues, and gives the first issue a run with count events.
func newReader(b *testing.B, engine string, count int64) reader {
	jar, _ := cookiejar.New(nil)
	r := reader{
		bench: startBench(b, engine), runID: store.NewID(), http: &http.Client{Jar: jar, Transport: &http.Transport{DisableCompression: true}},
	}
	r.fill(b, count)
	check(b, r.Store().Write(b.Context(), r.companyID, func(ctx context.Context, tx *store.Tx) error {
		on, err := tx.GetIssueByIdentifier(ctx, "ACME-1")
		check(b, err)
		_, err = tx.InsertRun(ctx, db.InsertRunParams{
			ID: r.runID, CompanyID: r.companyID, IssueID: on.ID, IssueIdentifier: on.Identifier, Role: "assignee", Facts: "{}",
		})
		check(b, err)
		for seq := int64(1); seq <= count; seq++ {
			check(b, tx.InsertRunEvent(ctx, db.InsertRunEventParams{
				RunID: r.runID, Seq: seq, Kind: []string{"message", "tool_call", "tool_result", "output"}[seq%4],
				Name: "stdout", CallID: fmt.Sprint(seq / 4),
				Data: "{}", Text: []byte(strings.Repeat("Some words of an agent's. ", 8)),
			}))
		}
		check(b, tx.SetRunFacts(ctx, r.runID, count, "{}"))
		return tx.EndRun(ctx, db.EndRunParams{ID: r.runID, Status: "succeeded", EndedAt: tx.Now})
	}))
	link, err := client.Send(b.Context(), r.Client, route.CreateSignInLink.At(), nil)
	check(b, err)
	page, token, _ := strings.Cut(link.URL, "#")
	response, err := r.http.Post(page, "application/json", strings.NewReader(`{"link":"`+token+`"}`))
	check(b, err)
	var signedIn struct{ Proof string }
	check(b, json.NewDecoder(response.Body).Decode(&signedIn))
	check(b, response.Body.Close())
	r.proof = signedIn.Proof
	return r
}

func (r reader) load(b *testing.B, path string) []byte {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, r.URL()+strings.Replace(path, "RUN", r.runID, 1), nil)
	check(b, err)
	request.Header.Set("Belay-Proof", r.proof)
	response, err := r.http.Do(request)
	check(b, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(b, err)
	if response.StatusCode != http.StatusOK {
		b.Fatalf("%s: %s", path, response.Status)
	}
	return body
}

var staticFile = regexp.MustCompile(`"(/static/[^"]+)"`)

// BenchmarkConsolePages loads each page from a company of 100,000 issues and one of 100, in turn.
func BenchmarkConsolePages(b *testing.B) {
	for _, engine := range []string{"sqlite", "postgres"} {
		b.Run(engine, func(b *testing.B) {
			readers := []reader{newReader(b, engine, 100), newReader(b, engine, 100_000)}
			for _, page := range [][2]string{
				{"inbox", ""},
				{"issues", "issues"},
				{"search", "issues?q=common"},
				{"board", "board"},
				{"issue", "issues/ACME-1"},
				{"runs", "runs"},
				{"run", "runs/RUN"},
			} {
				b.Run(page[0], func(b *testing.B) {
					var times [2][]time.Duration
					var html []byte
					for b.Loop() {
						for i, r := range readers {
							times[i] = append(times[i], timed(func() { html = r.load(b, "/c/ACME/"+page[1]) }))
						}
					}
					weight, loaded := len(html), map[string]bool{}
					for _, found := range staticFile.FindAllSubmatch(html, -1) {
						if path := string(found[1]); !loaded[path] {
							loaded[path], weight = true, weight+len(readers[1].load(b, path))
						}
					}
					b.ReportMetric(median(times[1]), "µs")
					b.ReportMetric(median(times[1])/median(times[0]), "×100")
					b.ReportMetric(float64(weight)/1000, "KB")
				})
			}
		})
	}
}
