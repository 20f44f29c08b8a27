package store

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/testenv"
)

func TestDatabaseFromANewerBelayIsRefusedUnchanged(t *testing.T) {
	testenv.EachDatabase(t, func(t *testing.T, url string) {
		path := filepath.Join(t.TempDir(), "belay.db")
		newer := open(t, url, path)
		must(t, newer.Write(t.Context(), NoCompany, addCompany(company)))
		must(t, newer.Write(t.Context(), NoCompany, func(ctx context.Context, tx *Tx) error {
			// Simulate a newer Belay whose migration history contains none of the versions that this one knows.
			_, err := tx.connection.ExecContext(ctx, "UPDATE goose_db_version SET version_id = version_id + 9000 WHERE version_id > 0")
			return err
		}))
		if url == "" {
			must(t, newer.Close())
		}
		before, _ := os.ReadFile(path)

		if _, err := Probe(t.Context(), url, path); !fault.Is(err, fault.Conflict) {
			t.Errorf("a probe got %v, want a conflict", err)
		}
		_, err := Open(t.Context(), url, path)
		if !fault.Is(err, fault.Conflict) || !strings.Contains(err.Error(), "newer Belay") ||
			!strings.Contains(err.Error(), "upgrade") || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want one line that says to upgrade", err)
		}
		if url == "" {
			if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
				t.Error("the file was changed")
			}
			return
		}
		var known int
		must(t, newer.pool.QueryRowContext(t.Context(), "SELECT count(*) FROM goose_db_version WHERE version_id BETWEEN 1 AND 9000").Scan(&known))
		if known > 0 || !hasCompany(t, newer, company) {
			t.Error("the database was changed")
		}
	})
}

func TestDataLastsUnderAnyFolderName(t *testing.T) {
	for _, name := range []string{"my home", "what?mode=memory", "a#b", "100%", "%41 é&x=1"} {
		parent := t.TempDir()
		path := filepath.Join(parent, name, "belay.db")
		must(t, os.Mkdir(filepath.Dir(path), 0o700))
		s := open(t, "", path)
		must(t, s.Write(t.Context(), NoCompany, addCompany(company)))
		must(t, s.Close())

		_, err := os.Stat(path)
		entries, _ := os.ReadDir(parent)
		if err != nil || len(entries) != 1 || !hasCompany(t, open(t, "", path), company) {
			t.Errorf("%q: the data is not at its path (%v); the parent holds %v", name, err, entries)
		}
	}
}

// hangingUp is the address of a server that closes every connection.
func hangingUp(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func wantNoPassword(t *testing.T, address string) {
	t.Helper()
	_, err := Open(t.Context(), address, "")
	if err == nil || strings.Contains(err.Error(), "hunter") ||
		strings.Contains(err.Error(), "\n") || !strings.Contains(err.Error(), "BELAY_DATABASE_URL") {
		t.Errorf("%s: got %v, want one line that names the setting and not the password", address, err)
	}
}

func TestBadDatabaseURLNeverShowsItsPassword(t *testing.T) {
	server := hangingUp(t)
	for _, address := range []string{
		"mysql://me:hunter@SERVER/db",
		"password=hunter",
		"postgres://me:hunter@SERVER/db",
		"postgres://me@SERVER/db?password=hunter",
		"postgres://me:hunter@SERVER/db?sslmode=perhaps",
		"postgres://me:hunter%zz@SERVER/db",
		"postgres://me:hunter@SERVER:port/db",
		"postgres://me:a@hunter@SERVER/db",
		// A slash in the password makes what precedes it read as the host, and the rest as the database.
		"postgres://SERVER/hunter@SERVER/db",
	} {
		wantNoPassword(t, strings.ReplaceAll(address, "SERVER", server))
	}
}

func TestRefusalByPostgreSQLNeverShowsThePassword(t *testing.T) {
	address, err := url.Parse(testenv.Postgres(t))
	must(t, err)
	address.User, address.Path = url.UserPassword(address.User.Username(), "hunter"), "/absent"
	wantNoPassword(t, address.String())
}

// initdb makes SQL_ASCII databases on a machine that has no locale.
func TestADatabaseOfAnotherEncodingOpensAndKeepsText(t *testing.T) {
	for _, encoding := range []string{"SQL_ASCII", "LATIN1"} {
		s := open(t, testenv.PostgresEncoded(t, encoding), "")
		must(t, s.Write(t.Context(), NoCompany, addCompany("é岩🧗")))
		if got, err := s.GetCompany(t.Context(), "é岩🧗"); err != nil || got.IssuePrefix != "é岩🧗" {
			t.Errorf("%s: got %+v, %v", encoding, got, err)
		}
	}
}
