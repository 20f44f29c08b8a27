package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/belay/belay/internal/store/db"
)

func batchOf(lease Lease, seqs ...int64) EventBatch {
	batch := EventBatch{RunnerID: runner, Lease: lease}
	for _, seq := range seqs {
		batch.Events = append(batch.Events, db.InsertRunEventParams{RunID: lease.RunID, Seq: seq, Data: "{}"})
	}
	return batch
}

func wantEvents(t *testing.T, s *Store, runID string, count int) []db.RunEvent {
	t.Helper()
	row, err := s.GetRun(t.Context(), runID)
	must(t, err)
	events, err := s.ListRunEvents(t.Context(), runID, 0, 1000)
	must(t, err)
	if len(events) != count || row.EventCount != int64(count) {
		t.Fatalf("the run %s has %d events and counts %d, want %d", runID, len(events), row.EventCount, count)
	}
	return events
}

func TestEventsAreAppendedOnlyInOrderAndUnderTheLease(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		lease, ended := addRunningRun(t, s, "run"), addRunningRun(t, s, "ended")
		must(t, s.Write(t.Context(), company, endRun("ended")))
		signalled, unsubscribe := s.Subscribe(RunTopic("run"))
		defer unsubscribe()
		first, stranger := batchOf(lease, 1, 2), batchOf(lease, 3)
		first.Events[1] = db.InsertRunEventParams{
			RunID: "run", Seq: 2, Kind: "output", Name: `"{é,\`, CallID: "NULL", Failed: true, Data: "{}", CreatedAt: 7, Text: []byte("\x00\xff"),
		}
		stranger.RunnerID = "far"
		if stored, err := s.AppendEvents(t.Context(), first); !stored || err != nil {
			t.Fatalf("stored %t: %v", stored, err)
		}
		<-signalled
		for name, batch := range map[string]EventBatch{
			"repeated": first, "overlapping": batchOf(lease, 2, 3), "after a gap": batchOf(lease, 4), "of another runner": stranger,
			"fenced off": batchOf(Lease{RunID: "run", Fence: 2}, 3), "ended": batchOf(ended, 1), "unknown": batchOf(Lease{RunID: "none"}, 1),
		} {
			if stored, err := s.AppendEvents(t.Context(), batch); stored || err != nil || len(signalled) > 0 {
				t.Errorf("%s: stored %t: %v", name, stored, err)
			}
		}
		want := []db.RunEvent{db.RunEvent(first.Events[0]), db.RunEvent(first.Events[1])}
		if diff := cmp.Diff(want, wantEvents(t, s, "run", 2), cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestEventsWaitForNoCompanyAndNoOtherRun(t *testing.T) {
	s, url := openOnPostgres(t)
	busy, free := addRunningRun(t, s, "busy"), addRunningRun(t, s, "free")
	holdCompany(t, url)
	release := holdLocks(t, url, "UPDATE runs SET receipt_count = 1 WHERE id = 'busy'")
	if _, err := s.engine.appendEvents(t.Context(), batchOf(busy, 1)); !errors.Is(err, errRunBusy) {
		t.Errorf("the locked run: %v", err)
	}
	var appending sync.WaitGroup
	appendTo := func(lease Lease) {
		if stored, err := s.AppendEvents(t.Context(), batchOf(lease, 1)); !stored || err != nil {
			t.Errorf("%s: stored %t: %v", lease.RunID, stored, err)
		}
	}
	appending.Go(func() { appendTo(busy) })
	appendTo(free)
	release()
	appending.Wait()
	wantEvents(t, s, "busy", 1)
}

func TestEachEventIsStoredOnceAmongDuplicatesRenewalsAndLockedWrites(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		const rounds = 20
		var leases []Lease
		for i := range 8 {
			leases = append(leases, addRunningRun(t, s, fmt.Sprint(i)))
		}
		var all sync.WaitGroup
		var stored atomic.Int64
		repeat := func(step func(round int64) error) {
			all.Go(func() {
				for round := range int64(rounds) {
					if err := step(round); err != nil {
						t.Error(err)
					}
				}
			})
		}
		repeat(func(int64) error { _, _, err := s.RenewLeases(t.Context(), renewalOf(leases...)); return err })
		for _, lease := range leases {
			for range 2 {
				repeat(func(round int64) error {
					done, err := s.AppendEvents(t.Context(), batchOf(lease, 2*round+1, 2*round+2))
					if done {
						stored.Add(1)
					}
					return err
				})
			}
			repeat(func(int64) error {
				return s.Write(t.Context(), company, func(ctx context.Context, tx *Tx) error {
					if err := tx.LockRun(ctx, lease.RunID); err != nil {
						return err
					}
					row, err := tx.GetRun(ctx, lease.RunID)
					if err != nil {
						return err
					}
					return tx.SetRunFacts(ctx, row.ID, row.EventCount, row.Facts)
				})
			})
		}
		all.Wait()
		for _, lease := range leases {
			wantEvents(t, s, lease.RunID, 2*rounds)
		}
		if stored.Load() != int64(rounds*len(leases)) {
			t.Errorf("%d batches were reported as stored", stored.Load())
		}
	})
}

func TestADeletedIssuesRunWithNoEventsIsListedUntilItIsFreed(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		addRunningRun(t, s, "a")
		must(t, s.Write(t.Context(), company, func(ctx context.Context, tx *Tx) error {
			return tx.EndRun(ctx, db.EndRunParams{ID: "a", Status: "interrupted", EndedAt: tx.Now})
		}))
		for _, want := range []int{1, 0} {
			if runs, err := s.ListRunsOfDeletedIssue(t.Context(), "a", 10); err != nil || len(runs) != want {
				t.Errorf("%d runs are listed, want %d: %v", len(runs), want, err)
			}
			must(t, s.Write(t.Context(), company, func(ctx context.Context, tx *Tx) error { return tx.ShortenRunEvents(ctx, "a", 0, tx.Now) }))
		}
	})
}
