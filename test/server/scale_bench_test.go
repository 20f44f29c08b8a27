package server_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/testenv"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// bench is a running server with one company.
type bench struct {
	*client.Client
	*server.Server
	companyID, databaseURL string
}

func startBench(b *testing.B, engine string) bench {
	config, err := server.ConfigFrom(func(string) string { return "" })
	check(b, err)
	if engine == "postgres" {
		config.DatabaseURL = testenv.Postgres(b)
	}
	config.Home, err = home.Open(testenv.TempDir(b))
	check(b, err)
	config.Addr, config.Log = "127.0.0.1:0", slog.New(slog.DiscardHandler)
	s, err := server.Open(b.Context(), config)
	check(b, err)
	stopped := make(chan error)
	go func() { stopped <- s.Run(b.Context()) }()
	b.Cleanup(func() { check(b, <-stopped) })
	token, err := config.Home.Read(home.OperatorTokenFile)
	check(b, err)
	operator := client.New(s.URL(), token)
	company, err := client.Send(b.Context(), operator, route.CreateCompany.At(), org.CompanyDraft{Name: "Acme"})
	check(b, err)
	return bench{Client: operator, Server: s, companyID: company.ID, databaseURL: config.DatabaseURL}
}

// fill adds issues of thirty words each. "common" is in every second one, "uncommon" in one of a hundred,
// and "rare" in ten of the oldest.
func (s bench) fill(b *testing.B, count int64) {
	random := rand.New(rand.NewPCG(1, 2))
	words := rand.NewZipf(random, 1.1, 1, 20_000)
	for start := int64(1); start <= count; start += 5000 {
		check(b, s.Store().Write(b.Context(), s.companyID, func(ctx context.Context, tx *store.Tx) error {
			for number := start; number < start+5000 && number <= count; number++ {
				text := map[bool][]string{true: {"common"}}[number%2 == 0]
				for word, holds := range map[string]bool{"uncommon": number%100 == 0, "rare": number <= 10} {
					if holds {
						text = append(text, word)
					}
				}
				for len(text) < 30 {
					text = append(text, fmt.Sprint("w", words.Uint64()))
				}
				row := db.Issue{
					ID: store.NewID(), CompanyID: s.companyID, Number: number,
					Identifier: fmt.Sprint("ACME-", number), Title: strings.Join(text[25:], " "),
					Description: strings.Join(text, " "), Status: []enum.IssueStatus{"done", "done", "backlog", "blocked"}[number%4],
					Priority: "medium", WorkMode: "standard",
				}
				var err error
				if row.AllowanceID, err = budget.StartAllowance(ctx, tx, row); err != nil {
					return err
				}
				if err := tx.SaveIssue(ctx, db.SaveIssueParams(row)); err != nil {
					return err
				}
				if err := tx.IndexIssue(ctx, row); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	if s.databaseURL != "" {
		// Autovacuum would have done this long before a real company had so many.
		pool, err := sql.Open("pgx", s.databaseURL)
		check(b, err)
		_, err = pool.Exec("VACUUM ANALYZE")
		check(b, err)
		check(b, pool.Close())
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2].Microseconds())
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// BenchmarkIssuesAtScale asks a company of 100,000 issues and one of 10,000 in turn.
func BenchmarkIssuesAtScale(b *testing.B) {
	for _, engine := range []string{"sqlite", "postgres"} {
		b.Run(engine, func(b *testing.B) {
			small, large := startBench(b, engine), startBench(b, engine)
			small.fill(b, 10_000)
			large.fill(b, 100_000)
			for _, q := range []struct {
				name, query string
				want        int
			}{
				{"first page", "", 50},
				{"last page", "cursor=" + control.Cursor("51"), 50},
				{"two statuses", "status=backlog,blocked", 50},
				{"common word", "q=common", 50},
				{"uncommon word", "q=uncommon", 50},
				{"rare word", "q=rare", 10},
				{"common and rare", "q=common+rare", 5},
				{"absent word", "q=absent", 0},
			} {
				b.Run(q.name, func(b *testing.B) {
					var times [2][]time.Duration
					for b.Loop() {
						for i, s := range []bench{small, large} {
							times[i] = append(times[i], timed(func() {
								page, err := client.Call(b.Context(), s.Client, route.Get[[]issue.Issue]("/api/companies/"+s.companyID+"/issues?"+q.query).At())
								if err != nil || len(page) != q.want {
									b.Fatalf("%d issues, %v", len(page), err)
								}
							}))
						}
					}
					b.ReportMetric(median(times[0]), "µs/10k")
					b.ReportMetric(median(times[1]), "µs/100k")
					b.ReportMetric(median(times[1])/median(times[0]), "ratio")
				})
			}
		})
	}
}

// liveRun starts a run that only waits, and returns a client of its tools.
func (s bench) liveRun(b *testing.B, name string) *client.Client {
	dir, company := b.TempDir(), "/api/companies/"+s.companyID
	check(b, syscall.Mkfifo(dir+"/env", 0o600))
	agent, err := client.Send(b.Context(), s.Client, route.Post[M, org.Agent](company+"/agents").At(), M{
		"name": name, "sandbox": M{"write": []string{dir}}, "command": []string{
			"sh", "-c", `echo "$BELAY_TOOLS_URL $BELAY_RUN_TOKEN" > "$0/env"; exec sleep 3600`, dir,
		},
	})
	check(b, err)
	_, err = client.Send(b.Context(), s.Client,
		route.Post[M, issue.Issue](company+"/issues").At(), M{"title": name, "assigneeAgentId": agent.ID})
	check(b, err)
	env, err := os.ReadFile(dir + "/env")
	check(b, err)
	url, token, _ := strings.Cut(strings.TrimSpace(string(env)), " ")
	return client.New(url, token)
}

// BenchmarkALateMutation times, in turn, a run's mutations around its 5,000th and another server's around its 50th.
func BenchmarkALateMutation(b *testing.B) {
	for _, engine := range []string{"sqlite", "postgres"} {
		b.Run(engine, func(b *testing.B) {
			var times [2][]time.Duration
			for b.Loop() {
				young, old := startBench(b, engine).liveRun(b, "young"), startBench(b, engine).liveRun(b, "old")
				mutate := func(tools *client.Client) {
					result, err := client.Send(b.Context(), tools, route.Post[M, M]("/tools/call_api").At(), M{
						"arguments": M{"operationId": createProject, "body": M{"name": "Project"}},
					})
					if err != nil || result["ok"] != true {
						b.Fatal(result, err)
					}
				}
				for range 4950 {
					mutate(old)
				}
				for range 100 {
					for i, tools := range []*client.Client{young, old} {
						times[i] = append(times[i], timed(func() { mutate(tools) }))
					}
				}
			}
			b.ReportMetric(median(times[0]), "µs/50th")
			b.ReportMetric(median(times[1]), "µs/5000th")
			b.ReportMetric(median(times[1])/median(times[0]), "ratio")
		})
	}
}
