package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// presenceKey names an advisory lock that running servers share: all of them the one of no party, and each its party's.
const presenceKey = "hashtextextended('belay.servers ' || current_schema() || ' ' || $1, 0)"

// Join has this server count for a party, once RelaySignals runs.
func (s *Store) Join(party string) {
	if s.relay != nil {
		s.relay.party = party
	}
}

// Serves reports whether a server of the party, or with none any server, is running on a shared database.
func (s *Store) Serves(ctx context.Context, party string) (bool, error) {
	if s.relay == nil {
		return false, nil
	}
	return serves(ctx, s.pool, party)
}

func serves(ctx context.Context, pool *sql.DB, party string) (bool, error) {
	const lockNotAvailable = "55P03"
	// The wait is for the session of one that has just stopped.
	_, err := pool.ExecContext(ctx, "SELECT set_config('lock_timeout', '2s', true), pg_advisory_xact_lock("+presenceKey+")", party)
	if failure, found := errors.AsType[*pgconn.PgError](err); found && failure.Code == lockNotAvailable {
		return true, nil
	}
	return false, err
}

// bePresent lasts as long as the connection.
func bePresent(ctx context.Context, conn *pgx.Conn, party string) error {
	for _, name := range []string{party, ""} {
		if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock_shared("+presenceKey+")", name); err != nil {
			return err
		}
	}
	return nil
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
	if _, err := conn.Exec(ctx,
		"SELECT set_config('idle_session_timeout', '2min', false), pg_advisory_lock(hashtextextended($1, 0))", name); err != nil {
		return err
	}
	return fn()
}
