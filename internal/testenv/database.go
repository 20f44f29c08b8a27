package testenv

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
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
	server := os.Getenv("BELAY_TEST_DATABASE_URL")
	if server == "" {
		missing(t, "no PostgreSQL for tests: run them under `.ci/with-postgres`, or set BELAY_TEST_DATABASE_URL to a postgres:// URL whose user may create databases")
	}
	address, err := url.Parse(server)
	if err != nil || !strings.HasPrefix(address.Scheme, "postgres") {
		t.Fatal("BELAY_TEST_DATABASE_URL is not a URL: write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	name := "belay_test_" + strings.ToLower(rand.Text())
	if err := execute(server, "CREATE DATABASE "+name+" TEMPLATE template0"); err != nil {
		t.Fatalf("make a database on the server at BELAY_TEST_DATABASE_URL: %v", err)
	}
	t.Cleanup(func() {
		if err := execute(server, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("drop database %s: %v", name, err)
		}
	})
	address.Path = "/" + name
	return address.String()
}

// execute has its own context because the test's has ended by the time of clean-up.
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
