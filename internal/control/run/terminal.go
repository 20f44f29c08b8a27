package run

import (
	"cmp"
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// TerminalRequest says what a person wants to open in an issue's workspace.
type TerminalRequest struct {
	Agent bool `json:"agent,omitempty" doc:"Resume the agent program's own interactive session, in place of a shell"`
}

// openTerminals completes "only the operator may". A terminal runs commands on a runner, with the agent's secrets.
const openTerminals = "open a terminal in a workspace"

// OpenTerminal queues a run of the issue's assignee that a person drives from a terminal. It leaves the issue's status as it is.
func (s *Service) OpenTerminal(ctx context.Context, actor control.Actor, issueID string, in TerminalRequest) (Run, error) {
	on, _, err := issue.Find(actor, issueID)(ctx, s.Store.Queries)
	if err != nil {
		return Run{}, err
	}
	if err := actor.RequireOperator(openTerminals); err != nil {
		return Run{}, err
	}
	agent, err := terminalAgent(ctx, s.Store.Queries, on, in)
	if err != nil {
		return Run{}, err
	}
	params := db.InsertRunParams{
		CompanyID: on.CompanyID, IssueID: on.ID, IssueIdentifier: on.Identifier, AgentID: agent.ID,
		Role: enum.RoleAssignee, WorkMode: enum.ModeStandard, WakeReason: string(wake.OpenedShell), Chain: 1, AllowanceID: on.AllowanceID,
		ResponsibleUserID: cmp.Or(actor.Responsible(), on.ResponsibleUserID),
		Tries:             jsonx.Encode(attempts{}), Facts: jsonx.Encode(Facts{Provider: agent.Provider, Model: agent.Model}),
	}
	if in.Agent {
		params.WakeReason = string(wake.OpenedAgent)
	}
	pinned, err := s.pinForTerminal(ctx, agent, on, &params)
	if err != nil {
		return Run{}, err
	}
	return control.Change(ctx, s.Store, actor, issue.Find(actor, on.ID), func(ctx context.Context, tx *store.Tx, on db.Issue) (Run, error) {
		if err := requireIdle(ctx, tx, on, agent.ID); err != nil {
			return Run{}, err
		}
		row, err := insert(ctx, tx, on, params)
		if err != nil {
			return Run{}, err
		}
		if err := tx.InsertRunContext(ctx, row.ID, pinned); err != nil {
			return Run{}, err
		}
		subject := audit.Subject{CompanyID: row.CompanyID, Type: "run", ID: row.ID}
		if err := audit.Record(ctx, tx, actor, subject, "opened", in); err != nil {
			return Run{}, err
		}
		return View(row)
	})
}

// terminalAgent returns the agent whose sandbox the terminal gets, or says why there can be no such terminal.
func terminalAgent(ctx context.Context, q *db.Queries, on db.Issue, in TerminalRequest) (agent org.Agent, err error) {
	if on.AssigneeAgentID == nil {
		return agent, fault.New(fault.Conflict, "%s has no agent, whose sandbox the terminal needs; "+
			"give it one with `belay issue edit %[1]s --agent NAME`", on.Identifier)
	}
	switch agent, _, err = org.FindAgent(control.System, *on.AssigneeAgentID)(ctx, q); {
	case err != nil:
	case agent.Status != enum.AgentActive:
		err = fault.New(fault.Conflict, "the agent %s is %s, and a terminal needs it active", agent.Name, agent.Status)
	case in.Agent && agent.Provider == enum.ProviderCommand:
		err = fault.New(fault.Conflict, "the agent %s is a command, which has no interactive session; drop --agent for a shell", agent.Name)
	case in.Agent && on.WorkMode != enum.ModeStandard:
		err = fault.New(fault.Conflict, "%s is in %s mode, whose sessions keep no changes; drop --agent for a shell",
			on.Identifier, on.WorkMode)
	}
	return agent, err
}

// pinForTerminal returns the run's context as JSON, and names it in params. It is that of the agent's last run on the
// issue if there is one, since a thread is resumed only with the context that it began with.
func (s *Service) pinForTerminal(ctx context.Context, agent org.Agent, on db.Issue, params *db.InsertRunParams) (string, error) {
	last, err := s.Store.GetLastStandardRun(ctx, on.ID)
	if ignoreMissing(err) != nil {
		return "", err
	}
	if last.AgentID == agent.ID {
		params.ContextDigest, params.ToolNames = last.ContextDigest, last.ToolNames
		return s.Store.GetRunContext(ctx, last.ID)
	}
	built, err := s.Pin.Build(ctx, agent, params.Role, connection.RunScope{
		AgentID: agent.ID, Mode: params.WorkMode, OriginConnectionID: on.OriginConnectionID, ResponsibleUserID: params.ResponsibleUserID,
	})
	params.ContextDigest, params.ToolNames = built.AggregateDigest, strings.Join(built.BuiltIn, " ")
	return jsonx.Encode(built.Context), err
}

// requireIdle fails unless a run of the agent can be queued on the issue now.
func requireIdle(ctx context.Context, tx *store.Tx, on db.Issue, agentID string) error {
	switch live, err := tx.GetLiveRun(ctx, on.ID); {
	case ignoreMissing(err) != nil:
		return err
	case err == nil && wake.TerminalOf(live) != "":
		return fault.New(fault.Conflict, "%s is open in another terminal; leave that one, or end it with `belay run cancel %[1]s`", on.Identifier)
	case err == nil:
		return fault.New(fault.Conflict, "%s has a live run; wait for it with `belay run logs -f %[1]s`, "+
			"or stop it with `belay run cancel %[1]s`", on.Identifier)
	case ptr.Value(on.AssigneeAgentID) != agentID:
		return fault.New(fault.Conflict, "%s was reassigned just now; try again", on.Identifier)
	}
	room, err := budget.HasRoom(ctx, tx, on.AllowanceID, scopeOf(on, agentID))
	if err == nil && !room {
		return fault.New(fault.LimitReached, "a terminal is a run, and %s's allowance or a budget has no room for one; "+
			"see `belay allowance` and `belay budget list`", on.Identifier)
	}
	return err
}

// AwaitingTerminal returns the id of a live run that the actor may attach a terminal to.
func (s *Service) AwaitingTerminal(ctx context.Context, actor control.Actor, id string) (string, error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return "", err
	}
	if err := actor.RequireOperator(openTerminals); err != nil {
		return "", err
	}
	if wake.TerminalOf(row) == "" || !live(row.Status) {
		return "", fault.New(fault.Conflict, "the run waits for no terminal; start one with `belay issue open %s`", row.IssueIdentifier)
	}
	return row.ID, nil
}

// LoseTerminal stops a run whose person has gone. Its work is committed as unfinished.
func (s *Service) LoseTerminal(ctx context.Context, runID string) error {
	return s.change(ctx, runID, func(ctx context.Context, tx *store.Tx, row db.Run) error {
		if !live(row.Status) {
			return nil
		}
		return wake.CancelRun(ctx, tx, control.System, row, wire.TerminalLost)
	})
}

// closeTerminal sets the issue's status after a run at a terminal, which is never retried or sent back.
func closeTerminal(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue, result wire.Result) error {
	facts, err := factsOf(row)
	if err != nil {
		return err
	}
	waits, err := tx.WaitsForPerson(ctx, on.ID)
	if err == nil && !waits {
		waits, err = waitsForOthers(ctx, tx.Queries, on.ID)
	}
	if err != nil || ptr.Value(on.AssigneeAgentID) != row.AgentID {
		return err
	}
	changed := result.HeadCommit != "" && result.HeadCommit != ptr.Value(facts.BaseCommit) || !result.Mergeable()
	return issue.Move(ctx, tx, systemActorFor(row), on, statusAfterTerminal(on.Status, row.Report, result, changed, waits))
}

// statusAfterTerminal keeps the status of an issue that was only looked at. An issue is done afterwards only if it was
// done or is reported so, and its work has passed the check.
func statusAfterTerminal(was enum.IssueStatus, report string, result wire.Result, changed, waits bool) enum.IssueStatus {
	claimedDone := report == ReportDone && !waits || report == "" && was == enum.IssueDone
	switch {
	case was == enum.IssueCancelled, was == enum.IssueBacklog, report == "" && !changed:
		return was
	case report == ReportBlocked:
		return enum.IssueBlocked
	case claimedDone && result.Ending == wire.Succeeded && result.Mergeable():
		return enum.IssueDone
	}
	return enum.IssueInReview
}
