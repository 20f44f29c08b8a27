// Package routine manages routines, which are recurring work. A schedule, a signed webhook or a person fires a routine, and
// each firing creates an issue unless the routine's policies say otherwise.
package routine

import (
	"context"
	"log/slog"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// The first three are concurrency policies, which say what a firing does while the routine's last issue is still open. The
// last is a catch-up policy, for scheduled times that passed while no server was running.
const (
	coalesceIfActive = "coalesce_if_active"
	skipIfActive     = "skip_if_active"
	alwaysEnqueue    = "always_enqueue"

	skipMissed = "skip_missed"
)

// Service manages routines and their triggers.
type Service struct {
	Store   *store.Store
	Secrets *secret.Service
	Log     *slog.Logger
	// Clock, if set, replaces time.Now for schedules and webhook timestamps.
	Clock func() time.Time
}

func (s *Service) now() time.Time {
	if s.Clock != nil {
		return s.Clock()
	}
	return time.Now()
}

// Routine is a template for the issues that its firings create.
type Routine struct {
	ID                   string             `json:"id"`
	CompanyID            string             `json:"companyId"`
	Title                string             `json:"title"`
	Status               enum.RoutineStatus `json:"status" enum:"active,paused"`
	Priority             enum.Priority      `json:"priority"`
	AssigneeAgentID      *string            `json:"assigneeAgentId"`
	ProjectID            *string            `json:"projectId"`
	ConcurrencyPolicy    string             `json:"concurrencyPolicy"`
	CatchUpPolicy        string             `json:"catchUpPolicy"`
	LatestRevisionID     string             `json:"latestRevisionId" doc:"Of the description"`
	LatestRevisionNumber int64              `json:"latestRevisionNumber"`
	CreatedByUserID      *string            `json:"createdByUserId"`
	CreatedAt            time.Time          `json:"createdAt"`
	UpdatedAt            time.Time          `json:"updatedAt"`
	Description          *string            `json:"description,omitempty" doc:"Left out of lists"`
	Problem              string             `json:"problem,omitempty" doc:"Why its firings fail, if they do"`
}

// Get returns a routine with its description.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Routine, error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Routine{}, err
	}
	return viewWithDescription(ctx, s.Store.Queries, row)
}

// List returns a company's routines, oldest first.
func (s *Service) List(ctx context.Context, actor control.Actor, companyID string, p control.PageRequest) (control.Page[Routine], error) {
	query := control.InReach(actor, s.Store.ListRoutines)
	page, err := control.List(ctx, s.Store, actor, companyID, p, query, func(row db.ListRoutinesRow) (Routine, string) {
		return viewSummary(row.Routine, row.RevisionID, row.RevisionNumber), row.Routine.ID
	})
	for i := 0; i < len(page.Items) && err == nil; i++ {
		r := &page.Items[i]
		r.Problem, err = problemOf(ctx, s.Store.Queries, r.AssigneeAgentID, r.ProjectID)
	}
	return page, err
}

func find(actor control.Actor, id string) control.Finder[db.Routine] {
	return func(ctx context.Context, q *db.Queries) (db.Routine, string, error) {
		row, err := q.GetRoutine(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.VisibleInReach(ctx, q, "routine", row, row.CompanyID, err)
	}
}

func subject(companyID, routineID string) audit.Subject {
	return audit.Subject{CompanyID: companyID, Type: "routine", ID: routineID}
}

func viewSummary(row db.Routine, revisionID string, revisionNumber int64) Routine {
	return Routine{
		ID: row.ID, CompanyID: row.CompanyID, Title: row.Title, Status: row.Status, Priority: row.Priority,
		AssigneeAgentID: row.AssigneeAgentID, ProjectID: row.ProjectID,
		ConcurrencyPolicy: row.ConcurrencyPolicy, CatchUpPolicy: row.CatchUpPolicy,
		LatestRevisionID: revisionID, LatestRevisionNumber: revisionNumber, CreatedByUserID: row.CreatedByUserID,
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}
}

func viewWithDescription(ctx context.Context, q *db.Queries, row db.Routine) (Routine, error) {
	description, err := q.GetRoutineDocument(ctx, row.ID)
	if err := control.Found("routine", err); err != nil {
		return Routine{}, err
	}
	text, err := document.Text(ctx, q, description)
	if err != nil {
		return Routine{}, err
	}
	shown := viewSummary(row, description.RevisionID, description.RevisionNumber)
	shown.Description = &text
	shown.Problem, err = problemOf(ctx, q, row.AssigneeAgentID, row.ProjectID)
	return shown, err
}
