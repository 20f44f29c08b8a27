package run

import (
	"context"

	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

const reminder = "You stopped without a report. If work remains, go on with it. " +
	"Then call finish_task, or block_task if you have it and cannot go on."

// NextStep tells the runner what to do after a successful turn: remind an agent that made no report (once), or run the check
// if the agent submitted its work. For the command provider, a clean exit counts as a report of done.
func (s *Service) NextStep(ctx context.Context, turn wire.TurnEnd) (next wire.NextStep, err error) {
	err = s.change(ctx, turn.RunID, func(ctx context.Context, tx *store.Tx, row db.Run) error {
		facts, err := factsOf(row)
		if err != nil || row.Status != enum.RunRunning || row.StopReason != "" {
			return err
		}
		if row.Report == "" && facts.Provider == enum.ProviderCommand && wake.TerminalOf(row) == "" {
			row.Report = ReportDone
			if err := tx.SetRunReport(ctx, row.ID, row.Report, ""); err != nil {
				return err
			}
		}
		// Run the check even if the issue waits for other issues, since they may close before the run ends.
		next.Check = isSubmission(row.Report) && row.WorkMode == enum.ModeStandard && row.Handoff == ""
		next.Summary = row.Summary
		if row.Report != "" || turn.Turn > 1 || wake.TerminalOf(row) != "" {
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

// needsNoReport reports whether the assignee's reason for stopping is already clear: it handed the issue over, or waits for
// other issues or for a person.
func needsNoReport(ctx context.Context, tx *store.Tx, row db.Run) (bool, error) {
	if row.Role != enum.RoleAssignee || row.Handoff != "" {
		return row.Handoff != "", nil
	}
	if waits, err := waitsForOthers(ctx, tx.Queries, row.IssueID); waits || err != nil {
		return waits, err
	}
	return tx.WaitsForPerson(ctx, row.IssueID)
}
