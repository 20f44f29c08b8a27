package servertest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv"
)

// Migrating costs more than most tests, so each engine is migrated once and servers start on copies.
var (
	postgresTemplate = testenv.PostgresTemplate{Prepare: func(url string) error { return migrate(url, "") }}
	sqliteTemplate   = sync.OnceValues(migratedSQLite)
)

// Main is the TestMain of a package that uses Each or Postgres. It drops their template at the end.
func Main(m *testing.M) {
	testenv.Overlap()
	flag.Parse()
	if flag.Lookup("test.bench").Value.String() == "" {
		// Each server's start leaves megabytes of garbage beside a small live heap.
		debug.SetGCPercent(400)
	}
	status := m.Run()
	if err := postgresTemplate.Drop(); err != nil {
		fmt.Fprintln(os.Stderr, "drop the template database:", err)
		status = 1
	}
	os.Exit(status)
}

// Postgres is the URL of a new database that has the schema and no data. It is dropped when the test ends.
func Postgres(t testing.TB) string {
	t.Helper()
	return postgresTemplate.Copy(t)
}

// prepareSQLite gives a home that has no database one that has the schema and no data.
func prepareSQLite(t *testing.T, h home.Home) {
	t.Helper()
	path := h.Path(home.DatabaseFile)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	content, err := sqliteTemplate()
	must(t, err)
	must(t, os.WriteFile(path, content, 0o600))
}

func migratedSQLite() ([]byte, error) {
	dir, err := os.MkdirTemp("", "belay-template-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, home.DatabaseFile)
	if err := migrate("", path); err != nil {
		return nil, err
	}
	return os.ReadFile(path) // closing the database has checkpointed the write-ahead log into this file
}

func migrate(url, path string) error {
	opened, err := store.Open(context.Background(), url, path)
	if err != nil {
		return err
	}
	return opened.Close()
}
