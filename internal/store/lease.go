package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// The pauses before another try at a run whose row is locked.
const (
	minBusyPause = 2 * time.Millisecond
	maxBusyPause = 100 * time.Millisecond
)

// errRunBusy says that a statement skipped a run because another transaction has locked its row.
var errRunBusy = errors.New("the run's row is locked")

// retryWhileBusy calls try until it returns something other than errRunBusy.
//
// A company's commit locks runs in any order. So a statement that changes many runs without the company's lock would deadlock
// if it waited for one. It skips that run instead, and the wait happens here, with no lock or connection held.
func retryWhileBusy(ctx context.Context, try func() error) error {
	for pause := minBusyPause; ; pause = min(2*pause, maxBusyPause) {
		if err := try(); !errors.Is(err, errRunBusy) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Lease names one claim of a run.
type Lease struct {
	RunID string `json:"id"`
	Fence int64  `json:"fence"`
}

// Renewal asks to extend a runner's leases.
type Renewal struct {
	RunnerID string
	Leases   []Lease
	Duration time.Duration
	// Patience limits the wait for runs whose rows are locked. Zero means no limit.
	Patience time.Duration
	// Before runs first in the transaction, and its error refuses the renewal.
	Before func(context.Context, *Tx) error
}

// RenewLeases extends a runner's leases in one statement, and returns the ids of the runs whose leases it no longer holds, and of
// those that stayed locked. It takes no company's lock, and on PostgreSQL it has connections of its own.
// An overdue lease can be renewed too, since no other run gets the issue until this one has ended.
func (s *Store) RenewLeases(ctx context.Context, r Renewal) (lost, locked []string, err error) {
	began := time.Now()
	err = retryWhileBusy(ctx, func() error {
		var renewed map[Lease]bool
		err := s.transact(ctx, func(ctx context.Context, tx *Tx) (err error) {
			if err := r.Before(ctx, tx); err != nil || len(r.Leases) == 0 {
				return err
			}
			renewed, err = s.renew(ctx, tx, r)
			return err
		}, func(fn unit) error { return s.engine.writeLeases(ctx, fn) })
		if err != nil {
			return err
		}
		var busy []Lease
		for _, lease := range r.Leases {
			if done, held := renewed[lease]; !held {
				lost = append(lost, lease.RunID)
			} else if !done {
				busy = append(busy, lease)
			}
		}
		if r.Leases = busy; len(busy) > 0 && (r.Patience == 0 || time.Since(began) < r.Patience) {
			return errRunBusy
		}
		for _, lease := range busy {
			locked = append(locked, lease.RunID)
		}
		return nil
	})
	slices.Sort(lost)
	return lost, locked, err
}

// renew returns an entry for each lease that the runner holds, which is false if the run was skipped because it is locked.
func (s *Store) renew(ctx context.Context, tx *Tx, r Renewal) (map[Lease]bool, error) {
	leases, err := json.Marshal(r.Leases)
	if err != nil {
		return nil, err
	}
	renewed := make(map[Lease]bool, len(r.Leases))
	rows, err := tx.connection.QueryContext(ctx, s.engine.renewalSQL(), r.RunnerID, string(leases), tx.Now+r.Duration.Milliseconds())
	if err != nil {
		return nil, err
	}
	return renewed, eachRow(rows, func() error {
		var lease Lease
		var done bool
		err := rows.Scan(&lease.RunID, &lease.Fence, &done)
		renewed[lease] = done
		return err
	})
}

// eachRow calls scan for each row, and closes the rows.
func eachRow(rows *sql.Rows, scan func() error) error {
	defer rows.Close()
	for rows.Next() {
		if err := scan(); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (*sqliteEngine) renewalSQL() string {
	return sqlcPrefix + `RenewLeases
UPDATE runs SET lease_expires_at = $3
WHERE status = 'running' AND runner_id = $1 AND (id, fence) IN (SELECT value ->> 'id', value ->> 'fence' FROM json_each($2))
RETURNING id, fence, TRUE`
}

func (*postgresEngine) renewalSQL() string {
	const leased = "FROM runs r WHERE r.id = l.id AND r.fence = l.fence AND r.runner_id = $1 AND r.status = 'running'"
	return `WITH leases AS MATERIALIZED (
    SELECT l.id, l.fence, (SELECT TRUE ` + leased + `) IS NOT NULL AS held,
           (SELECT TRUE ` + leased + ` FOR NO KEY UPDATE SKIP LOCKED) IS NOT NULL AS locked
    FROM json_to_recordset($2::text::json) AS l (id TEXT, fence BIGINT)
), renewed AS (
    UPDATE runs SET lease_expires_at = $3 WHERE id = ANY (ARRAY(SELECT id FROM leases WHERE locked))
)
SELECT id, fence, locked FROM leases WHERE held`
}
