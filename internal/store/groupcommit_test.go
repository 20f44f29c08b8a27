package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

type unitFunc = func(context.Context, *sql.Tx) error

// runAsGroup queues the writes in order behind a write that it holds open, so that they share one commit, and returns their errors.
func runAsGroup(t *testing.T, s *Store, writes ...unitFunc) []error {
	release := make(chan struct{})
	var callers sync.WaitGroup
	callers.Go(func() {
		_ = s.engine.(*sqliteEngine).transact(t.Context(), func(context.Context, *sql.Tx) error { <-release; return nil })
	})
	errs := make([]error, len(writes))
	for i, unit := range writes {
		synctest.Wait()
		callers.Go(func() { errs[i] = s.engine.(*sqliteEngine).transact(t.Context(), unit) })
	}
	synctest.Wait()
	close(release)
	callers.Wait()
	return errs
}

func insertCompany(ctx context.Context, tx *sql.Tx, id string) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO companies (id, name, issue_prefix, created_at, updated_at) VALUES ($1, '', $1, 0, 0)", id)
	return err
}

func TestWaitingUnitsShareACommitAndFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openWithCompany(t, "")
		transactions := map[*sql.Tx]bool{}
		adding := func(id string, result error) unitFunc {
			return func(ctx context.Context, tx *sql.Tx) error {
				transactions[tx] = true
				if hasCompany(t, s, "before") {
					t.Error("the first unit was visible before the group's commit")
				}
				return errors.Join(insertCompany(ctx, tx, id), result)
			}
		}
		errs := runAsGroup(t, s, adding("before", nil), adding("refused", errRefused), adding(company, nil), adding("after", nil))
		if len(transactions) != 1 {
			t.Errorf("the writes took %d transactions", len(transactions))
		}
		if errs[0] != nil || !errors.Is(errs[1], errRefused) || errs[2] == nil || errs[3] != nil {
			t.Errorf("errors %q, want only the refusal and the duplicate to fail", errs)
		}
		if !hasCompany(t, s, "before") || hasCompany(t, s, "refused") || !hasCompany(t, s, "after") {
			t.Error("exactly the writes that succeeded should be stored")
		}
	})
}

func TestFailedCommitFailsItsWholeGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openWithCompany(t, "")
		errs := runAsGroup(t, s,
			func(ctx context.Context, tx *sql.Tx) error { return insertCompany(ctx, tx, "lost") },
			func(context.Context, *sql.Tx) error { return errRefused },
			func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, "PRAGMA defer_foreign_keys = ON; INSERT INTO run_contexts VALUES ('no such run', '')")
				return err
			},
		)
		for i, err := range errs {
			if err == nil || errors.Is(err, errRefused) {
				t.Errorf("unit %d: %v, want the commit's failure", i, err)
			}
		}
		must(t, s.Write(t.Context(), company, addCompany("later")))
		if hasCompany(t, s, "lost") || !hasCompany(t, s, "later") {
			t.Error("only the write after the failed group should be stored")
		}
	})
}

func BenchmarkGroupCommit(b *testing.B) {
	for _, writers := range []int{1, 16} {
		b.Run(fmt.Sprintf("writers=%d", writers), func(b *testing.B) {
			s := openWithCompany(b, "")
			var taken atomic.Int64
			var writing sync.WaitGroup
			b.ResetTimer()
			for range writers {
				writing.Go(func() {
					for taken.Add(1) <= int64(b.N) {
						if err := s.Write(b.Context(), company, increment); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			writing.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "writes/s")
		})
	}
}
