package connection

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Approval is a run's request for a person's permission, either to make a tool call or to hire an agent.
type Approval struct {
	ID                 string              `json:"id"`
	CompanyID          string              `json:"companyId"`
	Kind               string              `json:"kind" enum:"hire_agent,tool_call"`
	Status             enum.ApprovalStatus `json:"status" enum:"pending,approved,rejected"`
	Summary            string              `json:"summary"`
	IssueID            *string             `json:"issueId"`
	RunID              string              `json:"runId"`
	RequestedByAgentID string              `json:"requestedByAgentId"`
	HiredAgentID       *string             `json:"hiredAgentId"`
	ToolCall           *ToolCall           `json:"toolCall" doc:"The exact call that it covers, once"`
	Scope              enum.ApprovalScope  `json:"scope" enum:"call,issue,always" doc:"Which later calls of that tool by that agent it covers too"`
	DecidedByUserID    *string             `json:"decidedByUserId"`
	CreatedAt          time.Time           `json:"createdAt"`
	DecidedAt          *time.Time          `json:"decidedAt"`
}

// RequestHire creates, inside the caller's transaction, the approval that an agent hired by a run needs before it can work.
func RequestHire(ctx context.Context, tx *store.Tx, run control.Actor, agentID, summary string) (Approval, error) {
	return save(ctx, tx, run, db.Approval{
		ID: store.NewID(), CompanyID: run.CompanyID, Kind: kindHireAgent, Status: enum.ApprovalPending, Scope: enum.ApproveCall, Summary: summary,
		IssueID: &run.Run.IssueID, RunID: run.Run.ID, RequestedByAgentID: run.AgentID, HiredAgentID: &agentID, CreatedAt: tx.Now,
	}, "requested")
}

// ApprovalScopeQuery says how much an approval covers.
type ApprovalScopeQuery struct {
	Scope enum.ApprovalScope `query:"scope" enum:"call,issue,always" doc:"This call, the default; this tool on this issue; or this tool from now on"`
}

// Approve grants an approval request: it allows the requested tool call, or activates the hired agent.
func (s *Service) Approve(ctx context.Context, actor control.Actor, id string, in ApprovalScopeQuery) (Approval, error) {
	return s.decide(ctx, actor, id, enum.ApprovalApproved, cmp.Or(in.Scope, enum.ApproveCall))
}

// Reject refuses the call, or terminates the hired agent.
func (s *Service) Reject(ctx context.Context, actor control.Actor, id string) (Approval, error) {
	return s.decide(ctx, actor, id, enum.ApprovalRejected, enum.ApproveCall)
}

func (s *Service) decide(
	ctx context.Context, actor control.Actor, id string, status enum.ApprovalStatus, scope enum.ApprovalScope,
) (Approval, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Approval) (Approval, error) {
		call := callOf(row)
		switch {
		case call == nil && !actor.IsOwnerOrOperator():
			return Approval{}, fault.New(fault.Forbidden, "only an owner may decide on a new agent")
		case call != nil && call.AsUser && status == enum.ApprovalApproved && ptr.Value(call.ForUserID) != actor.UserID:
			return Approval{}, fault.New(fault.Forbidden, "the call would use another person's credential, so only they may approve it")
		case row.Status == status && (row.Scope == scope || scope == enum.ApproveCall):
			return view(row), nil
		case row.Status != enum.ApprovalPending && row.Status != status:
			return Approval{}, fault.New(fault.Conflict, "the request was %s already", row.Status)
		}
		if err := checkScope(actor, row, scope); err != nil {
			return Approval{}, err
		}
		row.Scope = scope
		decided, err := storeDecision(ctx, tx, actor, row, status)
		if err != nil || scope == enum.ApproveCall {
			return decided, err
		}
		return decided, approveCovered(ctx, tx, actor, row)
	})
}

// storeDecision records a decision, and wakes the agent that waits for it.
func storeDecision(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Approval, status enum.ApprovalStatus) (Approval, error) {
	wasPending, agentStatus := row.Status == enum.ApprovalPending, enum.AgentActive
	if status == enum.ApprovalRejected {
		agentStatus = enum.AgentTerminated
	}
	row.Status, row.DecidedByUserID, row.DecidedAt = status, &actor.UserID, tx.Now
	if err := tx.SettleHire(ctx, ptr.Value(row.HiredAgentID), agentStatus, tx.Now); err != nil {
		return Approval{}, err
	}
	tx.Notify(store.TopicWakes)
	decided, err := save(ctx, tx, actor, row, string(status))
	if err != nil || row.IssueID == nil || !wasPending {
		return decided, err
	}
	waiting, err := tx.GetIssue(ctx, *row.IssueID)
	if call := callOf(row); call != nil {
		// The resumed run must be on behalf of the same person as before, since the approval covers that person's credential.
		actor.UserID = ptr.Value(call.ForUserID)
	}
	if err == nil {
		err = wake.Assignee(ctx, tx, actor, waiting, wake.Decided)
	}
	if err != nil {
		return Approval{}, err
	}
	return decided, issue.NotifyIfStillInReview(ctx, tx, waiting)
}

func save(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Approval, verb string) (Approval, error) {
	if err := tx.SaveApproval(ctx, db.SaveApprovalParams(row)); err != nil {
		return Approval{}, err
	}
	if err := syncNotice(ctx, tx, row); err != nil {
		return Approval{}, err
	}
	details := struct {
		audit.Named
		Scope enum.ApprovalScope `json:"scope,omitempty"`
	}{Named: audit.Named{Name: row.Summary}}
	if row.Scope != enum.ApproveCall {
		details.Scope = row.Scope
	}
	return view(row), audit.Record(ctx, tx, actor, audit.Subject{CompanyID: row.CompanyID, Type: "approval", ID: row.ID}, verb, details)
}

// syncNotice raises an approval's notice while it is pending, and clears it afterwards.
func syncNotice(ctx context.Context, tx *store.Tx, row db.Approval) error {
	if row.Status != enum.ApprovalPending {
		return notice.Clear(ctx, tx, row.ID, notice.Approval)
	}
	var detail string
	if call := callOf(row); call != nil {
		detail = string(call.Arguments)
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: row.CompanyID, Kind: notice.Approval, SubjectID: row.ID, ApprovalID: row.ID,
		Title: "Approval is asked for: " + row.Summary, Detail: detail, Command: "belay approval approve " + row.ID,
	})
}

// Get returns one approval.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Approval, error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	return view(row), err
}

// List returns a company's approvals with the status, or all of them, oldest first.
func (s *Service) List(
	ctx context.Context, actor control.Actor, companyID string, status enum.ApprovalStatus, p control.PageRequest,
) (control.Page[Approval], error) {
	query := func(ctx context.Context, companyID, after string, limit int64) ([]db.Approval, error) {
		return s.Store.ListApprovals(ctx, db.ListApprovalsParams{
			CompanyID: companyID, After: after, Status: string(status), Reach: string(actor.Reach()), Max: limit,
		})
	}
	return control.List(ctx, s.Store, actor, companyID, p, query, func(row db.Approval) (Approval, string) { return view(row), row.ID })
}

func find(actor control.Actor, id string) control.Finder[db.Approval] {
	return func(ctx context.Context, q *db.Queries) (db.Approval, string, error) {
		row, err := q.GetApproval(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.VisibleInReach(ctx, q, "approval", row, row.CompanyID, err)
	}
}

func view(row db.Approval) Approval {
	return Approval{
		ID: row.ID, CompanyID: row.CompanyID, Kind: row.Kind, Status: row.Status, Summary: row.Summary, IssueID: row.IssueID, RunID: row.RunID,
		RequestedByAgentID: row.RequestedByAgentID, HiredAgentID: row.HiredAgentID, ToolCall: callOf(row), Scope: row.Scope,
		DecidedByUserID: row.DecidedByUserID, CreatedAt: store.Time(row.CreatedAt), DecidedAt: store.OptionalTime(row.DecidedAt),
	}
}
