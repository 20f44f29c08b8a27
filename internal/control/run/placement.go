package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// kept is work on an issue that only one runner has. The zero value is none.
type kept struct {
	runnerID, runID string
	// reason is set if a push was tried.
	reason string
}

func (k kept) elsewhere(runnerID string) bool { return k.runnerID != "" && k.runnerID != runnerID }

func keptWork(ctx context.Context, q *db.Queries, issueID string) (kept, error) {
	rows, err := q.ListLastStandardRuns(ctx, issueID)
	for _, row := range rows {
		switch facts, err := factsOf(row); {
		case err != nil || facts.Delivery != nil && facts.result().Whole():
			return kept{}, err
		case facts.Sandbox != nil: // a run that was never prepared has done nothing
			return kept{row.RunnerID, row.ID, control.Text(facts.DeliveryReason)}, nil
		}
	}
	return kept{}, err
}

// tellOfLeftWork keeps an unpushed branch in the inbox when the issue goes on without it. The notice is
// about the run, so that a push from elsewhere does not clear it.
func tellOfLeftWork(ctx context.Context, tx *store.Tx, on db.Issue, runnerID string) error {
	left, err := keptWork(ctx, tx.Queries, on.ID)
	if err != nil || !left.elsewhere(runnerID) || left.reason == "" {
		return err
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: on.CompanyID, Kind: notice.Undelivered, SubjectID: left.runID, IssueID: on.ID, Command: "belay run show " + left.runID,
		Title:  fmt.Sprintf("%s went on without work that is on another runner: %s", on.Identifier, on.Title),
		Detail: left.reason + " on " + fleet.NameOf(ctx, tx.Queries, left.runnerID),
	})
}

// awaitedWork says which other issue's work a run cannot start without, if any.
func awaitedWork(ctx context.Context, q *db.Queries, issueID string) (string, error) {
	if parent, err := q.GetLiveMaker(ctx, issueID); !store.Missing(err) {
		return "the end of the run on " + parent + ", whose work it starts from", err
	}
	if blocker, err := q.GetUndeliveredBlocker(ctx, issueID); !store.Missing(err) {
		return "the branch of " + blocker + ", which could not be pushed; deliver it, or dismiss its notice to go on without", err
	}
	return "", nil
}

// suits reports whether a run can start on a runner: that has the agent's labels, and no other
// that is there holds the issue's only copy of some work.
func suits(ctx context.Context, q *db.Queries, to *fleet.Link, due db.ListDueRunsRow) (bool, error) {
	settings, err := control.Decode[org.Settings](due.Settings)
	if err != nil || !to.Serves(settings.RunnerLabels) {
		return false, err
	}
	if awaited, err := awaitedWork(ctx, q, due.Run.IssueID); awaited != "" || err != nil {
		return false, err
	}
	work, err := keptWork(ctx, q, due.Run.IssueID)
	if err != nil || !work.elsewhere(to.Holder) {
		return err == nil, err
	}
	fitting, err := fleet.Fitting(ctx, q, due.Run.CompanyID, settings.RunnerLabels)
	return !slices.Contains(fitting, work.runnerID), err
}

// waitingFor says why a queued run has not started. It is unserved if no runner that is there could take it.
func waitingFor(ctx context.Context, q *db.Queries, row db.Run) (what string, unserved bool, err error) {
	if row.NotBefore > store.Now() {
		return "the provider's quota", false, nil
	}
	if awaited, err := awaitedWork(ctx, q, row.IssueID); awaited != "" || err != nil {
		return awaited, false, err
	}
	agent, _, err := org.FindAgent(control.System, row.AgentID)(ctx, q)
	if err != nil {
		return "", false, err
	}
	fitting, err := fleet.Fitting(ctx, q, row.CompanyID, agent.RunnerLabels)
	switch {
	case err != nil:
		return "", false, err
	case len(fitting) == 0 && len(agent.RunnerLabels) > 0:
		return "a runner with the labels " + control.Encode(agent.RunnerLabels) + "; none is online", true, nil
	case len(fitting) == 0:
		return "a runner; none is online", true, nil
	}
	work, err := keptWork(ctx, q, row.IssueID)
	if len(fitting) > 1 && slices.Contains(fitting, work.runnerID) {
		return "a free place on " + fleet.NameOf(ctx, q, work.runnerID) + ", which holds the issue's files", false, err
	}
	return "a free place on a runner", false, err
}

// tellOfUnserved raises a notice for each run that has waited a whole lease with no runner to take it.
func (s *Service) tellOfUnserved(ctx context.Context) error {
	for after := ""; ; {
		due, err := s.Store.ListDueRuns(ctx, db.ListDueRunsParams{Now: store.Now(), After: after, Max: claimBatch})
		if err != nil || len(due) == 0 {
			return err
		}
		for _, row := range due {
			after = row.Run.ID
			what, unserved, _ := waitingFor(ctx, s.Store.Queries, row.Run) // the next round looks again
			if !unserved || store.Now()-row.Run.CreatedAt < s.Lease.Milliseconds() {
				continue
			}
			if err := s.change(ctx, after, func(ctx context.Context, tx *store.Tx, row db.Run) error {
				on, err := tx.GetIssue(ctx, row.IssueID)
				if err != nil || row.Status != control.RunQueued {
					return ignoreMissing(err)
				}
				return issue.Tell(ctx, tx, on, notice.NoRunner, "has no runner", "It waits for "+what+".")
			}); err != nil {
				return err
			}
		}
	}
}
