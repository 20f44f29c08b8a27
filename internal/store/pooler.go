package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/belay/belay/internal/fault"
)

var errTransactionPooler = fault.New(fault.Usage,
	"the database is behind a pooler in transaction mode, such as PgBouncer, where prepared statements, LISTEN and locks do not work; "+
		"set pool_mode to session, or give BELAY_DATABASE_URL the database's own port")

// refuseTransactionPooler fails if a connection does not keep its server process. It finds that out by holding the process
// that has just answered one connection in a transaction of another.
func refuseTransactionPooler(ctx context.Context, config *pgx.ConnConfig) error {
	backendOf := func(conn *pgx.Conn) (pid uint32, err error) {
		err = conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid)
		return pid, err
	}
	first, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer first.Close(ctx)
	before, err := backendOf(first)
	if err != nil || before == first.PgConn().PID() {
		return err // a pooler announces a process id of its own
	}
	second, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer second.Close(ctx)
	if _, err := second.Exec(ctx, "BEGIN", pgx.QueryExecModeSimpleProtocol); err != nil {
		return errors.Join(errTransactionPooler, err)
	}
	defer func() { _, _ = second.Exec(ctx, "ROLLBACK", pgx.QueryExecModeSimpleProtocol) }()
	held, err := backendOf(second)
	if err != nil {
		return err
	} else if held == before {
		return errTransactionPooler
	}
	after, err := backendOf(first)
	if err == nil && after != before {
		return errTransactionPooler
	}
	return err
}
