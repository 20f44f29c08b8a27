package wake

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// PendingRetry is a successor that waits in a wake, since no run may be queued for now.
type PendingRetry struct {
	PreviousRunID string `json:"previousRunId"`
	Reason        string `json:"reason"`
	// Tries is as the run's row has it.
	Tries     string `json:"tries"`
	NotBefore int64  `json:"notBefore,omitempty"`
}

// Suspend cancels a live run, and leaves a wake by which its work goes on.
func Suspend(ctx context.Context, tx *store.Tx, run db.Run, reason string) error {
	if run.StopReason != "" {
		return nil
	}
	if err := CancelRun(ctx, tx, control.System, run, reason); err != nil {
		return err
	}
	switch {
	case run.ReplayID != nil:
		return nil // a second start would not be from the same state
	case run.Status == enum.RunRunning:
		return Postpone(ctx, tx, run, PendingRetry{PreviousRunID: run.ID, Reason: string(Resumed), Tries: run.Tries})
	case run.PreviousRunID != nil:
		return Postpone(ctx, tx, run, PendingRetry{
			PreviousRunID: *run.PreviousRunID, Reason: run.WakeReason, Tries: run.Tries, NotBefore: run.NotBefore,
		})
	default:
		return again(ctx, tx, run, Reason(run.WakeReason))
	}
}

// Postpone leaves a wake that admission turns into the sequel, in the run's role and chain.
func Postpone(ctx context.Context, tx *store.Tx, run db.Run, sequel PendingRetry) error {
	if err := again(ctx, tx, run, Resumed); err != nil {
		return err
	}
	return tx.SetWakeSequel(ctx, run.IssueID, run.AgentID, new(jsonx.Encode(sequel)))
}

func again(ctx context.Context, tx *store.Tx, run db.Run, reason Reason) error {
	if run.Role == enum.RoleConsulted {
		reason = Mention
	}
	tx.Notify(store.TopicWakes)
	return tx.UpsertWake(ctx, db.UpsertWakeParams{
		IssueID: run.IssueID, AgentID: run.AgentID, CompanyID: run.CompanyID,
		Reason: string(reason), ResponsibleUserID: run.ResponsibleUserID, Chain: run.Chain - 1, CreatedAt: tx.Now,
	})
}

// ReleaseHeld has admission look again at an issue's held wakes, which may have lost their cause or left their budget's scope.
func ReleaseHeld(ctx context.Context, tx *store.Tx, issueID string) error {
	released, err := tx.ReleaseIssueWakes(ctx, issueID)
	if released > 0 {
		tx.Notify(store.TopicWakes)
	}
	return err
}
