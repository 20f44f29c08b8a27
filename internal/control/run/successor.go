package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// continuation is a successor that is about to be queued, with the run that it continues.
type continuation struct {
	successor
	previous db.Run
}

// agentID returns the agent that executes the successor.
func (c continuation) agentID() string {
	return cmp.Or(c.attempts.Takeover.By.Agent, wake.FirstChoice(c.previous))
}

// queue queues the successor run. It stores the successor in a wake instead if its allowance or a budget is exhausted, or if
// another agent takes over, whose context only admission can build.
func (s successor) queue(ctx context.Context, tx *store.Tx, previous db.Run, on db.Issue) error {
	c := continuation{s, previous}
	room, err := budget.HasRoom(ctx, tx, previous.AllowanceID, scopeOf(on, c.agentID()))
	if err != nil {
		return err
	}
	if room && c.agentID() == previous.AgentID {
		return c.queueWithSameContext(ctx, tx, on)
	}
	return wake.Postpone(ctx, tx, previous, wake.PendingRetry{
		PreviousRunID: previous.ID, Reason: s.reason, Tries: jsonx.Encode(s.attempts), NotBefore: s.notBeforeMillis(),
	})
}

func (s successor) notBeforeMillis() int64 {
	if s.notBefore.IsZero() {
		return 0
	}
	return s.notBefore.UnixMilli()
}

// continuationOf returns the successor that is stored in a wake, or nil if there is none or its role and mode no longer apply.
func continuationOf(ctx context.Context, q *db.Queries, w db.Wake, as roleAndMode) (*continuation, error) {
	if w.PendingRetry == nil {
		return nil, nil
	}
	retry, err := jsonx.Decode[wake.PendingRetry](*w.PendingRetry)
	if err != nil {
		return nil, err
	}
	c := &continuation{successor: successor{reason: retry.Reason}}
	if c.previous, err = q.GetRun(ctx, retry.PreviousRunID); err != nil || as != (roleAndMode{c.previous.Role, c.previous.WorkMode}) {
		return nil, err
	}
	if c.attempts, err = jsonx.Decode[attempts](retry.Tries); err != nil {
		return nil, err
	}
	// A person's resume skips the delay, as it does for a queued run.
	if retry.NotBefore != 0 && w.Reason != string(wake.Reopened) {
		c.notBefore = store.Time(retry.NotBefore)
	}
	c.previous.Chain, c.previous.AllowanceID = w.Chain+1, w.AllowanceID
	c.previous.ResponsibleUserID = cmp.Or(w.ResponsibleUserID, c.previous.ResponsibleUserID)
	if c.attempts.Takeover == (takeover{}) {
		return c, nil
	}
	// The fallback may have been paused, deleted or taken off the list while the wake waited.
	usable, err := usableFallbacks(ctx, q, w.AgentID)
	if !slices.Contains(usable, c.attempts.Takeover.By) {
		c.attempts.Takeover, c.reason = takeover{}, wakeRetry
	}
	return c, err
}

// queueWithSameContext queues the successor with the context that the run before it was pinned to.
func (c continuation) queueWithSameContext(ctx context.Context, tx *store.Tx, on db.Issue) error {
	row, err := c.insert(ctx, tx, on, c.previous.ContextDigest, c.previous.ToolNames)
	if err != nil {
		return err
	}
	pinned, err := tx.GetRunContext(ctx, c.previous.ID)
	if err != nil {
		return err
	}
	return tx.InsertRunContext(ctx, row.ID, pinned)
}

// insert stores the successor's run. The caller stores its context.
func (c continuation) insert(ctx context.Context, tx *store.Tx, on db.Issue, contextDigest, toolNames string) (db.Run, error) {
	facts, err := c.facts(ctx, tx.Queries)
	if err != nil {
		return db.Run{}, err
	}
	previous := c.previous
	params := db.InsertRunParams{
		CompanyID: previous.CompanyID, IssueID: previous.IssueID, IssueIdentifier: previous.IssueIdentifier, AgentID: c.agentID(),
		Role: previous.Role, WorkMode: previous.WorkMode, WakeReason: c.reason, ResponsibleUserID: previous.ResponsibleUserID,
		Chain: previous.Chain, AllowanceID: previous.AllowanceID, PreviousRunID: &previous.ID, Tries: jsonx.Encode(c.attempts),
		ContextDigest: contextDigest, ToolNames: toolNames, Facts: jsonx.Encode(facts), NotBefore: c.notBeforeMillis(),
	}
	if c.attempts.Takeover.By.Agent != "" {
		params.StandsInFor = wake.FirstChoice(previous)
	}
	row, err := insert(ctx, tx, on, params)
	if err != nil {
		return row, err
	}
	// Carry the handoff over, because the successor's prompt says that the reassign_task call took effect.
	return row, tx.SetRunHandoff(ctx, row.ID, previous.Handoff)
}

// facts returns what is known of the successor before it starts.
func (c continuation) facts(ctx context.Context, q *db.Queries) (Facts, error) {
	agent, _, err := org.FindAgent(control.System, c.agentID())(ctx, q)
	taken := c.attempts.Takeover
	facts := Facts{Provider: agent.Provider, Model: cmp.Or(taken.By.Model, agent.Model), Effort: agent.Effort}
	if err != nil || taken == (takeover{}) {
		return facts, err
	}
	first, _, err := org.FindAgent(control.System, wake.FirstChoice(c.previous))(ctx, q)
	facts.FallbackFor = &FirstChoice{AgentID: first.ID, AgentName: first.Name, Model: first.Model, Cause: taken.Cause}
	return facts, err
}
