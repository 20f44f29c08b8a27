package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

const claimBatch = 64

// Claim leases to a runner up to limit queued runs that it can execute, oldest first, and passes each to start. A run that
// can never start is marked as failed, with the reason.
func (s *Service) Claim(ctx context.Context, to *fleet.HostSession, limit int, start func(*wire.Start) error) error {
	var failures []error
	for after := ""; ; {
		due, err := s.Store.ListDueRuns(ctx, db.ListDueRunsParams{Now: store.Now(), After: after, CompanyID: to.CompanyID, Max: claimBatch})
		failures = append(failures, err)
		for _, row := range due {
			after = row.Run.ID
			message, err := s.claim(ctx, to, row)
			if err == nil && message != nil {
				if err := start(message); err != nil {
					return err
				}
				limit--
			}
			failures = append(failures, err)
			if limit == 0 || errors.Is(err, fleet.ErrSuperseded) {
				return errors.Join(failures...)
			}
		}
		if len(due) < claimBatch {
			return errors.Join(failures...)
		}
	}
}

// claim leases one queued run to the runner. It returns nil if the run should not start there, or is no longer queued.
func (s *Service) claim(ctx context.Context, to *fleet.HostSession, due db.ListDueRunsRow) (claimed *wire.Start, err error) {
	if ok, err := canRunOn(ctx, s.Store.Queries, to, due); !ok || err != nil {
		return nil, err
	}
	row := due.Run
	start, refusal := s.assemble(ctx, row, to.Holder)
	if err := retryError(ctx, refusal); err != nil {
		return nil, err
	}
	err = s.Store.Write(ctx, row.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		row, err := tx.GetRun(ctx, row.ID)
		if err != nil || row.Status != enum.RunQueued {
			return ignoreMissing(err)
		}
		on, err := tx.GetIssue(ctx, row.IssueID)
		switch {
		case err != nil:
			return err
		case parked(on.Status) && row.Role == enum.RoleAssignee && wake.TerminalOf(row) == "":
			return end(ctx, tx, row, wire.Cancelled, "the issue was "+string(on.Status)+" before the run started")
		case refusal == nil && !to.KnowsForges && (on.Forge != "" || start.NoSecrets):
			return failToStart(ctx, tx, row, fault.New(fault.Conflict, "its runner is too old for a forge; upgrade it"))
		case !to.KnowsEvaluations && groupOf(row, enum.TrialEvaluation) != nil:
			return failToStart(ctx, tx, row, fault.New(fault.Conflict, "its runner is too old for an evaluation; upgrade it"))
		case refusal != nil:
			return failToStart(ctx, tx, row, refusal)
		}
		if err := to.Touch(ctx, tx); err != nil {
			return err
		}
		claimed = start
		return s.lease(ctx, tx, to.Holder, row, on, start)
	})
	if err != nil {
		return nil, err
	}
	return claimed, nil
}

// assemble builds the parts of the Start message that need blobs and secrets, outside the transaction.
func (s *Service) assemble(ctx context.Context, row db.Run, holder string) (*wire.Start, error) {
	agent, _, err := org.FindAgent(control.System, row.AgentID)(ctx, s.Store.Queries)
	if err != nil {
		return nil, err
	}
	if agent.Provider == enum.ProviderCommand && len(agent.Command) == 0 {
		return nil, fault.New(fault.Conflict, "the agent %s was hired without a command; the operator must set one", agent.Name)
	}
	used, err := jsonx.Decode[attempts](row.Tries)
	if err != nil {
		return nil, err
	}
	agent.Model = cmp.Or(used.Takeover.By.Model, agent.Model)
	start := &wire.Start{Token: org.NewToken(org.TokenRun)}
	start.Replay = row.ReplayID != nil
	if start.Replay {
		if err := s.asReplayed(row, &agent); err != nil {
			return nil, err
		}
	}
	if start.NoSecrets = isReview(row); start.NoSecrets {
		if agent.HomeMode == enum.HomePreconfigured {
			return nil, fault.New(fault.Conflict, "a review gets no secrets, and the agent %s uses the host's own home; give the forge another",
				agent.Name)
		}
		s.withholdSecrets(&agent)
	}
	if start.Context, err = s.storedContext(ctx, row); err != nil {
		return nil, err
	}
	if start.Tools, err = s.Pin.Restore(ctx, row.CompanyID, start.Context, row.ContextDigest); err != nil {
		return nil, err
	}
	// A run that has call_tool finds its connections' tools with search_tools, so only the built-in tools are listed.
	if builtIn := strings.Fields(row.ToolNames); slices.Contains(builtIn, control.CallTool) {
		start.Tools = slices.DeleteFunc(start.Tools, func(t manifest.ToolDefinition) bool { return !slices.Contains(builtIn, t.Name) })
	}
	if start.Context.Instructions.WorkingCopy == enum.WorkingCopyFiles {
		if start.Notes, err = s.Pin.Org.CommittedFiles(ctx, agent.ID); err != nil {
			return nil, err
		}
	}
	if err := s.describeAgent(ctx, agent, start); err != nil {
		return nil, err
	}
	return start, s.addEarlierSecrets(ctx, row, holder, start)
}

// isReview reports whether the run reviews someone else's pull request.
func isReview(row db.Run) bool { return row.Contained && row.ReplayID == nil }

// lease fills in the rest of start from the issue's current state, and marks the run as running.
func (s *Service) lease(ctx context.Context, tx *store.Tx, runnerID string, row db.Run, on db.Issue, start *wire.Start) (err error) {
	start.RunID, start.ReadOnly = row.ID, row.WorkMode != enum.ModeStandard
	if start.Fence, err = tx.CountIssueRuns(ctx, on.ID); err != nil {
		return err
	}
	used, err := jsonx.Decode[attempts](row.Tries)
	if err != nil {
		return err
	}
	start.Terminal = wake.TerminalOf(row)
	start.LastTry = used.SentBack || row.ReplayID != nil || start.Terminal != ""
	if err := describeWork(ctx, tx.Queries, row, on, start); err != nil {
		return err
	}
	row.RunnerID = runnerID
	if err := notice.Clear(ctx, tx, on.ID, notice.NoRunner); err != nil {
		return err
	}
	if err := notifyOfLeftWork(ctx, tx, on, runnerID); err != nil {
		return err
	}
	if err := setTask(ctx, tx, row, on, start); err != nil {
		return err
	}
	// The prompt includes everything that has happened on the issue so far, so a wake that arrived while the run was queued
	// does not need a separate run.
	if served, err := tx.GetWake(ctx, on.ID, wake.FirstChoice(row)); ignoreMissing(err) != nil {
		return err
	} else if err == nil && roleAndModeFor(served, on).role == row.Role && row.ReplayID == nil && start.Terminal == "" {
		row.Chain = min(row.Chain, served.Chain+1)
		row.ResponsibleUserID = cmp.Or(served.ResponsibleUserID, row.ResponsibleUserID)
		if err := tx.DeleteWake(ctx, on.ID, served.AgentID); err != nil {
			return err
		}
	}
	if start.Author, err = CommitAuthor(ctx, tx.Queries, ptr.Value(cmp.Or(on.ResponsibleUserID, row.ResponsibleUserID))); err != nil {
		return err
	}
	facts, err := factsOf(row)
	if err != nil {
		return err
	}
	facts.Provider, facts.Model, facts.Effort = start.Agent.Provider, start.Agent.Model, start.Agent.Effort
	if _, err := tx.ClaimRun(ctx, db.ClaimRunParams{
		ID: row.ID, RunnerID: runnerID, Fence: start.Fence, LeaseExpiresAt: tx.Now + s.Lease.Milliseconds(),
		TokenHash: new(org.HashToken(start.Token)), ResponsibleUserID: row.ResponsibleUserID,
		Chain: row.Chain, Facts: jsonx.Encode(facts), Now: tx.Now,
	}); err != nil {
		return err
	}
	tx.Notify(store.RunTopic(row.ID))
	return record(ctx, tx, row, "started", "")
}
