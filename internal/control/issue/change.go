package issue

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Scheduling holds the fields that decide who works on an issue and when. An agent may set them on an issue that it creates,
// but may not change them with a patch.
type Scheduling struct {
	Status            *enum.IssueStatus `json:"status,omitempty" enum:"backlog,todo,in_progress,in_review,blocked,done,cancelled" doc:"A new issue is todo if it has an assignee, else backlog"`
	WorkMode          *enum.WorkMode    `json:"workMode,omitempty" enum:"standard,ask,planning"`
	ParentID          jsonx.Clearable   `json:"parentId,omitzero" doc:"The id or identifier of the issue that this one is part of"`
	AssigneeAgentID   jsonx.Clearable   `json:"assigneeAgentId,omitzero"`
	AssigneeUserID    jsonx.Clearable   `json:"assigneeUserId,omitzero"`
	ResponsibleUserID jsonx.Clearable   `json:"responsibleUserId,omitzero" doc:"The person that the work is for; by default whoever asked for it"`
	BlockedByIssueIDs *[]string         `json:"blockedByIssueIds,omitempty" maxItems:"100" doc:"Ids or identifiers of the issues that must close first"`
}

// Fields holds the fields that Draft and Patch share.
type Fields struct {
	Description  *string         `json:"description,omitempty" doc:"Markdown"`
	Priority     *enum.Priority  `json:"priority,omitempty" enum:"critical,high,medium,low"`
	ProjectID    jsonx.Clearable `json:"projectId,omitzero" doc:"By default a new sub-issue has its parent's, and an issue that a run creates has that run's"`
	Folder       *string         `json:"folder,omitempty" maxLength:"1024" doc:"Where in the repository the agent starts, as in pkg/api. By default a new sub-issue has its parent's"`
	BillingCode  jsonx.Clearable `json:"billingCode,omitzero"`
	BaseRef      jsonx.Clearable `json:"baseRef,omitzero" doc:"The branch, tag or commit that work starts from; by default the project's base"`
	TargetBranch jsonx.Clearable `json:"targetBranch,omitzero" doc:"The branch to merge into; by default baseRef if that is a branch, else the project's base"`
	Commands
	Scheduling
	ClaimedAuthor
}

// Commands holds an issue's own check and setup commands. They run on a host, so only the operator may set them. If a
// command is empty, the project's command applies.
type Commands struct {
	Check *string `json:"check,omitempty" maxLength:"8192" doc:"A shell command that must pass, in place of the project's"`
	Setup *string `json:"setup,omitempty" maxLength:"8192" doc:"A shell command that prepares a checkout, in place of the project's"`
}

// permit checks the restricted fields: agents may not set the target branch, and only the operator may set the commands.
func (f Fields) permit(actor control.Actor) error {
	if f.TargetBranch.Given && actor.IsAgent() {
		return fault.New(fault.AdminRestricted, "agents cannot set targetBranch; ask a person with report_progress")
	}
	if given := audit.SetFieldNames(f.Commands); len(given) > 0 {
		return actor.RequireOperator("set " + strings.Join(given, ", "))
	}
	return nil
}

// Draft is an issue to create.
type Draft struct {
	Title           string `json:"title" minLength:"1" maxLength:"500"`
	OpenPullRequest *bool  `json:"openPullRequest,omitempty" doc:"Send its work as a pull request; by default as its project says"`
	Fields
}

// Patch changes only the fields that are set.
type Patch struct {
	Title *string `json:"title,omitempty" minLength:"1" maxLength:"500"`
	Fields
	Steering
}

// Create makes an issue with the company's next number, and wakes its assignee.
func (s *Service) Create(ctx context.Context, actor control.Actor, companyID string, in Draft) (Issue, error) {
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Issue, error) {
		return Insert(ctx, tx, actor, companyID, in)
	})
}

// Insert is Create inside the caller's transaction.
func Insert(ctx context.Context, tx *store.Tx, actor control.Actor, companyID string, in Draft) (Issue, error) {
	if actor.IsAgent() && in.ResponsibleUserID.Given {
		return Issue{}, lifecycleRestricted([]string{"responsibleUserId"})
	}
	if actor.IsAgent() && in.OpenPullRequest != nil {
		return Issue{}, fault.New(fault.AdminRestricted, "agents cannot set openPullRequest; ask a person with report_progress")
	}
	if err := in.permit(actor); err != nil {
		return Issue{}, err
	}
	next, err := tx.NextIssueNumber(ctx, companyID)
	if err != nil {
		return Issue{}, err
	}
	row := db.Issue{
		ID: store.NewID(), CompanyID: companyID, Number: next.IssueCount, Identifier: fmt.Sprintf("%s-%d", next.IssuePrefix, next.IssueCount),
		Status: enum.IssueBacklog, Priority: enum.PriorityMedium, WorkMode: enum.ModeStandard, ResponsibleUserID: actor.Responsible(),
		CreatedByAgentID: ptr.NonZero(actor.AgentID), CreatedByUserID: ptr.NonZero(actor.UserID), CreatedAt: tx.Now,
	}
	if in.AssigneeAgentID.Value != nil || in.AssigneeUserID.Value != nil {
		row.Status = enum.IssueTodo
	}
	if actor.Run != nil {
		row.ProjectID = actor.Run.ProjectID
	}
	if in.ParentID.Value != nil {
		parent, err := Referenced(ctx, tx.Queries, actor, companyID, "parentId", *in.ParentID.Value)
		if err != nil {
			return Issue{}, err
		}
		if actor.IsAgent() && !Owns(actor, parent) {
			// An open sub-issue blocks its parent.
			return Issue{}, fault.New(fault.LifecycleRestricted,
				"parentId: agents can split only their own task; use create_task, or leave parentId out")
		}
		row.ProjectID, row.Folder = parent.ProjectID, parent.Folder
		if !in.ProjectID.Given {
			row.BaseRef, row.SetupCommand = parent.BaseRef, parent.SetupCommand
			if !in.BaseRef.Given {
				row.TargetBranch = parent.TargetBranch
			}
		}
	}
	if row.AllowanceID, err = allowanceForNew(ctx, tx, actor, row, in); err != nil {
		return Issue{}, err
	}
	if err := apply(ctx, tx, actor, &row, Patch{Title: &in.Title, Fields: in.Fields}); err != nil {
		return Issue{}, err
	}
	if actor.Run != nil && row.AssigneeAgentID != nil {
		if err := checkStaysBudgeted(ctx, tx, actor, actor.Run.ProjectID, row); err != nil {
			return Issue{}, err
		}
	}
	if err := audit.Record(ctx, tx, actor, Subject(row), "created", audit.Named{Name: row.Identifier}); err != nil {
		return Issue{}, err
	}
	wanted, err := wantsPullRequest(ctx, tx, row, in.OpenPullRequest)
	if wanted {
		err = WantPullRequest(ctx, tx, &row)
	}
	if err != nil {
		return Issue{}, err
	}
	if err := wake.Assignee(ctx, tx, actor, row, wake.Assigned); err != nil {
		return Issue{}, err
	}
	if err := notifyOfNew(ctx, tx, actor, row); err != nil {
		return Issue{}, err
	}
	return ViewFull(ctx, tx.Queries, actor, row)
}

// Update changes an issue, and starts or stops runs to match.
func (s *Service) Update(ctx context.Context, actor control.Actor, id string, patch Patch) (Issue, error) {
	return control.Change(ctx, s.Store, actor, Find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Issue) (Issue, error) {
		if given := append(audit.SetFieldNames(patch.Scheduling), audit.SetFieldNames(patch.Steering)...); actor.IsAgent() && len(given) > 0 {
			return Issue{}, lifecycleRestricted(given)
		}
		if err := patch.permit(actor); err != nil {
			return Issue{}, err
		}
		row, err := ApplyPatch(ctx, tx, actor, row, patch)
		if err != nil {
			return Issue{}, err
		}
		return ViewFull(ctx, tx.Queries, actor, row)
	})
}

// ApplyPatch applies a patch that the caller has authorized, inside the caller's transaction.
func ApplyPatch(ctx context.Context, tx *store.Tx, actor control.Actor, before db.Issue, patch Patch) (db.Issue, error) {
	row := before
	if err := patch.steer(ctx, tx, actor, &row); err != nil {
		return row, err
	}
	if before.Status == enum.IssueBacklog && before.AssigneeAgentID == nil && patch.AssigneeAgentID.Value != nil {
		row.Status = enum.IssueTodo
	}
	if err := apply(ctx, tx, actor, &row, patch); err != nil {
		return row, err
	}
	if ptr.Value(row.ProjectID) != ptr.Value(before.ProjectID) || ptr.Value(row.BaseRef) != ptr.Value(before.BaseRef) {
		if before.Branch != nil || before.BranchBase != nil {
			return row, fault.New(fault.Conflict, "work has begun on %s, so projectId and baseRef are fixed; create a new issue",
				cmp.Or(ptr.Value(before.Branch), before.Identifier))
		}
	}
	if ptr.Value(row.ProjectID) != ptr.Value(before.ProjectID) {
		if err := changeProject(ctx, tx, actor, before, row); err != nil {
			return row, err
		}
	}
	if row.CheckCommand != before.CheckCommand || row.SetupCommand != before.SetupCommand {
		row.CheckResult = ""
		if err := SaveDelivery(ctx, tx, row); err != nil {
			return row, err
		}
	}
	patch.ClaimedAuthor = ClaimedAuthor{}
	if err := audit.RecordUpdate(ctx, tx, actor, Subject(row), patch); err != nil {
		return row, err
	}
	if err := TellForge(ctx, tx, row); err != nil {
		return row, err
	}
	return row, reschedule(ctx, tx, actor, before, row, patch)
}

func lifecycleRestricted(fields []string) error {
	return fault.New(fault.LifecycleRestricted, "agents cannot set %s this way; use finish_task or block_task for the status, "+
		"reassign_task for the assignee and set_dependencies for blockers", strings.Join(fields, ", "))
}

// apply checks a patch's values and saves the patched row.
func apply(ctx context.Context, tx *store.Tx, actor control.Actor, row *db.Issue, patch Patch) (err error) {
	ptr.Set(&row.Title, patch.Title)
	ptr.Set(&row.Description, patch.Description)
	ptr.Set(&row.Priority, patch.Priority)
	ptr.Set(&row.Status, patch.Status)
	ptr.Set(&row.WorkMode, patch.WorkMode)
	patch.BillingCode.Apply(&row.BillingCode)
	patch.BaseRef.Apply(&row.BaseRef)
	patch.TargetBranch.Apply(&row.TargetBranch)
	ptr.Set(&row.CheckCommand, patch.Check)
	ptr.Set(&row.SetupCommand, patch.Setup)
	if err := checkRef("targetBranch", ptr.Value(row.TargetBranch)); err != nil {
		return err
	}
	if row.Title, err = control.Name("title", row.Title); err != nil {
		return err
	}
	if err := checkRef("baseRef", ptr.Value(row.BaseRef)); err != nil {
		return err
	}
	project, responsible := ptr.Value(row.ProjectID), ptr.Value(row.ResponsibleUserID)
	if err := applyReferences(ctx, tx, actor, row, patch.Fields); err != nil {
		return err
	}
	if now := ptr.Value(row.ResponsibleUserID); now != responsible {
		if err := checkMayActAs(ctx, tx, actor, now); err != nil {
			return err
		}
	}
	if ptr.Value(row.ProjectID) != project {
		row.Folder = "" // it was a folder of the other project's repository
	}
	ptr.Set(&row.Folder, patch.Folder)
	if err := CheckFolder(row.Folder); err != nil {
		return err
	}
	row.UpdatedAt = tx.Now
	if err := tx.SaveIssue(ctx, db.SaveIssueParams(*row)); err != nil {
		return err
	}
	if patch.Title != nil || patch.Description != nil {
		if err := tx.IndexIssue(ctx, *row); err != nil {
			return err
		}
	}
	return applyRelations(ctx, tx, actor, *row, patch.Scheduling)
}
