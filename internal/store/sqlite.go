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
	"modernc.org/sqlite"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store/db"
)

// sqliteEngine has one connection that all writes share, and a pool of readers.
type sqliteEngine struct {
	*groupCommitter
	writer, readers *sql.DB
}

func openSQLite(ctx context.Context, path string) (*Store, error) {
	// fdatasync is as durable as fsync but skips the file's timestamps. Linux distributions build SQLite the same way.
	_, _ = sqlite.Fdatasync(true) // macOS has none
	writer, err := connectSQLite(path, 1, url.Values{
		"_txlock": {"immediate"},
		"_pragma": {
			"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)",
			// Use 16 MiB each for the page cache and the write-ahead log, so that a frequently used page is read once, and
			// is copied to the database file less often.
			"cache_size(-16384)", "wal_autocheckpoint(4096)",
			// This keeps the savepoints' journal off the disk.
			"temp_store(MEMORY)",
		},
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
		if IsDiskFull(err) {
			return nil, fault.New(fault.Unavailable, "cannot use the database %s: its disk is full; free some space and try again", path)
		}
		return nil, fmt.Errorf("cannot use the database %s: %w", path, err)
	}
	readers, err := connectSQLite(path, max(4, runtime.GOMAXPROCS(0)), url.Values{
		"_pragma": {"busy_timeout(10000)", "query_only(ON)"},
	})
	if err != nil {
		_ = writer.Close()
		return nil, err
	}
	engine := &sqliteEngine{groupCommitter: startGroupCommitter(writer), writer: writer, readers: readers}
	return &Store{Queries: db.New(reader{uncancellable{readers}}), pool: readers, engine: engine, jobDriver: jobDriver}, nil
}

func connectSQLite(path string, connections int, options url.Values) (*sql.DB, error) {
	name := url.URL{Scheme: "file", OmitHost: true, Path: path, RawQuery: options.Encode()}
	connector, err := sqlite.NewConnector(name.String())
	if err != nil {
		return nil, fmt.Errorf("open the database %s: %w", path, err)
	}
	return openPool(statementCache{connector}, connections), nil
}

// write only checks that the company exists. With one writer, nothing needs locking.
func (e *sqliteEngine) write(ctx context.Context, companyID string, fn unit) error {
	return e.transact(ctx, func(ctx context.Context, sqlTx *sql.Tx) error {
		// Use the transaction's connection directly, since database/sql starts a goroutine for each query on a *sql.Tx.
		tx := newTx(e.conn, func(_ context.Context, fn func(*sql.Tx) error) error { return fn(sqlTx) })
		if companyID != NoCompany {
			if count, err := tx.CountCompany(ctx, companyID); err != nil {
				return fmt.Errorf("find the company: %w", err)
			} else if count == 0 {
				return errNoCompany()
			}
		}
		return fn(ctx, tx)
	})
}

func (e *sqliteEngine) writeLeases(ctx context.Context, fn unit) error {
	return e.write(ctx, NoCompany, fn)
}

func (e *sqliteEngine) close() error {
	e.stop()
	return errors.Join(e.readers.Close(), e.writer.Close())
}
