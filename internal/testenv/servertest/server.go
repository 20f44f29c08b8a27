// Package servertest runs a real server with its runner inside a test, and drives it as its users do.
package servertest

import (
	"context"
	"database/sql"
	"log/slog"
	"os"
	"sync"
	"testing"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv"
)

// Server is a running server, and the operator as its caller.
type Server struct {
	Caller
	// Config is read again by Restart.
	Config server.Config
	Store  *store.Store
	Log    *Log

	stop func()
}

// Option changes a server's settings before it starts.
type Option func(*server.Config)

// Each runs test in parallel against a new server on each database. The test must not call t.Parallel.
func Each(t *testing.T, test func(*testing.T, *Server), options ...Option) {
	t.Helper()
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, Start(t, "", options...))
	})
	// testenv.EachDatabase is not used here, because it would create the databases of all parallel tests before any of them runs.
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, Start(t, Postgres(t), options...))
	})
}

// Start runs a server on a new home and a free port until the test ends. An empty URL means SQLite.
func Start(t *testing.T, databaseURL string, options ...Option) *Server {
	t.Helper()
	config, err := server.ConfigFrom(func(string) string { return "" })
	must(t, err)
	config.Home, err = home.Open(testenv.TempDir(t))
	must(t, err)
	s := &Server{Caller: Caller{t: t}, Log: &Log{}, stop: func() {}}
	config.Addr, config.Version, config.DatabaseURL = "127.0.0.1:0", "test", databaseURL
	config.Log = slog.New(slog.NewTextHandler(s.Log, nil))
	s.Config = config
	t.Cleanup(func() {
		s.Stop()
		s.Log.report(t)
	})
	s.Restart(options...)
	return s
}

// SharingBlobs gives a new server this one's folder of blobs, as a shared disk would.
func (s *Server) SharingBlobs() Option {
	return func(config *server.Config) {
		must(s.t, os.Symlink(s.Config.Home.Path(home.BlobsDir), config.Home.Path(home.BlobsDir)))
	}
}

// Stop shuts the server down as Ctrl-C does, and waits for that.
func (s *Server) Stop() { s.stop() }

// Restart stops the server if it is running, and starts it on the same home and database, on another port.
func (s *Server) Restart(options ...Option) {
	s.t.Helper()
	s.Stop()
	for _, option := range options {
		option(&s.Config)
	}
	if s.Config.DatabaseURL == "" {
		prepareSQLite(s.t, s.Config.Home)
	}
	opened, err := server.Open(s.t.Context(), s.Config)
	must(s.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- opened.Run(ctx) }()
	s.stop = sync.OnceFunc(func() {
		// A connection that never carried a request would hold up the shutdown.
		s.client.CloseIdleConnections()
		cancel()
		if err := <-ended; err != nil {
			s.t.Errorf("the server ended with: %v", err)
		}
	})
	s.Caller, s.Store = NewCaller(s.t, opened.URL(), ""), opened.Store()
	s.Token, err = s.Config.Home.Read(home.OperatorTokenFile)
	must(s.t, err)
}

// Tamper changes the database behind the server's back.
func (s *Server) Tamper(statement string, args ...any) {
	s.t.Helper()
	driver, name := "pgx", s.Config.DatabaseURL
	if name == "" {
		driver, name = "sqlite", "file:"+s.Config.Home.Path(home.DatabaseFile)+"?_pragma=busy_timeout(60000)"
	}
	database, err := sql.Open(driver, name)
	must(s.t, err)
	defer database.Close()
	_, err = database.ExecContext(s.t.Context(), statement, args...)
	must(s.t, err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
