package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	neturl "net/url"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/belay/belay/internal/store/db"
)

// probeTimeout is how long a PostgreSQL server may take to answer a probe.
const probeTimeout = 15 * time.Second

// Sealed holds a database's encrypted secrets and signing keys, which only its master key decrypts.
type Sealed struct {
	Secrets     []db.Secret
	SigningKeys []db.SigningKey
}

// Probed is what Probe reads, so that the master key and the blob store can be checked against the database.
type Probed struct {
	Sealed
	// BlobMark is the digest of a blob that the database's blob store has. It is empty until a server has stored one.
	BlobMark string
}

// Probe checks, without changing anything, that the database answers, that an SQLite file is not corrupt, and that the
// schema is not from a newer Belay. Its arguments are those of Open.
func Probe(ctx context.Context, url, path string) (Probed, error) {
	if url != "" {
		config, err := parsePostgresURL(url)
		if err != nil {
			return Probed{}, err
		}
		pool := stdlib.OpenDB(*config)
		defer pool.Close()
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		return probeContent(ctx, pool, "SELECT to_regclass('goose_db_version') IS NOT NULL")
	}
	pool, err := connectSQLite(path, 1, neturl.Values{"_pragma": {"busy_timeout(10000)", "query_only(ON)"}})
	if err != nil {
		return Probed{}, err
	}
	defer pool.Close()
	var verdict sql.NullString
	if err := pool.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict); err != nil {
		return Probed{}, fmt.Errorf("%s: %w", path, err)
	}
	if verdict.String != "ok" {
		return Probed{}, fmt.Errorf("%s is damaged: %s", path, verdict.String)
	}
	return probeContent(ctx, pool, "SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'goose_db_version'")
}

// probeContent checks the schema's version and reads the encrypted values. If the schema is older than this Belay's, it
// reads no values, since the tables may differ.
func probeContent(ctx context.Context, pool *sql.DB, everMigrated string) (probed Probed, err error) {
	var migrated bool
	if err := pool.QueryRowContext(ctx, everMigrated).Scan(&migrated); err != nil || !migrated {
		return probed, err
	}
	var current int64
	if err := pool.QueryRowContext(ctx, "SELECT coalesce(max(version_id), 0) FROM goose_db_version").Scan(&current); err != nil {
		return probed, err
	}
	known, err := newestMigration()
	switch {
	case err != nil || current < known:
		return probed, err
	case current > known:
		return probed, newerSchema(current, known)
	}
	if probed.BlobMark, err = db.New(pool).GetBlobMark(ctx); err != nil && !IsNoRows(err) {
		return probed, err
	}
	var secretsErr error
	probed.Secrets, secretsErr = probeRows(ctx, pool, "SELECT company_id, key, sealed FROM secrets", func(s *db.Secret) []any {
		return []any{&s.CompanyID, &s.Key, &s.Sealed}
	})
	probed.SigningKeys, err = probeRows(ctx, pool, "SELECT id, sealed FROM signing_keys", func(k *db.SigningKey) []any {
		return []any{&k.ID, &k.Sealed}
	})
	return probed, errors.Join(secretsErr, err)
}

func newestMigration() (int64, error) {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		return 0, err
	}
	return goose.NumericComponent(files[len(files)-1].Name())
}

func probeRows[T any](ctx context.Context, pool *sql.DB, query string, fields func(*T) []any) (all []T, err error) {
	rows, err := pool.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
