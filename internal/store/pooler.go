package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/belay/belay/internal/fault"
)

var errTransactionPooler = fault.New(fault.Usage,
	"the database is behind a pooler in transaction mode, such as PgBouncer, where prepared statements, LISTEN and locks do not work; "+
		"set pool_mode to session, or give BELAY_DATABASE_URL the database's own port")

// refuseTransactionPooler fails if a connection does not keep its server process. It finds that out by holding the process
// that has just answered one connection in a transaction of another.
func refuseTransactionPooler(ctx context.Context, config *pgx.ConnConfig) error {
	first, err := pgconn.ConnectConfig(ctx, &config.Config)
	if err != nil {
		return err
	}
	defer first.Close(ctx)
	before, err := backendOf(ctx, first)
	if err != nil || before == fmt.Sprint(first.PID()) {
		return err // a pooler announces a process id of its own
	}
	second, err := pgconn.ConnectConfig(ctx, &config.Config)
	if err != nil {
		return err
	}
	defer second.Close(ctx)
	if err := second.Exec(ctx, "BEGIN").Close(); err != nil {
		return errors.Join(errTransactionPooler, err)
	}
	defer func() { _ = second.Exec(ctx, "ROLLBACK").Close() }()
	held, err := backendOf(ctx, second)
	if err != nil {
		return err
	} else if held == before {
		return errTransactionPooler
	}
	after, err := backendOf(ctx, first)
	if err == nil && after != before {
		return errTransactionPooler
	}
	return err
}

// backendOf returns the id of the server process that answers. It prepares no statement, and unlike pgx's simple protocol, it works
// with every encoding of the database.
func backendOf(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	results, err := conn.Exec(ctx, "SELECT pg_backend_pid()").ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}
