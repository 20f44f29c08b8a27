package run

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// Arm is an agent as some trials get it: with a fixed model and a pinned context.
type Arm struct {
	AgentID   string           `json:"agentId"`
	Provider  enum.Provider    `json:"provider"`
	Model     string           `json:"model,omitempty"`
	Effort    enum.Effort      `json:"effort,omitempty"`
	ToolNames string           `json:"toolNames"`
	Context   manifest.Context `json:"context"`
}

// ArmOf pins an agent as it is now, for contained trials that the given person is responsible for.
func (s *Service) ArmOf(ctx context.Context, agent org.Agent, responsibleUserID *string) (Arm, error) {
	switch {
	case agent.Status != enum.AgentActive:
		return Arm{}, fault.New(fault.Conflict, "the agent %s is %s; resume it, or choose another", agent.Name, agent.Status)
	case agent.HomeMode == enum.HomePreconfigured:
		return Arm{}, fault.New(fault.Conflict,
			"the agent %s uses the host's own home, whose tools Belay cannot hold back; choose an agent with an isolated home", agent.Name)
	}
	built, err := s.Pin.Build(ctx, agent, enum.RoleAssignee,
		connection.RunScope{AgentID: agent.ID, Mode: enum.ModeStandard, ResponsibleUserID: responsibleUserID})
	return Arm{
		AgentID: agent.ID, Provider: agent.Provider, Model: agent.Model, Effort: agent.Effort,
		ToolNames: strings.Join(built.BuiltIn, " "), Context: built.Context,
	}, err
}

// Trial is one run of a fixed task by an arm, on an issue of its own. Replays, attempts and evaluations are made of trials.
type Trial struct {
	Kind enum.TrialKind
	// GroupID is the id of its replay, of the issue that it attempts, or of its evaluation.
	GroupID string
	Arm
	Inputs                StartInputs
	Title                 string
	BaseRef, TargetBranch string
	Role                  enum.RunRole
	WorkMode              enum.WorkMode
	ResponsibleUserID     *string
	// Control marks the trials that others are compared with. Live lifts the containment.
	Control, Live bool
	NotBefore     int64
}

// maxTitleBytes is the length to which a trial's title is truncated, to stay within the limit for an issue's title.
const maxTitleBytes = 490

// Queue makes the trial's issue and queues its run. The actor's allowance pays for it, or else a new one.
func (t Trial) Queue(ctx context.Context, tx *store.Tx, actor control.Actor, companyID string) (db.Run, error) {
	on, err := t.insertIssue(ctx, tx, actor, companyID)
	if err != nil {
		return db.Run{}, err
	}
	if room, err := budget.HasRoom(ctx, tx, on.AllowanceID, scopeOf(on, t.AgentID)); err != nil {
		return db.Run{}, err
	} else if !room {
		return db.Run{}, fault.New(fault.LimitReached,
			"a budget or the allowance has no room for all of the runs, so none was started; raise it, or ask for fewer")
	}
	row, err := insert(ctx, tx, on, db.InsertRunParams{
		CompanyID: companyID, IssueID: on.ID, IssueIdentifier: on.Identifier, AgentID: t.AgentID, Role: t.Role, WorkMode: t.WorkMode,
		WakeReason: string(t.Kind), ResponsibleUserID: t.ResponsibleUserID, Chain: 1, Tries: jsonx.Encode(attempts{}),
		ContextDigest: t.Context.AggregateDigest, ToolNames: t.ToolNames, NotBefore: t.NotBefore,
		Facts:    jsonx.Encode(Facts{Provider: t.Provider, Model: t.Model, Effort: t.Effort}),
		ReplayID: &t.GroupID, ReplayControl: t.Control, Contained: !t.Live, AllowanceID: on.AllowanceID,
	})
	if err != nil {
		return row, err
	}
	if err := tx.InsertRunContext(ctx, row.ID, jsonx.Encode(t.Context)); err != nil {
		return row, err
	}
	return row, tx.InsertRunBrief(ctx, row.ID, jsonx.Encode(t.Inputs))
}

func (t Trial) insertIssue(ctx context.Context, tx *store.Tx, actor control.Actor, companyID string) (on db.Issue, err error) {
	made, err := issue.Insert(ctx, tx, actor, companyID, issue.Draft{
		Title: stringx.Clip(t.Title, maxTitleBytes), OpenPullRequest: new(false),
		Fields: issue.Fields{
			Description: &t.Inputs.Description, ProjectID: jsonx.SetTo(ptr.Value(t.Inputs.ProjectID)),
			BaseRef: jsonx.SetTo(t.BaseRef), TargetBranch: jsonx.SetTo(t.TargetBranch), Folder: &t.Inputs.Folder,
			Scheduling: issue.Scheduling{Status: new(enum.IssueInProgress), WorkMode: &t.WorkMode, AssigneeAgentID: jsonx.SetTo(t.AgentID)},
		},
	})
	if err != nil {
		return on, err
	}
	if err := tx.DeleteWake(ctx, made.ID, t.AgentID); err != nil {
		return on, err
	}
	if err := tx.SetIssueOrigin(ctx, made.ID, t.Inputs.OriginConnectionID); err != nil {
		return on, err
	}
	if on, err = tx.GetIssue(ctx, made.ID); err != nil || t.Kind == enum.TrialReplay {
		return on, err
	}
	on.TrialOf, on.ResponsibleUserID, on.SetupCommand, on.CheckCommand = t.GroupID, t.ResponsibleUserID, t.Inputs.Setup, t.Inputs.Check
	if err := tx.SaveIssue(ctx, db.SaveIssueParams(on)); err != nil {
		return on, err
	}
	return on, tx.SetIssueTrialOf(ctx, on.ID, on.TrialOf)
}

// groupOf returns the id of what the run is a trial of, or nil if it is no trial of that kind.
func groupOf(row db.Run, kind enum.TrialKind) *string {
	if row.WakeReason != string(kind) {
		return nil
	}
	return row.ReplayID
}

// closeTrial closes a trial's issue when its only run ends. A trial is never retried, since a retry would not start from the
// same state.
func closeTrial(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue, result wire.Result) error {
	status := enum.IssueCancelled
	if result.Ending == wire.Succeeded && row.Report == ReportDone && result.Mergeable() {
		status = enum.IssueDone
	}
	if parked(on.Status) || ptr.Value(on.AssigneeAgentID) != row.AgentID {
		return nil // a person has closed the issue, moved it to the backlog or reassigned it
	}
	return issue.Move(ctx, tx, systemActorFor(row), on, status)
}
