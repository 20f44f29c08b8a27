package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/belay/belay/internal/fault"
)

//go:embed migrations/*.sql
var migrations embed.FS

func migrator(pool *sql.DB, dialect goose.Dialect) (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	index := map[goose.Dialect]string{goose.DialectSQLite3: sqliteSearchIndex, goose.DialectPostgres: postgresSearchIndex}[dialect]
	return goose.NewProvider(dialect, pool, files, withSearchIndex(index), withReindex())
}

func migrate(ctx context.Context, pool *sql.DB, dialect goose.Dialect) error {
	provider, err := migrator(pool, dialect)
	if err != nil {
		return fmt.Errorf("read the migrations: %w", err)
	}
	// Running Up before the version check is safe. On a database that a newer Belay wrote, Up changes nothing: either no
	// migration is pending, or it refuses to apply one out of order.
	_, upErr := provider.Up(ctx)
	current, known, err := provider.GetVersions(ctx)
	switch {
	case err == nil && current > known:
		return newerSchema(current, known)
	case upErr != nil:
		return fmt.Errorf("migrate: %w", upErr)
	case err != nil:
		return fmt.Errorf("read the schema's version: %w", err)
	}
	return nil
}

func newerSchema(current, known int64) error {
	return fault.New(fault.Conflict,
		"it was written by a newer Belay (schema %d; this one knows %d) and is unchanged; upgrade belay to open it", current, known)
}
