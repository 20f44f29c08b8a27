package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// presenceKey is the SQL expression for the key of a PostgreSQL advisory lock, given a group's name as $1. Each running
// server holds shared locks on two keys: one for its own group, and one for the empty group name. Other servers test these
// locks to find out whether it is running.
const presenceKey = "hashtextextended('belay.servers ' || current_schema() || ' ' || $1, 0)"

// JoinGroup sets the name of this server's group. A group consists of the servers that have the same master key. The name
// takes effect once RelaySignals runs.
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
	// Hold the lock on a separate connection, since fn needs the pool. PostgreSQL releases the lock when the connection
	// closes, even if this process crashes or hangs.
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
