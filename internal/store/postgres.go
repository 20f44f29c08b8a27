package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store/db"
)

// Each kind of work has connections of its own, so that none can starve another.
const (
	readConnections  = 6
	writeConnections = 7
	leaseConnections = 2
	eventConnections = 1
	// maxWritesAlone is how many of the writeConnections the writes with NoCompany may use.
	maxWritesAlone = 3
)

type postgresEngine struct {
	reads, writes, leases *sql.DB
	companies             *companyQueues
	events                *eventWriter
	// writesAlone holds a token for each write with NoCompany that has begun.
	writesAlone chan struct{}
}

func parsePostgresURL(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	// Don't return the parser's error, which can quote the password. A password with an unescaped @ or / does parse, but
	// part of it ends up in the host or database name, which later errors would show.
	if err != nil || strings.Contains(config.Host+config.Database, "@") {
		return nil, fault.New(fault.Usage,
			"BELAY_DATABASE_URL is not valid; write it as postgres://USER:PASSWORD@HOST/DATABASE, with the password percent-encoded")
	}
	return config, nil
}

func openPostgres(ctx context.Context, url string) (*Store, error) {
	config, err := parsePostgresURL(url)
	if err != nil {
		return nil, err
	}
	connector := stdlib.GetConnector(*config, stdlib.OptionAfterConnect(setSessionTimeouts))
	reads := openPool(connector, readConnections)
	if err := preparePostgres(ctx, reads, config); err != nil {
		_ = reads.Close()
		return nil, fmt.Errorf("cannot use the database %s on %s: %w", config.Database, config.Host, err)
	}
	e := &postgresEngine{
		reads: reads, writes: openPool(batching{connector}, writeConnections), leases: openPool(batching{connector}, leaseConnections),
		events: startEventWriter(openPool(connector, eventConnections)), writesAlone: make(chan struct{}, maxWritesAlone),
	}
	e.companies = newCompanyQueues(e.writes)
	return &Store{
		Queries: db.New(reader{reads}), pool: reads, engine: e, jobDriver: riverdatabasesql.New(reads), relay: newRelay(config, reads),
	}, nil
}

func openPool(connector driver.Connector, connections int) *sql.DB {
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return pool
}

// setSessionTimeouts makes PostgreSQL end the session of a server that has hung or vanished, which would otherwise hold a
// company's lock for hours. It leaves alone any timeout that the URL or the database sets.
func setSessionTimeouts(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
		('idle_in_transaction_session_timeout', '20s'),
		('tcp_keepalives_idle', '20'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3')
	) AS limits (name, wanted) USING (name) WHERE source = 'default'`)
	return err
}

// checkPostgres fails if the database cannot be reached, or only through a pooler that Belay cannot use.
func checkPostgres(ctx context.Context, config *pgx.ConnConfig) error {
	err := refuseTransactionPooler(ctx, config)
	if err != nil && !fault.Is(err, fault.Usage) {
		return fault.New(fault.Unavailable, "%s; check BELAY_DATABASE_URL", strings.Join(strings.Fields(err.Error()), " "))
	}
	return err
}

func preparePostgres(ctx context.Context, pool *sql.DB, config *pgx.ConnConfig) error {
	if err := checkPostgres(ctx, config); err != nil {
		return err
	}
	// Servers that start together migrate one at a time. The lock is released with the transaction, even after a crash.
	turn, err := pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = turn.Rollback() }()
	if _, err := turn.ExecContext(ctx,
		"SET LOCAL idle_in_transaction_session_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('belay.migrate'))"); err != nil {
		return err
	}
	if err := migrate(ctx, pool, goose.DialectPostgres); err != nil {
		return err
	}
	return migrateJobs(ctx, riverdatabasesql.New(pool))
}

func (e *postgresEngine) write(ctx context.Context, companyID string, fn unit) error {
	if companyID != NoCompany {
		return e.companies.write(ctx, companyID, fn)
	}
	// These writes share no commit. They hold no common lock, so one that waits for a row would hold up unrelated ones.
	select {
	case e.writesAlone <- struct{}{}:
		defer func() { <-e.writesAlone }()
		return writeAlone(ctx, e.writes, fn)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *postgresEngine) writeLeases(ctx context.Context, fn unit) error {
	return writeAlone(ctx, e.leases, fn)
}

func (e *postgresEngine) close() error {
	e.companies.stop()
	e.events.stop()
	return errors.Join(e.events.pool.Close(), e.leases.Close(), e.writes.Close(), e.reads.Close())
}

// IsUnreachable reports whether err means that the database is temporarily unavailable, as during a restart.
func IsUnreachable(err error) bool {
	if failure, found := errors.AsType[*pgconn.PgError](err); found {
		const connectionException, shutdown, silentTooLong = "08", "57P", "25P03"
		return strings.HasPrefix(failure.Code, connectionException) || strings.HasPrefix(failure.Code, shutdown) || failure.Code == silentTooLong
	}
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	_, broken := errors.AsType[*net.OpError](err)
	return refused || broken || errors.Is(err, driver.ErrBadConn) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}
