package testenv

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// EachDatabase runs test as the subtests "sqlite", with an empty URL, and "postgres".
func EachDatabase(t *testing.T, test func(t *testing.T, databaseURL string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, "") })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Postgres is the URL of a new empty database on the server at BELAY_TEST_DATABASE_URL.
// It is dropped when the test ends.
func Postgres(t testing.TB) string {
	t.Helper()
	return copyDatabase(t, postgresServer(t), "template0")
}

// PostgresEncoded is like Postgres, for a database with the given encoding.
func PostgresEncoded(t testing.TB, encoding string) string {
	t.Helper()
	return copyDatabase(t, postgresServer(t), "template0 LOCALE 'C' ENCODING "+encoding)
}

// PostgresTemplate is a database that is prepared once, when the first test asks for a copy.
type PostgresTemplate struct {
	// Prepare fills the empty database at url, and closes its connections to it.
	Prepare func(url string) error

	once   sync.Once
	server url.URL
	name   string
	err    error
}

// Copy is like Postgres, but the new database holds what Prepare made.
func (p *PostgresTemplate) Copy(t testing.TB) string {
	t.Helper()
	server := postgresServer(t)
	p.once.Do(func() {
		p.server = server
		if p.name, p.err = createDatabase(server, "template0"); p.err == nil {
			p.err = p.Prepare(databaseURL(server, p.name))
		}
	})
	if p.err != nil {
		t.Fatalf("prepare a template on the server at BELAY_TEST_DATABASE_URL: %v", p.err)
	}
	return copyDatabase(t, server, p.name)
}

// Drop removes the template, if it was made. It is for TestMain, once the tests have ended.
func (p *PostgresTemplate) Drop() error {
	if p.name == "" {
		return nil
	}
	return dropDatabase(p.server, p.name)
}

func postgresServer(t testing.TB) url.URL {
	t.Helper()
	Slow(t)
	server := os.Getenv("BELAY_TEST_DATABASE_URL")
	if server == "" {
		missing(t, "no PostgreSQL for tests: "+
			"run them under `.ci/with-postgres`, or set BELAY_TEST_DATABASE_URL to a postgres:// URL whose user may create databases")
	}
	address, err := url.Parse(server)
	if err != nil || !strings.HasPrefix(address.Scheme, "postgres") {
		t.Fatal("BELAY_TEST_DATABASE_URL is not a URL: write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	return *address
}

func copyDatabase(t testing.TB, server url.URL, template string) string {
	t.Helper()
	name, err := createDatabase(server, template)
	if err != nil {
		t.Fatalf("make a database on the server at BELAY_TEST_DATABASE_URL: %v", err)
	}
	t.Cleanup(func() {
		if err := dropDatabase(server, name); err != nil {
			t.Errorf("drop database %s: %v", name, err)
		}
	})
	return databaseURL(server, name)
}

func createDatabase(server url.URL, template string) (string, error) {
	name := "belay_test_" + strings.ToLower(rand.Text())
	if err := execute(server.String(), "CREATE DATABASE "+name+" TEMPLATE "+template); err != nil {
		return "", err
	}
	return name, nil
}

func dropDatabase(server url.URL, name string) error {
	return execute(server.String(), "DROP DATABASE "+name+" WITH (FORCE)")
}

func databaseURL(server url.URL, name string) string {
	server.Path = "/" + name
	return server.String()
}

// execute runs a statement with a context of its own, because the test's context is already cancelled during clean-up.
func execute(server, statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
