package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"runtime"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // the driver

	"github.com/belay/belay/internal/store/db"
)

// sqliteEngine has one writing connection, which units of work share, and a pool of readers.
type sqliteEngine struct {
	*groupCommitter
	writer, readers *sql.DB
	writes          *statements
}

func openSQLite(ctx context.Context, path string) (*Store, error) {
	writer, err := connectSQLite(path, 1, url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)"},
	})
	if err != nil {
		return nil, err
	}
	jobDriver := riversqlite.New(writer)
	if err = migrate(ctx, writer, goose.DialectSQLite3); err == nil {
		err = migrateJobs(ctx, jobDriver)
	}
	if err != nil {
		_ = writer.Close()
		return nil, fmt.Errorf("cannot use the database %s: %w", path, err)
	}
	readers, err := connectSQLite(path, max(4, runtime.GOMAXPROCS(0)), url.Values{
		"_pragma": {"busy_timeout(10000)", "query_only(ON)"},
	})
	if err != nil {
		_ = writer.Close()
		return nil, err
	}
	engine := &sqliteEngine{groupCommitter: startGroupCommitter(writer), writer: writer, readers: readers, writes: &statements{pool: writer}}
	return &Store{Queries: db.New(compiled{readers, &statements{pool: readers}}), pool: readers, engine: engine, jobDriver: jobDriver}, nil
}

func connectSQLite(path string, connections int, options url.Values) (*sql.DB, error) {
	name := url.URL{Scheme: "file", OmitHost: true, Path: path, RawQuery: options.Encode()}
	pool, err := sql.Open("sqlite", name.String())
	if err != nil {
		return nil, fmt.Errorf("open the database %s: %w", path, err)
	}
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return pool, nil
}

func (e *sqliteEngine) queries(tx *sql.Tx) *db.Queries { return db.New(compiled{tx, e.writes}) }

func (e *sqliteEngine) close() error {
	e.stop()
	return errors.Join(e.readers.Close(), e.writer.Close())
}
