package store

import (
	"context"
	"database/sql"
	"fmt"
	neturl "net/url"

	"github.com/jackc/pgx/v5/stdlib"
)

// Probe checks that Open's database answers, and that an SQLite file is sound. It changes nothing.
func Probe(ctx context.Context, url, path string) error {
	if url != "" {
		config, err := parsePostgresURL(url)
		if err != nil {
			return err
		}
		pool := stdlib.OpenDB(*config)
		defer pool.Close()
		return pool.PingContext(ctx)
	}
	pool, err := connectSQLite(path, 1, neturl.Values{"_pragma": {"busy_timeout(10000)", "query_only(ON)"}})
	if err != nil {
		return err
	}
	defer pool.Close()
	var verdict sql.NullString
	if err := pool.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if verdict.String != "ok" {
		return fmt.Errorf("%s is damaged: %s", path, verdict.String)
	}
	return nil
}
