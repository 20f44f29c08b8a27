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
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// localWork is work on an issue that is in one runner's workspace and not on a pushed branch. The zero value means that
// there is none.
type localWork struct {
	runnerID, runID string
	// reason describes the work and why it was not pushed.
	reason string
	// stored is true if the workspace is a plain folder and all its files are also stored on the server.
	stored bool
}

func (k localWork) elsewhere(runnerID string) bool { return k.runnerID != "" && k.runnerID != runnerID }

// missingOn reports whether a run on the given runner would start without some of this work.
func (k localWork) missingOn(runnerID string) bool { return k.elsewhere(runnerID) && !k.stored }

// localWorkOf returns the issue's unpushed work, according to its newest run that had a workspace.
func localWorkOf(ctx context.Context, q *db.Queries, issueID string) (localWork, error) {
	rows, err := q.ListLastStandardRuns(ctx, issueID)
	for _, row := range rows {
		if work, decided, err := localWorkLeftBy(ctx, q, row); decided || err != nil {
			return work, err
		}
	}
	return localWork{}, err
}

// localWorkLeftBy returns the work that one run left on its runner. decided is false if the run's workspace was never
// prepared: such a run did nothing, so an earlier run determines the answer.
func localWorkLeftBy(ctx context.Context, q *db.Queries, row db.Run) (work localWork, decided bool, err error) {
	facts, err := factsOf(row)
	switch {
	case err != nil || facts.Delivery != nil && facts.result().Complete():
		return localWork{}, true, err
	case facts.Sandbox == nil:
		return localWork{}, false, nil
	}
	work = localWork{runnerID: row.RunnerID, runID: row.ID}
	switch {
	case facts.DeliveryReason != nil:
		work.reason = *facts.DeliveryReason
	case len(facts.Problems) > 0:
		work.reason = facts.Problems[0] + " That is in BELAY_HOME/workspaces/" + row.IssueID
	case facts.Branch != nil:
		work.reason = fmt.Sprintf("The run ended before it could push %s. What it committed or changed is in BELAY_HOME/workspaces/%s",
			*facts.Branch, row.IssueID)
	default:
		folder, err := q.GetIssueFolder(ctx, row.IssueID)
		if ignoreMissing(err) != nil {
			return localWork{}, true, err
		}
		work.stored = folder.Complete && folder.RunID >= row.ID
		work.reason = "Not all of the run's files were stored with the issue. They are in BELAY_HOME/workspaces/" + row.IssueID
	}
	return work, true, nil
}

// notifyOfLeftWork raises a notice if the issue is about to continue on runnerID without work that is on another runner.
func notifyOfLeftWork(ctx context.Context, tx *store.Tx, on db.Issue, runnerID string) error {
	left, err := localWorkOf(ctx, tx.Queries, on.ID)
	if err != nil || !left.missingOn(runnerID) {
		return err
	}
	return left.notify(ctx, tx, on)
}

// notify raises a notice that the issue has continued without this work. The notice's subject is the run and not the issue,
// so that a push from another runner does not clear it.
func (k localWork) notify(ctx context.Context, tx *store.Tx, on db.Issue) error {
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: on.CompanyID, Kind: notice.Undelivered, SubjectID: k.runID, IssueID: on.ID, Command: "belay run show " + k.runID,
		Title:  fmt.Sprintf("%s went on without work that is on another runner: %s", on.Identifier, on.Title),
		Detail: k.reason + " on " + fleet.NameOf(ctx, tx.Queries, k.runnerID),
	})
}

// NotifyOfLateWork updates the inbox after Append has stored the late result of an interrupted run. The runner may report
// after the issue has continued on another runner. Only then does the server learn whether the run left work behind, or
// pushed it after all.
func (s *Service) NotifyOfLateWork(ctx context.Context, batch wire.Events) error {
	if !slices.ContainsFunc(batch.Events, func(event wire.Event) bool { return event.Result != nil }) {
		return nil
	}
	if row, err := s.Store.GetRun(ctx, batch.RunID); err != nil || row.Status != enum.RunInterrupted {
		return ignoreMissing(err)
	}
	return s.change(ctx, batch.RunID, func(ctx context.Context, tx *store.Tx, row db.Run) error {
		left, _, err := localWorkLeftBy(ctx, tx.Queries, row)
		if err != nil {
			return err
		}
		if left.runID == "" {
			return notice.Clear(ctx, tx, row.ID, notice.Undelivered)
		}
		runs, err := tx.ListLastStandardRuns(ctx, row.IssueID)
		// runs is sorted newest first, so runs[at-1] is the run that followed this run.
		at := slices.IndexFunc(runs, func(other db.Run) bool { return other.ID == row.ID })
		if err != nil || at < 1 || !left.missingOn(runs[at-1].RunnerID) {
			return err
		}
		on, err := tx.GetIssue(ctx, row.IssueID)
		if err != nil {
			return err
		}
		return left.notify(ctx, tx, on)
	})
}

// awaitedWork describes the work on another issue that a run must wait for. It is empty if there is none.
func awaitedWork(ctx context.Context, q *db.Queries, issueID string) (string, error) {
	if parent, err := q.GetLiveMaker(ctx, issueID); !store.IsNoRows(err) {
		return "the end of the run on " + parent + ", whose work it starts from", err
	}
	if blocker, err := q.GetUndeliveredBlocker(ctx, issueID); !store.IsNoRows(err) {
		return "the branch of " + blocker + ", which could not be pushed; deliver it, or dismiss its notice to go on without", err
	}
	return "", nil
}

// canRunOn reports whether a run can start on a runner now. The runner must have the agent's labels, the run must not be
// waiting for another issue's work, and no other suitable online runner may have unpushed work on the issue.
func canRunOn(ctx context.Context, q *db.Queries, to *fleet.HostSession, due db.ListDueRunsRow) (bool, error) {
	settings, err := jsonx.Decode[org.Settings](due.Settings)
	if err != nil || !to.Serves(settings.RunnerLabels) {
		return false, err
	}
	if awaited, err := awaitedWork(ctx, q, due.Run.IssueID); awaited != "" || err != nil {
		return false, err
	}
	work, err := localWorkOf(ctx, q, due.Run.IssueID)
	if err != nil || !work.elsewhere(to.Holder) {
		return err == nil, err
	}
	fitting, err := fleet.MatchingHosts(ctx, q, due.Run.CompanyID, settings.RunnerLabels)
	return !slices.Contains(fitting, work.runnerID), err
}

// waitingFor says why a queued run has not started. unserved is true if no online runner could execute it.
func waitingFor(ctx context.Context, q *db.Queries, row db.Run) (what string, unserved bool, err error) {
	if row.NotBefore > store.Now() {
		if row.WakeReason == WakeOverloaded {
			return "the end of the model's overload", false, nil
		}
		return "the provider's quota", false, nil
	}
	if awaited, err := awaitedWork(ctx, q, row.IssueID); awaited != "" || err != nil {
		return awaited, false, err
	}
	agent, _, err := org.FindAgent(control.System, row.AgentID)(ctx, q)
	if err != nil {
		return "", false, err
	}
	fitting, err := fleet.MatchingHosts(ctx, q, row.CompanyID, agent.RunnerLabels)
	switch {
	case err != nil:
		return "", false, err
	case len(fitting) == 0 && len(agent.RunnerLabels) > 0:
		return "a runner with the labels " + jsonx.Encode(agent.RunnerLabels) + "; none is online", true, nil
	case len(fitting) == 0:
		return "a runner; none is online", true, nil
	}
	work, err := localWorkOf(ctx, q, row.IssueID)
	if len(fitting) > 1 && slices.Contains(fitting, work.runnerID) {
		return "a free place on " + fleet.NameOf(ctx, q, work.runnerID) + ", which holds the issue's files", false, err
	}
	return "a free place on a runner", false, err
}

// notifyOfUnserved raises a notice for each run that has been queued for a full lease period and that no online runner can execute.
func (s *Service) notifyOfUnserved(ctx context.Context) error {
	for after := ""; ; {
		due, err := s.Store.ListDueRuns(ctx, db.ListDueRunsParams{Now: store.Now(), After: after, Max: claimBatch})
		if err != nil || len(due) == 0 {
			return err
		}
		for _, row := range due {
			after = row.Run.ID
			what, unserved, _ := waitingFor(ctx, s.Store.Queries, row.Run) // on an error, the next round retries
			if !unserved || store.Now()-row.Run.CreatedAt < s.Lease.Milliseconds() {
				continue
			}
			if err := s.change(ctx, after, func(ctx context.Context, tx *store.Tx, row db.Run) error {
				on, err := tx.GetIssue(ctx, row.IssueID)
				if err != nil || row.Status != enum.RunQueued {
					return ignoreMissing(err)
				}
				return issue.Notify(ctx, tx, on, notice.NoRunner, "has no runner", "It waits for "+what+".")
			}); err != nil {
				return err
			}
		}
	}
}
