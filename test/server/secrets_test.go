package server_test

import (
	"database/sql"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv/servertest"
)

// databaseText is all that a copy of the database would give away.
func databaseText(t *testing.T, s *servertest.Server) string {
	t.Helper()
	if s.Config.DatabaseURL == "" {
		s.Stop() // closing a file here would drop SQLite's locks on it
		defer s.Restart()
		files, _ := filepath.Glob(s.Config.Home.Path(home.DatabaseFile) + "*")
		var text []byte
		for _, file := range files {
			content, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			text = append(text, content...)
		}
		return string(text)
	}
	pool, err := sql.Open("pgx", s.Config.DatabaseURL)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	pool.SetMaxOpenConns(1)
	var text string
	if _, err = pool.ExecContext(t.Context(), "SET xmlbinary = hex"); err == nil {
		err = pool.QueryRowContext(t.Context(), "SELECT CAST(schema_to_xml('public', true, false, '') AS TEXT)").Scan(&text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestASecretIsEncryptedAtRestAndReachesOnlyItsAgent(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		const first, second = "first-invented-value", "second-invented-value"
		acme := s.Company("Acme")
		created := s.With("Idempotency-Key", "one").Post(acme.Path+"/secrets", M{"key": "ROPE_KEY", "value": first}).Created()
		created.Is(withIdentity(created.JSON, M{"companyId": acme.ID, "key": "ROPE_KEY"}))
		s.Post(acme.Path+"/secrets", M{"key": "ROPE_KEY", "value": second}).Refused(409, "conflict")
		path := "/api/secrets/" + created.ID()
		updated := s.With("Idempotency-Key", "two").Patch(path, M{"value": second}).OK()
		updated.Is(withIdentity(updated.JSON, M{"companyId": acme.ID, "key": "ROPE_KEY"}))
		s.Get(path).OK().Is(updated.Value)
		acme.List("secrets").Are(updated.Value)

		s.Restart()
		ada := acme.PuppetAgent("Ada", M{"env": M{"ROPE": M{"secret": "ROPE_KEY"}, "PLAIN": "plain text"}})
		issue, p := ada.Start("Work", nil)
		if p.Env["ROPE"] != second {
			t.Errorf("the agent's variable is %q", p.Env["ROPE"])
		}
		p.API.Get("/api/agents/" + ada.ID).OK().Has(M{"env": M{"ROPE": M{"secret": "ROPE_KEY"}, "PLAIN": "[hidden]"}})
		p.Print("it is " + second + "\n")
		p.Call("report_progress", M{"body": "It is " + second}).OK()
		p.Exit(0)
		s.AwaitIssue(issue.ID())

		stored := databaseText(t, s)
		wantPhrases(t, stored, "ROPE_KEY")
		for _, value := range []string{first, second, p.API.Token} {
			wantAbsent(t, "the database", stored, value, fmt.Sprintf("%X", value), base64.RawStdEncoding.EncodeToString([]byte(value)))
			wantAbsent(t, "the log", s.Log.String(), value)
		}
		s.Delete(path).OK().Is(updated.Value)
		acme.List("secrets").Are()
	})
}

func TestASecretDoesNotOpenUnderAnotherMasterKey(t *testing.T) {
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		acme := s.Company("Acme")
		s.Post(acme.Path+"/secrets", M{"key": "ROPE_KEY", "value": "invented-value"}).Created()
		s.Restart(func(c *server.Config) { c.MasterKey = strings.Repeat("k", 32) })
		s.AwaitIssue(acme.PuppetAgent("Ada", M{"env": M{"ROPE": M{"secret": "ROPE_KEY"}}}).Assign("Work", nil).ID()).Has(M{"status": "blocked"})
		wantPhrases(t, acme.List("runs").Has(M{"0.status": "failed"}).Text("0.reason"), "ROPE_KEY", "another master key")
	})
}
