package wake

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// PendingRetry describes a run that will continue an earlier one. It is stored in a wake while no run may be queued, for
// example because a budget is exhausted.
type PendingRetry struct {
	PreviousRunID string `json:"previousRunId"`
	Reason        string `json:"reason"`
	// Tries is the JSON of the retry counters, as in db.Run.Tries.
	Tries     string `json:"tries"`
	NotBefore int64  `json:"notBefore,omitempty"`
}

// FirstChoice returns the id of the agent that a run's work was given to. That is the run's own agent, unless it is a fallback.
// Wakes always name the first choice.
func FirstChoice(run db.Run) string { return cmp.Or(run.StandsInFor, run.AgentID) }

// Suspend cancels a live run, and leaves a wake so that its work continues later.
func Suspend(ctx context.Context, tx *store.Tx, run db.Run, reason string) error {
	if run.StopReason != "" {
		return nil
	}
	if err := CancelRun(ctx, tx, control.System, run, reason); err != nil {
		return err
	}
	switch {
	case run.ReplayID != nil:
		return nil // a replay is not resumed, since it would not start from the original state
	case TerminalOf(run) != "":
		return nil // only the person can open it again
	case run.Status == enum.RunRunning:
		return Postpone(ctx, tx, run, PendingRetry{PreviousRunID: run.ID, Reason: string(Resumed), Tries: run.Tries})
	case run.PreviousRunID != nil:
		return Postpone(ctx, tx, run, PendingRetry{
			PreviousRunID: *run.PreviousRunID, Reason: run.WakeReason, Tries: run.Tries, NotBefore: run.NotBefore,
		})
	default:
		return wakeAgain(ctx, tx, run, Reason(run.WakeReason))
	}
}

// Postpone stores retry in a wake. Admission later queues it, with the same role, chain count and allowance as run.
func Postpone(ctx context.Context, tx *store.Tx, run db.Run, retry PendingRetry) error {
	if err := wakeAgain(ctx, tx, run, Resumed); err != nil {
		return err
	}
	return tx.SetWakePendingRetry(ctx, run.IssueID, FirstChoice(run), new(jsonx.Encode(retry)))
}

// wakeAgain stores a wake that will start run's agent again on the same issue. Admission adds one to a wake's chain count,
// so the wake stores run.Chain-1 and the new run gets the same count as run.
func wakeAgain(ctx context.Context, tx *store.Tx, run db.Run, reason Reason) error {
	if run.Role == enum.RoleConsulted {
		reason = Mention
	}
	tx.Notify(store.TopicWakes)
	return tx.UpsertWake(ctx, db.UpsertWakeParams{
		IssueID: run.IssueID, AgentID: FirstChoice(run), CompanyID: run.CompanyID, AllowanceID: run.AllowanceID,
		Reason: string(reason), ResponsibleUserID: run.ResponsibleUserID, Chain: run.Chain - 1, CreatedAt: tx.Now,
	})
}

// ReleaseHeld makes admission reconsider the issue's wakes that a budget or an allowance is holding back. After a change to the
// issue, they may be obsolete or no longer covered by that budget.
func ReleaseHeld(ctx context.Context, tx *store.Tx, issueID string) error {
	released, err := tx.ReleaseIssueWakes(ctx, issueID)
	if released > 0 {
		tx.Notify(store.TopicWakes)
	}
	return err
}
