package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"github.com/belay/belay/internal/fault"
)

// The limits of one INSERT statement.
const (
	rowsInABatch  = 32
	bytesInABatch = 1 << 20
)

// Load fills an empty database with a snapshot's rows, all in one commit.
type Load struct {
	raw    *Raw
	tx     *sql.Tx
	jobs   *river.Client[*sql.Tx]
	tables []Table
	// constraints are the statements that put PostgreSQL's foreign keys back.
	constraints []string

	table   Table
	pending []any
	size    int
}

// Load starts a restore. It migrates only up to the snapshot's schema version, so that the later migrations then run on the
// restored rows, as they would have on the original database.
func (r *Raw) Load(ctx context.Context, version int64) (_ *Load, err error) {
	if !r.isSQLite() {
		if inUse, err := groupIsRunning(ctx, r.pool, ""); inUse || err != nil {
			return nil, cmp.Or(err, error(errInUse))
		}
	}
	if err := r.migrateTo(ctx, version); err != nil {
		return nil, err
	}
	l := &Load{raw: r}
	if l.jobs, err = r.jobClient(); err != nil {
		return nil, err
	}
	if l.tx, err = r.pool.BeginTx(ctx, nil); err != nil {
		return nil, err
	}
	if err := l.begin(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

var (
	errNotEmpty = fault.New(fault.Conflict,
		"the database has companies in it, and is unchanged; restore into a new BELAY_HOME or an empty database")
	errInUse = fault.New(fault.Conflict, "a server is running on the database, which is unchanged; stop every server first")
)

func (r *Raw) migrateTo(ctx context.Context, version int64) error {
	provider, err := migrator(r.pool, r.dialect)
	if err != nil {
		return err
	}
	switch current, known, err := provider.GetVersions(ctx); {
	case err != nil:
		return err
	case version > known:
		return fault.New(fault.Conflict, "the backup was made by a newer Belay (schema %d; this one knows %d); upgrade belay to restore it",
			version, known)
	case current > 0 && r.pool.QueryRowContext(ctx, "SELECT id FROM companies LIMIT 1").Scan(new(string)) == nil:
		return errNotEmpty
	case current > version:
		return fault.New(fault.Conflict,
			"a server has set this database up for a later schema than the backup's; restore into one that no server has opened")
	}
	if _, err := provider.UpTo(ctx, version); err != nil {
		return err
	}
	return migrateJobs(ctx, r.jobs)
}

func (l *Load) begin(ctx context.Context) (err error) {
	if l.tables, err = l.raw.tables(ctx, l.tx); err != nil {
		return err
	}
	// Some tables refer to each other in cycles, so foreign keys are checked only at the end.
	statements := []string{"PRAGMA defer_foreign_keys = ON"}
	if !l.raw.isSQLite() {
		if statements, err = l.foreignKeys(ctx); err != nil {
			return err
		}
	}
	if err := l.execute(ctx, statements); err != nil {
		return err
	}
	if err := l.tx.QueryRowContext(ctx, "SELECT id FROM companies LIMIT 1").Scan(new(string)); !IsNoRows(err) {
		return cmp.Or(err, error(errNotEmpty))
	}
	statements = nil
	// Empty every table, since a server that was started on this database has left rows, such as its operator token.
	for _, table := range l.tables {
		statements = append(statements, `DELETE FROM "`+table.Name+`"`)
	}
	return l.execute(ctx, statements)
}

func (l *Load) foreignKeys(ctx context.Context) (drops []string, _ error) {
	rows, err := l.tx.QueryContext(ctx, `SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
		format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
		FROM pg_constraint WHERE contype = 'f' AND connamespace = current_schema()::regnamespace`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var drop, add string
		if err := rows.Scan(&drop, &add); err != nil {
			return nil, err
		}
		drops, l.constraints = append(drops, drop), append(l.constraints, add)
	}
	return drops, rows.Err()
}

func (l *Load) execute(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if _, err := l.tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Table selects the table into which the next rows are inserted. Its name, columns and types must match the schema exactly,
// since the names are interpolated into SQL.
func (l *Load) Table(ctx context.Context, table Table) error {
	if !slices.ContainsFunc(l.tables, func(own Table) bool {
		return own.Name == table.Name && slices.Equal(own.Columns, table.Columns) && slices.Equal(own.Types, table.Types)
	}) {
		return fault.New(fault.Invalid, "the backup's table %.60q is not as its schema's version has it", table.Name)
	}
	err := l.flush(ctx)
	l.table = table
	return err
}

// Row adds a row to the current batch, and inserts the batch once it is full. size is the row's approximate size in bytes.
func (l *Load) Row(ctx context.Context, row []any, size int) error {
	if l.pending, l.size = append(l.pending, row...), l.size+size; len(l.pending) < rowsInABatch*len(row) && l.size < bytesInABatch {
		return nil
	}
	return l.flush(ctx)
}

func (l *Load) flush(ctx context.Context) error {
	if len(l.pending) == 0 {
		return nil
	}
	var places strings.Builder
	for i := range l.pending {
		separator := ", "
		if i == 0 {
			separator = ""
		} else if i%len(l.table.Columns) == 0 {
			separator = "), ("
		}
		fmt.Fprintf(&places, "%s$%d", separator, i+1)
	}
	_, err := l.tx.ExecContext(ctx, fmt.Sprintf(`INSERT INTO "%s" (%s) VALUES (%s)`,
		l.table.Name, l.table.columnList(), places.String()), l.pending...)
	clear(l.pending)
	l.pending, l.size = l.pending[:0], 0
	return err
}

type storedArgs struct{ Job }

func (a storedArgs) Kind() string                 { return a.Name }
func (a storedArgs) MarshalJSON() ([]byte, error) { return a.Args, nil }

// Job enqueues a job from the backup.
func (l *Load) Job(ctx context.Context, job Job) error {
	_, err := l.jobs.InsertTx(ctx, l.tx, storedArgs{job}, &river.InsertOpts{
		Queue: job.Queue, MaxAttempts: job.MaxAttempts, ScheduledAt: job.At,
	})
	return err
}

// Commit checks the foreign keys and commits. It deletes the restored operator tokens, since each server creates its own in
// its BELAY_HOME.
func (l *Load) Commit(ctx context.Context) error {
	if err := l.flush(ctx); err != nil {
		return err
	}
	if err := l.execute(ctx, append(l.constraints, "DELETE FROM tokens WHERE company_id IS NULL")); err != nil {
		return err
	}
	return l.tx.Commit()
}

// Close undoes a load that was not committed.
func (l *Load) Close() { _ = l.tx.Rollback() }
