package review

import (
	"context"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const (
	attemptLease       = 30 * time.Second
	maxCheckOutputSize = 16 << 10
)

// MergeAttempt is a merge that is under way, or that its check has stopped.
type MergeAttempt struct {
	CheckFailed bool      `json:"checkFailed" doc:"If not, the merge and any check of the merged tree are still running"`
	CheckOutput string    `json:"checkOutput,omitempty"`
	StartedAt   time.Time `json:"startedAt"`
}

// attemptOn returns the attempt to merge the issue's present tip, or nil. recordObstacles removes one whose target has moved.
func attemptOn(ctx context.Context, q *db.Queries, on db.Issue) (*MergeAttempt, error) {
	row, err := q.GetMergeAttempt(ctx, on.ID)
	if store.IsNoRows(err) {
		return nil, nil
	}
	if err != nil || on.Merged != "" || row.HeadCommit != ptr.Value(on.HeadCommit) || !row.CheckFailed && row.RunningUntil < store.Now() {
		return nil, err
	}
	return &MergeAttempt{CheckFailed: row.CheckFailed, CheckOutput: row.CheckOutput, StartedAt: store.Time(row.StartedAt)}, nil
}

// sendMergeJob is sendJob for a merge. If that may run the check, everyone can see it under way, and then its failure.
func (s *Service) sendMergeJob(ctx context.Context, w issueWork, job wire.Job) (wire.JobResult, error) {
	if w.check == "" || job.Merge.NoCheck {
		return s.sendJob(ctx, w, job)
	}
	attempt := db.SaveMergeAttemptParams{
		IssueID: w.ID, ID: store.NewID(), HeadCommit: job.Merge.Head,
		StartedAt: store.Now(), RunningUntil: store.Now() + attemptLease.Milliseconds(),
	}
	record := func(ctx context.Context, keep bool) error {
		_, err := change(ctx, s, control.System, w.ID, func(ctx context.Context, tx *store.Tx, _ db.Issue) (none struct{}, _ error) {
			if keep {
				return none, tx.SaveMergeAttempt(ctx, attempt)
			}
			return none, tx.DeleteMergeAttempt(ctx, w.ID, attempt.ID)
		})
		return err
	}
	if err := record(ctx, true); err != nil {
		return wire.JobResult{}, err
	}
	renewing, stop := context.WithCancel(ctx)
	go s.renewAttempt(renewing, w.ID, attempt.ID)
	answer, err := s.sendJob(ctx, w, job)
	stop()
	if result := answer.Merge; result != nil && result.Check != nil && !result.Check.Passed {
		output := result.Check.Output
		attempt.TargetCommit = result.Target
		attempt.CheckFailed, attempt.CheckOutput = true, stringx.Storable(output[max(len(output)-maxCheckOutputSize, 0):])
	}
	// A merge that was made must be recorded whatever happens here. The attempt's lease ends by itself.
	_ = record(context.WithoutCancel(ctx), attempt.CheckFailed)
	return answer, err
}

func (s *Service) renewAttempt(ctx context.Context, issueID, attemptID string) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(attemptLease / 3):
			// If this fails, the merge only stops being shown.
			_ = s.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
				return tx.RenewMergeAttempt(ctx, issueID, attemptID, tx.Now+attemptLease.Milliseconds())
			})
		}
	}
}
