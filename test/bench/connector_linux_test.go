//go:build integration

package bench

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"
)

// echoConnector is the folder of a connector whose one tool answers with its arguments.
var echoConnector = sync.OnceValue(func() string {
	folder := filepath.Dir(build("../..", "./test/mcp/testdata/echo", "connector/server"))
	const manifest = "key: echo\nversion: 1.0.0\nruntime: {kind: binary}\nmcp: {entry: server}\n"
	if err := os.WriteFile(filepath.Join(folder, "belay-connector.yaml"), []byte(manifest), 0o644); err != nil {
		panic(err)
	}
	return folder
})

// startCaller starts a run that has the echo connector's tool twice: as read__echo, and as write__echo.
func (s *site) startCaller(b *testing.B) agent {
	connector := s.post(b, s.acme+"/connectors", M{"source": echoConnector()})
	var grants []M
	for _, risk := range []string{"read", "write"} {
		s.post(b, s.acme+"/connections", M{"name": risk, "transport": "local_stdio", "connectorId": connector["id"], "risks": M{"echo": risk}})
		grants = append(grants, M{"effect": "include", "connection": risk})
	}
	return s.startAgents(b, 1, grants...)[0]
}

// call calls a tool through the run's MCP endpoint.
func (a agent) call(b *testing.B, tool string) {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, sentence)
	request, err := http.NewRequest(http.MethodPost, a.toolsURL+"/mcp", strings.NewReader(body))
	check(b, err)
	request.Header = http.Header{
		"Authorization": {"Bearer " + a.token}, "Mcp-Protocol-Version": {"2025-06-18"},
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	_, err = sendRequest(request, "rope")
	check(b, err)
}

// BenchmarkRoundTrips counts the round trips to PostgreSQL for one call of a connector's tool, with its two events and its
// signals to other servers. The calls are far enough apart to share none, and what an idle server makes in as long is subtracted.
func BenchmarkRoundTrips(b *testing.B) {
	// The calls take six seconds, a multiple of the server's polling intervals.
	const calls, gap = 60, 100 * time.Millisecond
	eachVersion(b, func(b *testing.B, program string) {
		database, count := countRoundTrips(b, durablePostgres(b))
		caller := openSite(b, program, database, 0).startCaller(b)
		measure := func(calls int, call func()) float64 {
			began, before := time.Now(), count.Load()
			for i := range calls {
				call()
				time.Sleep(time.Until(began.Add(time.Duration(i+1) * gap)))
			}
			return float64(count.Load()-before) / float64(calls)
		}
		read, write := func() { caller.call(b, "read__echo") }, func() { caller.call(b, "write__echo") }
		measure(10, func() { read(); write() }) // this starts the connectors, and prepares the statements
		idle := measure(calls, func() {})
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(measure(calls, read)-idle, "read-trips")
		b.ReportMetric(measure(calls, write)-idle, "write-trips")
	})
}

// BenchmarkConnectorRead times a connector's read, in turns with an echo that makes one durable commit on the same engine.
func BenchmarkConnectorRead(b *testing.B) {
	const callsInATurn = 100
	for _, engine := range []string{"sqlite", "postgres"} {
		b.Run(engine, func(b *testing.B) {
			eachVersion(b, func(b *testing.B, program string) {
				database := []string{"sqlite", "file:" + b.TempDir() + "/echo.db?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"}
				if engine == "postgres" {
					database = []string{"pgx", durablePostgres(b)}
				}
				echo := strings.TrimSpace(startEcho(b, database...).first)
				s := openSite(b, program, databaseFor(b, engine), 0)
				caller := s.startCaller(b)
				defer s.profile(b, 2*time.Second)()
				sides := []func(){
					func() { _, err := send(http.MethodPost, echo, "", sentence, "rope"); check(b, err) },
					func() { caller.call(b, "read__echo") },
				}
				var times [2][]time.Duration
				for b.Loop() {
					for i := range 2 * turns * callsInATurn {
						side, began := i/callsInATurn%2, time.Now()
						sides[side]()
						times[side] = append(times[side], time.Since(began))
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(medianMicroseconds(times[0]), "echo-µs")
				b.ReportMetric(medianMicroseconds(times[1]), "belay-µs")
				b.ReportMetric(medianMicroseconds(times[1])/medianMicroseconds(times[0]), "ratio")
			})
		})
	}
}

func medianMicroseconds(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2].Microseconds())
}

// openEchoStore returns a function that inserts a text in a commit of its own.
func openEchoStore(driver, name string) func(text string) error {
	_, _ = sqlite.Fdatasync(true) // as Belay does
	database, err := sql.Open(driver, name)
	if err == nil {
		_, err = database.Exec("CREATE TABLE echoes (body TEXT)")
	}
	if err != nil {
		panic(err)
	}
	return func(text string) error {
		_, err := database.Exec("INSERT INTO echoes VALUES ($1)", text)
		return err
	}
}
