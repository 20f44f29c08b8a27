package run

import (
	"context"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

const reminder = "You stopped without a report. If work remains, go on with it. " +
	"Then call finish_task, or block_task if you have it and cannot go on."

// NextStep says what follows a turn that ended well: one reminder to an agent that made no report,
// or the check if it has handed in its work. A command's clean exit is such a claim.
func (s *Service) NextStep(ctx context.Context, turn wire.TurnEnd) (next wire.NextStep, err error) {
	err = s.change(ctx, turn.RunID, func(ctx context.Context, tx *store.Tx, row db.Run) error {
		facts, err := factsOf(row)
		if err != nil || row.Status != enum.RunRunning || row.StopReason != "" {
			return err
		}
		if row.Report == "" && facts.Provider == enum.ProviderCommand {
			row.Report = ReportDone
			if err := tx.SetRunReport(ctx, row.ID, row.Report, ""); err != nil {
				return err
			}
		}
		// Also while the issue waits for others, since they may close before the run ends.
		next.Check, next.Summary = handsIn(row.Report) && row.WorkMode == enum.ModeStandard && row.Handoff == "", row.Summary
		if row.Report != "" || turn.Turn > 1 {
			return nil
		}
		if excused, err := needsNoReport(ctx, tx, row); excused || err != nil {
			return err
		}
		next.Prompt = reminder
		return nil
	})
	return next, err
}

// needsNoReport is true for an assignee that has said in another way why it stops.
func needsNoReport(ctx context.Context, tx *store.Tx, row db.Run) (bool, error) {
	if row.Role != enum.RoleAssignee || row.Handoff != "" {
		return row.Handoff != "", nil
	}
	if waits, err := waitsForOthers(ctx, tx.Queries, row.IssueID); waits || err != nil {
		return waits, err
	}
	return tx.WaitsForPerson(ctx, row.IssueID)
}
