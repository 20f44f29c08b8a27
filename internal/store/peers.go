package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// presenceKey names the advisory lock that every running server shares.
const presenceKey = "hashtextextended('belay.servers ' || current_schema(), 0)"

// OthersServe reports whether a server is running on the database. Ask before RelaySignals, which makes this one count.
func (s *Store) OthersServe(ctx context.Context) (bool, error) {
	if s.relay == nil {
		return false, nil
	}
	return anyServes(ctx, s.pool)
}

func anyServes(ctx context.Context, pool *sql.DB) (bool, error) {
	const lockNotAvailable = "55P03"
	// The wait is for the session of one that has just stopped.
	_, err := pool.ExecContext(ctx, "SELECT set_config('lock_timeout', '2s', true); SELECT pg_advisory_xact_lock("+presenceKey+")")
	if failure, found := errors.AsType[*pgconn.PgError](err); found && failure.Code == lockNotAvailable {
		return true, nil
	}
	return false, err
}

// Exclusively runs fn while no other server runs one of the same name. It is for slow work, which a unit of
// work may not do, and holds nothing back within one server on SQLite. fn has two minutes.
func (s *Store) Exclusively(ctx context.Context, name string, fn func() error) error {
	if s.relay == nil {
		return fn()
	}
	// A connection of its own, since fn needs the pool's. The lock goes with it, also after a crash or a freeze.
	conn, err := pgx.ConnectConfig(ctx, s.relay.config)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	if _, err := conn.Exec(ctx, "SELECT set_config('idle_session_timeout', '2min', false), pg_advisory_lock(hashtextextended($1, 0))", name); err != nil {
		return err
	}
	return fn()
}
