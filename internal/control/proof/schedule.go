package proof

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const (
	checkpointInterval = 10 * time.Minute
	// minUnsignedAge is how old the oldest unsigned entry must be before a periodic checkpoint is made. Without it, a server
	// that restarts often would sign every few entries.
	minUnsignedAge = 5 * time.Minute
)

type checkpointArgs struct{}

func (checkpointArgs) Kind() string { return "checkpoint" }

// InsertOpts turns retries off, since the job runs again at the next interval anyway.
func (checkpointArgs) InsertOpts() river.InsertOpts { return river.InsertOpts{MaxAttempts: 1} }

// Schedule registers the periodic checkpoint job. If one company's log fails verification, the others are still signed.
func (s *Service) Schedule(jobs *store.Jobs) {
	river.AddWorker(jobs.Workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[checkpointArgs]) error {
		return s.eachCompany(ctx, "", func(company db.Company) error {
			if err := s.signIfDue(ctx, company.ID); err != nil && ctx.Err() == nil {
				s.Log.Warn("no checkpoint was made", "company", company.Name, "error", err)
			}
			return nil
		})
	}))
	jobs.Every(checkpointInterval, checkpointArgs{})
}

func (s *Service) signIfDue(ctx context.Context, companyID string) error {
	last, err := s.Store.ListCheckpoints(ctx, companyID, control.Highest, 1)
	if err != nil {
		return err
	}
	var signed int64
	if len(last) > 0 {
		signed = last[0].Seq
	}
	now := time.Now
	if s.Clock != nil {
		now = s.Clock
	}
	next, err := s.Store.ListActivityFrom(ctx, companyID, signed+1, 1)
	if err != nil || len(next) == 0 || now().Sub(store.Time(next[0].CreatedAt)).Abs() < minUnsignedAge {
		return err
	}
	made, err := s.Checkpoint(ctx, control.System, companyID)
	if err == nil {
		s.Log.Info("checkpoint made", "company", companyID, "seq", made.Seq, "hash", made.Hash)
	}
	return err
}
