// Package issue keeps projects, issues and their comments, and wakes agents as they change.
package issue

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Service holds the tracker's rules.
type Service struct {
	Store *store.Store
}

// Issue is a unit of work.
type Issue struct {
	ID                 string           `json:"id"`
	CompanyID          string           `json:"companyId"`
	IssueNumber        int64            `json:"issueNumber"`
	Identifier         string           `json:"identifier" example:"ACME-7"`
	Title              string           `json:"title"`
	Status             enum.IssueStatus `json:"status" enum:"backlog,todo,in_progress,in_review,blocked,done,cancelled"`
	Priority           enum.Priority    `json:"priority"`
	WorkMode           enum.WorkMode    `json:"workMode"`
	ProjectID          *string          `json:"projectId"`
	ParentID           *string          `json:"parentId"`
	AssigneeAgentID    *string          `json:"assigneeAgentId"`
	AssigneeUserID     *string          `json:"assigneeUserId"`
	ResponsibleUserID  *string          `json:"responsibleUserId"`
	BillingCode        *string          `json:"billingCode"`
	Folder             string           `json:"folder" doc:"Where in the repository the agent starts; empty for its top"`
	BaseRef            *string          `json:"baseRef"`
	Branch             *string          `json:"branch" doc:"Set by a run in a repository; null again if that changes nothing"`
	TargetBranch       *string          `json:"targetBranch" doc:"The branch that the work is meant for. The first run sets it if nobody has"`
	HeadCommit         *string          `json:"headCommit" doc:"The branch's tip, as last seen"`
	Check              *string          `json:"check" doc:"The issue's own check; null if the project's applies"`
	Setup              *string          `json:"setup" doc:"The issue's own setup; null if the project's applies"`
	CheckResult        CheckResult      `json:"checkResult"`
	Merged             *Merged          `json:"merged"`
	ChangeSize         *ChangeSize      `json:"changeSize" doc:"Of the branch at headCommit; null if it has none, or has moved since it was measured"`
	BaseCommit         *string          `json:"baseCommit" doc:"Where the branch started"`
	OriginConnectionID *string          `json:"originConnectionId" doc:"The connection whose inbound route made it"`
	TrialOf            string           `json:"trialOf,omitempty" doc:"The id of the issue that this is an attempt at, or of its evaluation. Lists leave such issues out"`
	CreatedByAgentID   *string          `json:"createdByAgentId"`
	CreatedByUserID    *string          `json:"createdByUserId"`
	CreatedAt          time.Time        `json:"createdAt"`
	UpdatedAt          time.Time        `json:"updatedAt"`
	// Cost is that of all the issue's runs.
	spend.Cost
	OnForge

	PlanWaits         bool     `json:"planWaits,omitempty" doc:"It is in planning mode and has a plan, so a comment must give workMode. Left out of lists"`
	Working           *bool    `json:"working,omitempty" doc:"A run is live or about to start. Left out of lists"`
	HeldByBudgetID    *string  `json:"heldByBudgetId,omitempty" doc:"The budget that keeps its next run from starting, if one does. Left out of lists"`
	BlockedByIssueIDs []string `json:"blockedByIssueIds,omitzero" required:"false" doc:"Left out of lists"`
	Description       *string  `json:"description,omitempty" doc:"Left out of lists"`

	Allowance         *budget.Allowance `json:"allowance,omitempty" doc:"That of the task which the issue is or came from. Left out of lists"`
	HeldByAllowanceID *string           `json:"heldByAllowanceId,omitempty" doc:"The allowance that keeps its next run from starting, if one does. Left out of lists"`
}

// Get returns an issue by its id or its identifier.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Issue, error) {
	row, _, err := Find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Issue{}, err
	}
	issue, err := ViewFull(ctx, s.Store.Queries, actor, row)
	if err != nil || *issue.Working || row.AssigneeAgentID == nil || row.Status.Closed() {
		return issue, err
	}
	// Read the row again. A run may have ended between the two reads above, and a client that polls until working is false
	// must see the status that the run left.
	if row, _, err = Find(actor, row.ID)(ctx, s.Store.Queries); err != nil {
		return Issue{}, err
	}
	return ViewFull(ctx, s.Store.Queries, actor, row)
}

// Filter selects issues from a list. An empty field matches every issue.
type Filter struct {
	Query           string             `query:"q" maxLength:"500" doc:"Words that must all be in the identifier, title or description"`
	Status          []enum.IssueStatus `query:"status" enum:"backlog,todo,in_progress,in_review,blocked,done,cancelled" doc:"One or more, separated by commas"`
	Priority        enum.Priority      `query:"priority" enum:"critical,high,medium,low"`
	ProjectID       string             `query:"projectId"`
	ParentID        string             `query:"parentId" doc:"An issue's id or identifier"`
	AssigneeAgentID string             `query:"assigneeAgentId"`
	AssigneeUserID  string             `query:"assigneeUserId"`
}

// List returns a company's issues, newest first.
func (s *Service) List(
	ctx context.Context, actor control.Actor, companyID string, filter Filter, p control.PageRequest,
) (page control.Page[Issue], err error) {
	query, err := s.queryFor(ctx, actor, companyID, filter)
	if err != nil {
		return page, err
	}
	query.Max = p.Fetch()
	if query.Before, err = p.Number(control.Highest); err != nil {
		return page, err
	}
	rows, err := s.Store.ListIssues(ctx, query)
	if err != nil {
		return page, err
	}
	page = control.NewPage(p, rows, func(row db.Issue) (Issue, string) { return ViewSummary(row), control.NumberKey(row.Number) })
	for i := range page.Items {
		if err := page.Items[i].hideLinksOutOfReach(ctx, s.Store.Queries, actor); err != nil {
			return page, err
		}
	}
	return page, nil
}

// Find returns a Finder that looks up an issue for the actor by its UUID or its identifier, such as TASK-1. Surrounding
// spaces and letter case are ignored.
func Find(actor control.Actor, id string) control.Finder[db.Issue] {
	return func(ctx context.Context, q *db.Queries) (db.Issue, string, error) {
		row, err := lookUp(ctx, q, id)
		return row, row.CompanyID, actor.VisibleInReach(ctx, q, "issue", row, row.CompanyID, err)
	}
}

// Referenced looks up an issue of the company, within the actor's reach, by an id that was given in a request. field names the
// request's field in the error.
func Referenced(ctx context.Context, q *db.Queries, actor control.Actor, companyID, field, id string) (db.Issue, error) {
	row, err := lookUp(ctx, q, id)
	return row, control.CheckReference(field, "issue", row.CompanyID == companyID && actor.ReachesIssueIn(row.ID, row.ProjectID), err)
}

func lookUp(ctx context.Context, q *db.Queries, id string) (db.Issue, error) {
	id = strings.TrimSpace(id)
	if parsed, err := uuid.Parse(id); err == nil {
		return q.GetIssue(ctx, parsed.String())
	}
	return q.GetIssueByIdentifier(ctx, strings.ToUpper(id))
}

// Subject names an issue in the activity log.
func Subject(row db.Issue) audit.Subject {
	return audit.Subject{CompanyID: row.CompanyID, Type: "issue", ID: row.ID}
}

// ViewSummary converts a row to an Issue that has only the fields shown in lists.
func ViewSummary(row db.Issue) Issue {
	return Issue{
		ID: row.ID, CompanyID: row.CompanyID, IssueNumber: row.Number, Identifier: row.Identifier, Title: row.Title,
		Status: row.Status, Priority: row.Priority, WorkMode: row.WorkMode, ProjectID: row.ProjectID, ParentID: row.ParentID,
		AssigneeAgentID: row.AssigneeAgentID, AssigneeUserID: row.AssigneeUserID, ResponsibleUserID: row.ResponsibleUserID,
		OriginConnectionID: row.OriginConnectionID, BillingCode: row.BillingCode, TrialOf: row.TrialOf,
		BaseRef: row.BaseRef, Branch: row.Branch, BaseCommit: row.BranchBase,
		TargetBranch: row.TargetBranch, HeadCommit: row.HeadCommit, Check: ptr.NonZero(row.CheckCommand),
		Setup: ptr.NonZero(row.SetupCommand), CheckResult: CheckResultOf(row), Merged: viewMerged(row),
		Folder: row.Folder, ChangeSize: ChangeSizeOf(row), Cost: spend.CostOfIssue(row), OnForge: ForgeOf(row),
		CreatedByAgentID: row.CreatedByAgentID, CreatedByUserID: row.CreatedByUserID,
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}
}

// ViewFull converts a row to an Issue with all the fields that the actor may see, which takes extra queries.
func ViewFull(ctx context.Context, q *db.Queries, actor control.Actor, row db.Issue) (Issue, error) {
	allowance, err := budget.ReadAllowance(ctx, q, row.AllowanceID)
	if err != nil {
		return Issue{}, err
	}
	progress, err := q.GetIssueProgress(ctx, row.ID)
	if err != nil {
		return Issue{}, err
	}
	issue, blockers := ViewSummary(row), strings.Fields(progress.BlockerIds)
	slices.Sort(blockers)
	issue.Description = &row.Description
	issue.Working = &progress.Working
	issue.BlockedByIssueIDs = append([]string{}, blockers...)
	issue.HeldByBudgetID = ptr.NonZero(progress.HeldBy)
	issue.Allowance, issue.HeldByAllowanceID = &allowance, ptr.NonZero(progress.HeldByAllowance)
	if issue.PlanWaits, err = planWaits(ctx, q, row); err != nil {
		return Issue{}, err
	}
	err = issue.hideLinksOutOfReach(ctx, q, actor)
	return issue, err
}
