package store

import (
	"context"
	"database/sql"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/belay/belay/internal/fault"
)

// Snapshot is a consistent read-only view of the database. It does not block writers.
type Snapshot struct {
	Version int64
	Tables  []Table

	raw *Raw
	tx  *sql.Tx
}

// Snapshot opens a snapshot, which the caller must close.
func (r *Raw) Snapshot(ctx context.Context) (_ *Snapshot, err error) {
	s, options := &Snapshot{raw: r}, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	if r.isSQLite() {
		options = nil
	}
	if s.tx, err = r.pool.BeginTx(ctx, options); err != nil {
		return nil, err
	}
	if s.Tables, err = r.tables(ctx, s.tx); err == nil && len(s.Tables) == 0 {
		err = fault.New(fault.NotFound, "the database is empty; use the same BELAY_HOME and BELAY_DATABASE_URL as the server")
	}
	if err == nil {
		err = s.tx.QueryRowContext(ctx, "SELECT max(version_id) FROM goose_db_version").Scan(&s.Version)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the snapshot.
func (s *Snapshot) Close() { _ = s.tx.Rollback() }

// Rows calls see for each row of a table.
func (s *Snapshot) Rows(ctx context.Context, table Table, see func(row []any) error) error {
	rows, err := s.tx.QueryContext(ctx, "SELECT "+table.columnList()+` FROM "`+table.Name+`"`)
	if err != nil {
		return err
	}
	defer rows.Close()
	row, places := make([]any, len(table.Columns)), make([]any, len(table.Columns))
	for i := range row {
		places[i] = &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(places...); err != nil {
			return err
		}
		for i, value := range row {
			row[i] = asDeclared(value, table.Types[i])
		}
		if err := see(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// asDeclared converts a value to its column's declared type, which SQLite does not enforce.
func asDeclared(value any, declared string) any {
	switch v := value.(type) {
	case int64:
		if declared == TypeBoolean {
			return v != 0
		}
	case string:
		if declared == TypeBytes {
			return []byte(v)
		}
	case []byte:
		if declared == TypeText {
			return string(v)
		} else if v == nil {
			return []byte{}
		}
	}
	return value
}

// Jobs calls see for each unfinished job.
func (s *Snapshot) Jobs(ctx context.Context, see func(Job) error) error {
	client, err := s.raw.jobClient()
	if err != nil {
		return err
	}
	page := river.NewJobListParams().First(500).States(
		rivertype.JobStateAvailable, rivertype.JobStatePending,
		rivertype.JobStateRetryable, rivertype.JobStateRunning, rivertype.JobStateScheduled)
	for {
		listed, err := client.JobListTx(ctx, s.tx, page)
		if err != nil || len(listed.Jobs) == 0 {
			return err
		}
		for _, job := range listed.Jobs {
			if err := see(Job{job.Kind, job.EncodedArgs, job.Queue, job.MaxAttempts, job.ScheduledAt.UTC()}); err != nil {
				return err
			}
		}
		page = page.After(listed.LastCursor)
	}
}

// HasAsset reports whether an asset exists in the live database, not in a snapshot. A backup uses it to distinguish an asset
// that has just been deleted from an asset whose content is lost.
func (r *Raw) HasAsset(ctx context.Context, id string) (has bool, err error) {
	err = r.pool.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM assets WHERE id = $1)", id).Scan(&has)
	return has, err
}
