// Package eval runs several attempts at one task, and evaluates a change to an agent on a project's past tasks. Both are made of
// the trials that a replay has.
package eval

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// DefaultRetryWait is the usual Service.RetryWait.
const DefaultRetryWait = 10 * time.Second

// Service holds the rules of attempts and evaluations.
type Service struct {
	Store  *store.Store
	Runs   *run.Service
	Review *review.Service
	Fleet  *fleet.Service
	// ServerID tells this server from the others, and stays the same across restarts.
	ServerID string
	// RetryWait is the wait before a trial is run again after a fault. It grows with each further one.
	RetryWait time.Duration
	Log       *slog.Logger

	// busy holds the ids of the evaluations and the attempted issues that a goroutine of this server is working on.
	busy sync.Map
	// picking holds the ids of the issues whose branch a pick is pushing.
	picking sync.Map
	workers sync.WaitGroup
}

// Run moves attempts and evaluations on until ctx ends. It keeps nothing in memory, so after a crash they go on where they stopped.
func (s *Service) Run(ctx context.Context) error {
	defer s.workers.Wait()
	changed, unsubscribe := s.Store.Subscribe(store.TopicRuns)
	defer unsubscribe()
	ticker := time.NewTicker(run.Recheck)
	defer ticker.Stop()
	var settledAt string
	for {
		s.logFailure(ctx, "follow attempts", s.followAttempts(ctx, &settledAt))
		s.logFailure(ctx, "follow evaluations", s.followEvaluations(ctx))
		// Under load the signals come without a pause, and almost none is about a trial.
		const pause = 100 * time.Millisecond
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
		select {
		case <-changed:
			settledAt = ""
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

// followAttempts concludes the sets of attempts that have changed. settledAt is the log's revision at which none had. Finding them
// reads every set that was never picked from, so that waits for another revision.
func (s *Service) followAttempts(ctx context.Context, settledAt *string) error {
	revision, err := audit.Revision(ctx, s.Store.Queries, "")
	if err != nil || revision == *settledAt {
		return err
	}
	issueIDs, err := s.Store.ListChangedAttemptSets(ctx)
	if err == nil && len(issueIDs) == 0 {
		*settledAt = revision
	}
	for _, id := range issueIDs {
		s.inBackground(ctx, id, "conclude attempts", s.concludeAttempts)
	}
	return err
}

func (s *Service) followEvaluations(ctx context.Context) error {
	active, err := s.Store.ListActiveEvaluations(ctx)
	for _, row := range active {
		switch {
		case row.Status != enum.EvaluationPreparing:
			s.logFailure(ctx, "queue an evaluation's trials", s.advance(ctx, row.ID))
		case row.Preparer == s.ServerID || row.PreparingUntil < store.Now():
			if row.PreparingUntil-store.Now() < preparingLease.Milliseconds()/2 {
				s.logFailure(ctx, "take up an evaluation", s.leaseForPreparing(ctx, row.ID))
			}
			s.inBackground(ctx, row.ID, "check an evaluation's tasks", s.prepare)
		}
	}
	return err
}

// inBackground starts work on id, unless some is under way.
func (s *Service) inBackground(ctx context.Context, id, what string, work func(context.Context, string) error) {
	if _, busy := s.busy.LoadOrStore(id, true); !busy {
		s.workers.Go(func() {
			defer s.busy.Delete(id)
			s.logFailure(ctx, what, work(ctx, id))
		})
	}
}

// logFailure logs an error from background work, which the next round retries. What has been deleted needs no more work.
func (s *Service) logFailure(ctx context.Context, what string, err error) {
	if !fault.Is(err, fault.NotFound) {
		control.LogFailure(ctx, s.Log, err, "cannot "+what)
	}
}
