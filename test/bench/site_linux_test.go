//go:build integration

package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/testenv"
)

var profiles = flag.String("profiles", "", "a folder for the server's profiles")

// site is a server with one company.
type site struct {
	*process
	program                    string
	home                       home.Home
	env                        []string
	url, operator, token, acme string
	issues                     []string
}

func newSite(b *testing.B, engine string, issues int) *site {
	return openSite(b, binary(), databaseFor(b, engine), issues)
}

// databaseFor returns the URL of a new database, which is empty for SQLite.
func databaseFor(b *testing.B, engine string) string {
	if engine == "postgres" {
		return durablePostgres(b)
	}
	return ""
}

func openSite(b *testing.B, program, databaseURL string, issues int) *site {
	s := &site{program: program, home: home.Home(testenv.TempDir(b)), issues: make([]string, issues)}
	s.env = []string{
		"BELAY_HOME=" + string(s.home), "HOME=" + b.TempDir(), "BELAY_MAX_RUNS=16", "BELAY_RUN_MAX_RECEIPTS=1000000",
		"BELAY_DATABASE_URL=" + databaseURL,
	}
	s.start(b)
	var err error
	s.operator, err = s.home.Read(home.OperatorTokenFile)
	check(b, err)
	s.acme = "/api/companies/" + s.post(b, "/api/companies", M{"name": "Acme"})["id"].(string)
	user := s.post(b, s.acme+"/users", M{"name": "Member", "role": "member"})
	s.token = s.post(b, s.acme+"/tokens", M{"userId": user["id"]})["token"].(string)
	var all errgroup.Group
	all.SetLimit(clients)
	for i := range issues {
		all.Go(func() error {
			body := fmt.Sprintf(`{"title":"Climb route %d","description":"Check the anchors of route %[1]d, `+
				`replace the worn slings, and note the grade of pitch %d."}`, i, i%97)
			answer, err := send(http.MethodPost, s.url+s.acme+"/issues", s.token, body, "")
			var made struct{ ID string }
			if err == nil {
				err = json.Unmarshal(answer, &made)
			}
			s.issues[i] = made.ID
			return err
		})
	}
	check(b, all.Wait())
	return s
}

func durablePostgres(b *testing.B) string {
	url := testenv.Postgres(b)
	conn, err := pgx.Connect(b.Context(), url)
	check(b, err)
	defer conn.Close(b.Context())
	var durable bool
	check(b, conn.QueryRow(b.Context(), "SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'").
		Scan(&durable))
	if !durable {
		b.Skip("this PostgreSQL's commits are not durable: use `.ci/with-postgres --durable`")
	}
	return url
}

// start returns once the server has answered that it is healthy. It ends with b.
func (s *site) start(b *testing.B, flags ...string) {
	s.process = launch(b, s.env, s.program, append([]string{"serve", "--json", "--addr", "127.0.0.1:0"}, flags...)...)
	var report struct{ URL string }
	check(b, json.Unmarshal([]byte(s.first), &report))
	s.url = report.URL
	_, err := send(http.MethodGet, s.url+"/api/health", "", "", `"ok"`)
	check(b, err)
}

func (s *site) restart(b *testing.B, flags ...string) {
	s.stop()
	s.start(b, flags...)
}

func (s *site) post(b *testing.B, path string, body M) M {
	return s.ask(b, http.MethodPost, path, body).(M)
}

// ask sends a request as the operator.
func (s *site) ask(b *testing.B, method, path string, body any) (made any) {
	encoded, err := json.Marshal(body)
	check(b, err)
	answer, err := send(method, s.url+path, s.operator, string(encoded), "")
	check(b, err)
	check(b, json.Unmarshal(answer, &made))
	return made
}

// profile starts recording a profile of the server for span, and returns a function that waits for it to finish.
func (s *site) profile(b *testing.B, span time.Duration) func() {
	var recording errgroup.Group
	recording.Go(func() error { return s.keepProfile(b.Name(), fmt.Sprintf("profile?seconds=%.0f", span.Seconds())) })
	return func() { check(b, recording.Wait()) }
}

// keepProfile saves one of the server's pprof profiles under name, if profiles were asked for.
func (s *site) keepProfile(name, query string) error {
	if *profiles == "" {
		return nil
	}
	profile, err := send(http.MethodGet, s.url+"/debug/pprof/"+query, s.operator, "", "")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*profiles, strings.ReplaceAll(name, "/", "_")+".prof"), profile, 0o644)
}
