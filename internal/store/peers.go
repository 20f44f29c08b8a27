package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// presenceKey is the SQL for the key of a PostgreSQL advisory lock. Each running server holds a shared lock on the key of
// its group and on that of the empty group, so others can tell that it is running.
const presenceKey = "hashtextextended('belay.servers ' || current_schema() || ' ' || $1, 0)"

// JoinGroup names this server's group, which is the servers that have the same master key. It takes effect once RelaySignals runs.
func (s *Store) JoinGroup(group string) {
	if s.relay != nil {
		s.relay.group = group
	}
}

// GroupIsRunning reports whether a server of the group is running on this database. The empty group matches any server.
func (s *Store) GroupIsRunning(ctx context.Context, group string) (bool, error) {
	if s.relay == nil {
		return false, nil
	}
	return groupIsRunning(ctx, s.pool, group)
}

func groupIsRunning(ctx context.Context, pool *sql.DB, group string) (bool, error) {
	const lockNotAvailable = "55P03"
	// Wait two seconds, since a server that has just stopped may still hold the lock.
	_, err := pool.ExecContext(ctx, "SELECT set_config('lock_timeout', '2s', true), pg_advisory_xact_lock("+presenceKey+")", group)
	if failure, found := errors.AsType[*pgconn.PgError](err); found && failure.Code == lockNotAvailable {
		return true, nil
	}
	return false, err
}

// holdPresenceLocks marks this server as running, until the connection closes.
func holdPresenceLocks(ctx context.Context, conn *pgx.Conn, group string) error {
	for _, name := range []string{group, ""} {
		if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock_shared("+presenceKey+")", name); err != nil {
			return err
		}
	}
	return nil
}

// Exclusively runs fn under a named lock that all servers share. It is for slow work, which must not run inside Write. The
// lock lasts at most two minutes. On SQLite there is only one server, so no lock is taken.
func (s *Store) Exclusively(ctx context.Context, name string, fn func() error) error {
	if s.relay == nil {
		return fn()
	}
	// The lock gets its own connection, since fn needs the pool. It is released when that closes, even after a crash or a hang.
	conn, err := pgx.ConnectConfig(ctx, s.relay.config)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	if _, err := conn.Exec(ctx,
		"SELECT set_config('idle_session_timeout', '2min', false), pg_advisory_lock(hashtextextended($1, 0))", name); err != nil {
		return err
	}
	return fn()
}
