package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/store/db"
)

const runner = "near"

// addRunningRun adds a run whose lease is overdue.
func addRunningRun(t *testing.T, s *Store, id string) Lease {
	t.Helper()
	must(t, s.Write(t.Context(), company, func(ctx context.Context, tx *Tx) error {
		if _, err := tx.InsertRun(ctx, db.InsertRunParams{ID: id, CompanyID: company, IssueID: id}); err != nil {
			return err
		}
		_, err := tx.ClaimRun(ctx, db.ClaimRunParams{ID: id, RunnerID: runner, Fence: 1})
		return err
	}))
	return Lease{RunID: id, Fence: 1}
}

func endRun(id string) unit {
	return func(ctx context.Context, tx *Tx) error {
		return tx.EndRun(ctx, db.EndRunParams{ID: id, Status: "failed"})
	}
}

func renewalOf(leases ...Lease) Renewal {
	return Renewal{RunnerID: runner, Leases: leases, Duration: time.Hour, Before: inOrder()}
}

func wantOverdue(t *testing.T, s *Store, want ...string) {
	t.Helper()
	rows, err := s.ListExpiredRuns(t.Context(), Now())
	must(t, err)
	var overdue []string
	for _, row := range rows {
		overdue = append(overdue, row.ID)
	}
	slices.Sort(overdue)
	if !slices.Equal(overdue, want) {
		t.Errorf("the overdue runs are %q, want %q", overdue, want)
	}
}

func TestARenewalExtendsOnlyTheLeasesThatItNamesAndHolds(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		held, fenced, ended := addRunningRun(t, s, "held"), addRunningRun(t, s, "fenced"), addRunningRun(t, s, "ended")
		unnamed := addRunningRun(t, s, "unnamed")
		fenced.Fence++
		must(t, s.Write(t.Context(), company, endRun("ended")))
		lost, _, err := s.RenewLeases(t.Context(), renewalOf(held, fenced, ended, held, Lease{RunID: `"unknown"`, Fence: 1}))
		if err != nil || !slices.Equal(lost, []string{`"unknown"`, "ended", "fenced"}) {
			t.Errorf("lost %q: %v", lost, err)
		}
		stranger, refused := renewalOf(unnamed), renewalOf(unnamed)
		stranger.RunnerID, refused.Before = "far", func(context.Context, *Tx) error { return errRefused }
		if lost, _, err := s.RenewLeases(t.Context(), stranger); err != nil || len(lost) != 1 {
			t.Errorf("another runner lost %q: %v", lost, err)
		}
		if _, _, err := s.RenewLeases(t.Context(), refused); !errors.Is(err, errRefused) {
			t.Errorf("a refused renewal: %v", err)
		}
		wantOverdue(t, s, "fenced", "unnamed")
	})
}

func TestALockedRunDelaysOnlyItsOwnRenewal(t *testing.T) {
	s, url := openOnPostgres(t)
	renewal := renewalOf(addRunningRun(t, s, "busy"), addRunningRun(t, s, "ending"), addRunningRun(t, s, "free"))
	releaseBusy := holdLocks(t, url, "UPDATE runs SET receipt_count = 1 WHERE id = 'busy'")
	locked, commit := make(chan struct{}), make(chan struct{})
	ending := enqueue(t.Context(), s, inOrder(endRun("ending"), increment, func(context.Context, *Tx) error {
		close(locked)
		<-commit
		return nil
	}))
	<-locked
	var tries int
	renewal.Before = func(context.Context, *Tx) error {
		if tries++; tries == 2 {
			wantOverdue(t, s, "busy", "ending")
			releaseBusy()
			close(commit)
			return <-ending
		}
		return nil
	}
	if lost, _, err := s.RenewLeases(t.Context(), renewal); err != nil || !slices.Equal(lost, []string{"ending"}) {
		t.Errorf("lost %q: %v", lost, err)
	}
	wantOverdue(t, s)
}

func TestARenewalAnswersWithoutARunThatStaysLocked(t *testing.T) {
	s, url := openOnPostgres(t)
	renewal := renewalOf(addRunningRun(t, s, "busy"), addRunningRun(t, s, "free"))
	renewal.Patience = time.Millisecond
	defer holdLocks(t, url, "UPDATE runs SET receipt_count = 1 WHERE id = 'busy'")()
	if lost, locked, err := s.RenewLeases(t.Context(), renewal); err != nil || len(lost) > 0 || !slices.Equal(locked, []string{"busy"}) {
		t.Errorf("lost %q, locked %q: %v", lost, locked, err)
	}
	wantOverdue(t, s, "busy")
}

func TestRenewalsDoNotDeadlockWithWritesThatLockRunsInAnyOrder(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		var leases []Lease
		for i := range 16 {
			leases = append(leases, addRunningRun(t, s, fmt.Sprint(i)))
		}
		var all sync.WaitGroup
		for _, lease := range leases {
			all.Go(func() {
				for range 10 {
					err := s.Write(t.Context(), company, func(ctx context.Context, tx *Tx) error { return tx.CountRunReceipt(ctx, lease.RunID) })
					if lost, _, renewErr := s.RenewLeases(t.Context(), renewalOf(leases...)); err != nil || renewErr != nil || len(lost) > 0 {
						t.Errorf("the write: %v; the renewal lost %q: %v", err, lost, renewErr)
					}
				}
			})
		}
		all.Wait()
	})
}
