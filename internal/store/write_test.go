package store

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store/db"
)

var errRefused = errors.New("refused")

func TestUnitIsWholeOrAbsent(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		for _, c := range []struct {
			name    string
			last    func(context.Context, *Tx) error
			wantErr string
		}{
			{"error", func(context.Context, *Tx) error { return errRefused }, "refused"},
			{"panic", func(context.Context, *Tx) error { panic("out of rope") }, "out of rope"},
			{"broken constraint", func(ctx context.Context, tx *Tx) error { return tx.InsertRunContext(ctx, "no such run", "{}") }, "constraint"},
			{"success", func(context.Context, *Tx) error { return nil }, ""},
		} {
			err := s.Write(t.Context(), company, func(ctx context.Context, tx *Tx) error {
				if err := errors.Join(addCompany(c.name+" 1")(ctx, tx), addCompany(c.name+" 2")(ctx, tx)); err != nil {
					return err
				}
				return c.last(ctx, tx)
			})
			kept := c.wantErr == ""
			if (err == nil) != kept || err != nil && !strings.Contains(err.Error(), c.wantErr) {
				t.Errorf("%s: error %v, want %q", c.name, err, c.wantErr)
			}
			if first, second := hasCompany(t, s, c.name+" 1"), hasCompany(t, s, c.name+" 2"); first != kept || second != kept {
				t.Errorf("%s: rows kept: %t and %t, want %t", c.name, first, second, kept)
			}
		}
	})
}

func TestCancellingStopsAUnitOnlyBeforeItBegins(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		must(t, s.Write(ctx, company, func(ctx context.Context, tx *Tx) error {
			cancel()
			return addCompany("begun")(ctx, tx)
		}))
		if err := s.Write(ctx, company, addCompany("late")); !errors.Is(err, context.Canceled) {
			t.Errorf("a write after the cancel: %v", err)
		}
		if !hasCompany(t, s, "begun") || hasCompany(t, s, "late") {
			t.Error("only the unit that had begun should be stored")
		}
	})
}

func TestUnitOfAnUnknownCompanyDoesNotRun(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		if err := s.Write(t.Context(), "nobody", addCompany("new")); !fault.Is(err, fault.NotFound) || hasCompany(t, s, "new") {
			t.Errorf("got %v, want not found and no change", err)
		}
	})
}

// increment reads, then writes, so only the company's lock keeps it from losing updates.
func increment(ctx context.Context, tx *Tx) error {
	row, err := tx.GetCompany(ctx, company)
	if err != nil {
		return err
	}
	count, err := strconv.Atoi(row.Name)
	if err == nil {
		_, err = tx.RenameCompany(ctx, strconv.Itoa(count+1), tx.Now, company)
	}
	return err
}

func TestConcurrentReadThenWriteLosesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		var writers sync.WaitGroup
		for range 200 {
			writers.Go(func() {
				if err := s.Write(t.Context(), company, increment); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		if row, err := s.GetCompany(t.Context(), company); err != nil || row.Name != "200" {
			t.Errorf("200 increments ended at %s (%v)", row.Name, err)
		}
	})
}

func TestSignalsFireOnlyAfterACommit(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		signalled, unsubscribe := s.Subscribe(TopicWakes)
		other, unsubscribeOther := s.Subscribe(TopicRuns)
		defer unsubscribeOther()
		notify := func(result error) error {
			return s.Write(t.Context(), company, func(ctx context.Context, tx *Tx) error {
				tx.Notify(TopicWakes)
				if len(signalled) > 0 {
					t.Error("signalled inside the unit")
				}
				return errors.Join(addCompany("new")(ctx, tx), result)
			})
		}
		if err := notify(errRefused); err == nil || len(signalled) > 0 {
			t.Fatalf("a failed unit: error %v, %d signals", err, len(signalled))
		}

		written := make(chan error)
		go func() { written <- notify(nil) }()
		<-signalled
		if !hasCompany(t, s, "new") {
			t.Error("signalled before the change could be read")
		}
		must(t, <-written)

		unsubscribe()
		must(t, notify(nil))
		if len(signalled) > 0 || len(other) > 0 {
			t.Error("signalled an ended subscription or another topic")
		}
	})
}

func TestAnIssueHasOneLiveRun(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		// These writes do not take the company's lock, so only the unique index can prevent a duplicate.
		write := func(fn func(context.Context, *Tx) error) error { return s.Write(t.Context(), NoCompany, fn) }
		queue := func(issueID string) error {
			return write(func(ctx context.Context, tx *Tx) error {
				_, err := tx.InsertRun(ctx, db.InsertRunParams{ID: NewID(), CompanyID: company, IssueID: issueID})
				return err
			})
		}
		var queued atomic.Int32
		var racers sync.WaitGroup
		for range 16 {
			racers.Go(func() {
				if queue("first") == nil {
					queued.Add(1)
				}
			})
		}
		racers.Wait()
		if queued.Load() != 1 {
			t.Fatalf("%d runs were queued on one issue", queued.Load())
		}
		must(t, queue("second"))

		live, err := s.GetLiveRun(t.Context(), "first")
		must(t, err)
		must(t, write(func(ctx context.Context, tx *Tx) error {
			_, err := tx.ClaimRun(ctx, db.ClaimRunParams{ID: live.ID})
			return err
		}))
		if queue("first") == nil {
			t.Error("a run was queued beside a running one")
		}
		must(t, write(func(ctx context.Context, tx *Tx) error {
			return tx.EndRun(ctx, db.EndRunParams{ID: live.ID, Status: "failed"})
		}))
		must(t, queue("first"))
	})
}
