package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"

	"github.com/belay/belay/internal/fault"
)

// Raw gives backups access to a database's tables and rows, whatever its schema version.
type Raw struct {
	pool    *sql.DB
	dialect goose.Dialect
	jobs    riverdriver.Driver[*sql.Tx]
}

// OpenRaw opens the database as Open does, but runs no migrations.
func OpenRaw(ctx context.Context, address, path string) (*Raw, error) {
	if address == "" {
		pool, err := connectSQLite(path, 2, url.Values{
			"_pragma": {"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)"},
		})
		if err != nil {
			return nil, err
		}
		return &Raw{pool, goose.DialectSQLite3, riversqlite.New(pool)}, nil
	}
	config, err := parsePostgresURL(address)
	if err != nil {
		return nil, err
	}
	if err := checkPostgres(ctx, config); err != nil {
		return nil, err
	}
	pool := stdlib.OpenDB(*config)
	return &Raw{pool, goose.DialectPostgres, riverdatabasesql.New(pool)}, nil
}

// Close closes the database.
func (r *Raw) Close() error { return r.pool.Close() }

func (r *Raw) isSQLite() bool { return r.dialect == goose.DialectSQLite3 }

func (r *Raw) jobClient() (*river.Client[*sql.Tx], error) {
	return river.NewClient(r.jobs, &river.Config{Logger: slog.New(slog.DiscardHandler)})
}

// The types of a column.
const (
	TypeText    = "text"
	TypeInteger = "integer"
	TypeBoolean = "boolean"
	TypeBytes   = "bytes"
)

// Table describes one of Belay's tables. A row's values are nil, string, int64, bool or []byte.
type Table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
	Types   []string `json:"types"`
}

// tables lists Belay's own tables. It omits the tables that libraries manage, and the search indexes, which are rebuilt from
// the rows.
func (r *Raw) tables(ctx context.Context, tx *sql.Tx) (tables []Table, err error) {
	query := `SELECT table_name, column_name, data_type FROM information_schema.columns
		WHERE table_schema = current_schema() AND is_generated = 'NEVER' AND is_updatable = 'YES'
		ORDER BY table_name COLLATE "C", ordinal_position`
	if r.isSQLite() {
		query = `SELECT t.name, c.name, lower(c.type) FROM sqlite_schema t, ` +
			`pragma_table_info(t.name) c WHERE t.type = 'table' ORDER BY t.name, c.cid`
	}
	rows, err := tx.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var table, column, declared string
		if err := rows.Scan(&table, &column, &declared); err != nil {
			return nil, err
		}
		if slices.ContainsFunc([]string{"goose_", "river_", "sqlite_", "issue_search"}, func(prefix string) bool {
			return strings.HasPrefix(table, prefix)
		}) {
			continue
		}
		kind, known := map[string]string{"text": TypeText, "bigint": TypeInteger, "boolean": TypeBoolean, "bytea": TypeBytes}[declared]
		if !known {
			return nil, fault.New(fault.Conflict, "the column %s of the table %s is not Belay's; give Belay a database or a schema of its own",
				column, table)
		}
		if len(tables) == 0 || tables[len(tables)-1].Name != table {
			tables = append(tables, Table{Name: table})
		}
		last := &tables[len(tables)-1]
		last.Columns, last.Types = append(last.Columns, column), append(last.Types, kind)
	}
	return tables, rows.Err()
}

func (t Table) columnList() string { return `"` + strings.Join(t.Columns, `", "`) + `"` }

// Job is an unfinished job of the queue, as a backup stores it.
type Job struct {
	Name        string          `json:"kind"`
	Args        json.RawMessage `json:"args"`
	Queue       string          `json:"queue"`
	MaxAttempts int             `json:"maxAttempts"`
	At          time.Time       `json:"at"`
}
