// Package store opens the database, migrates it, and runs transactions on it. SQLite and PostgreSQL share one set of
// migrations and queries.
package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store/db"
)

// Store is an open database. Its embedded queries are for reads; every change goes through Write.
type Store struct {
	*db.Queries
	pool    *sql.DB
	engine  engine
	signals signals
	// relay is nil on SQLite.
	relay *relay
	// heads maps a company's id to the ChainPosition of the entry that this process last appended to its activity log.
	heads sync.Map
	// diskFullAt is when a write last failed for lack of room.
	diskFullAt atomic.Pointer[time.Time]

	jobDriver riverdriver.Driver[*sql.Tx]
	jobs      *river.Client[*sql.Tx]
}

// engine abstracts the operations that differ between SQLite and PostgreSQL.
type engine interface {
	// write runs fn atomically, and returns nil only once its changes are durable. The company's other writes wait for it.
	write(ctx context.Context, companyID string, fn unit) error
	// writeLeases is write for a renewal of leases, which belongs to no company.
	writeLeases(ctx context.Context, fn unit) error
	// renewalSQL takes a runner's id, its leases as JSON and their new end. It returns the id and fence of each lease that the
	// runner holds, and whether that was renewed.
	renewalSQL() string
	// appendEvents does the work of Store.AppendEvents. It returns the run's company if it stored the batch.
	appendEvents(ctx context.Context, batch EventBatch) (companyID string, err error)
	// searchIssues returns the SQL that selects the issues that have all the terms, under the alias i.
	searchIssues(terms []string, companyID string, before int64, arg func(any) string) issueSource
	close() error
}

// Open connects to the PostgreSQL database at url or, if url is empty, to the SQLite file at path.
// It brings the schema up to date.
func Open(ctx context.Context, url, path string) (*Store, error) {
	switch {
	case url == "":
		return openSQLite(ctx, path)
	case strings.HasPrefix(url, "postgres://"), strings.HasPrefix(url, "postgresql://"):
		return openPostgres(ctx, url)
	default:
		return nil, fault.New(fault.Usage, "BELAY_DATABASE_URL must start with postgres://; unset it to use SQLite")
	}
}

// Close waits for the writes in progress and closes the database.
func (s *Store) Close() error { return s.engine.close() }

// Ping checks that the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.pool.PingContext(ctx) }

// NewID makes an id that sorts after those made before it.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// NewIDAfter makes an id that also sorts after one that another process has made. NewID alone does not if that process's clock
// was ahead, as after the clock was set back.
func NewIDAfter(previous string) string {
	id := uuid.Must(uuid.NewV7())
	if earlier, err := uuid.Parse(previous); err == nil && id.String() <= previous {
		const millisecond = 1 << 16 // an id starts with 48 bits of time
		binary.BigEndian.PutUint64(id[:], binary.BigEndian.Uint64(earlier[:])+millisecond)
	}
	return id.String()
}

// LastID sorts after every id, in any collation.
const LastID = "z"

// Now is the current time as it is stored.
func Now() int64 { return time.Now().UnixMilli() }

// IsNoRows reports whether err says that a query found no row.
func IsNoRows(err error) bool { return errors.Is(err, sql.ErrNoRows) }

// IsWrongType reports whether err says that a row holds a value of the wrong type, which SQLite allows.
// database/sql has no error value for that.
func IsWrongType(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), "sql: Scan error")
}
