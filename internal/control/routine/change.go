package routine

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/document"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Fields holds the fields that Draft and Patch share.
type Fields struct {
	Description       *string             `json:"description,omitempty" doc:"Markdown, at most 512 KiB; it becomes each issue's description"`
	Status            *enum.RoutineStatus `json:"status,omitempty" enum:"active,paused"`
	Priority          *enum.Priority      `json:"priority,omitempty" enum:"critical,high,medium,low"`
	AssigneeAgentID   jsonx.Clearable     `json:"assigneeAgentId,omitzero" doc:"With none, its issues wait in the backlog"`
	ProjectID         jsonx.Clearable     `json:"projectId,omitzero"`
	ConcurrencyPolicy *string             `json:"concurrencyPolicy,omitempty" enum:"coalesce_if_active,skip_if_active,always_enqueue" doc:"For a firing while the last issue is open; the first by default"`
	CatchUpPolicy     *string             `json:"catchUpPolicy,omitempty" enum:"skip_missed,enqueue_missed_with_cap" doc:"For times that passed with no server running; the first by default"`
}

// Draft is a routine to create.
type Draft struct {
	Title string `json:"title" minLength:"1" maxLength:"500"`
	Fields
}

// Patch is a partial update of a routine. Omitted fields keep their values.
type Patch struct {
	Title *string `json:"title,omitempty" minLength:"1" maxLength:"500"`
	Fields
	BaseRevisionID *string `json:"baseRevisionId,omitempty" maxLength:"100" doc:"If given, it must be the routine's latestRevisionId"`
}

// Create makes a routine. Until it has a trigger, it can only be fired by hand.
func (s *Service) Create(ctx context.Context, actor control.Actor, companyID string, in Draft) (Routine, error) {
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Routine, error) {
		return Add(ctx, tx, actor, companyID, store.NewID(), in)
	})
}

// Defaults returns the values that a new routine gets for omitted fields.
func Defaults() Fields {
	return Fields{
		Description: new(""), Status: new(enum.RoutineActive), Priority: new(enum.PriorityMedium),
		ConcurrencyPolicy: new(coalesceIfActive), CatchUpPolicy: new(skipMissed),
	}
}

// Add is Create inside the caller's transaction.
func Add(ctx context.Context, tx *store.Tx, actor control.Actor, companyID, id string, in Draft) (Routine, error) {
	defaults := Defaults()
	row := db.Routine{
		ID: id, CompanyID: companyID, Status: *defaults.Status, Priority: *defaults.Priority,
		ConcurrencyPolicy: *defaults.ConcurrencyPolicy, CatchUpPolicy: *defaults.CatchUpPolicy,
		CreatedByUserID: ptr.NonZero(actor.UserID), CreatedAt: tx.Now,
	}
	if err := apply(ctx, tx, actor, &row, Patch{Title: &in.Title, Fields: in.Fields}); err != nil {
		return Routine{}, err
	}
	if err := audit.Record(ctx, tx, actor, subject(companyID, row.ID), "created", audit.Named{Name: row.Title}); err != nil {
		return Routine{}, err
	}
	return viewWithDescription(ctx, tx.Queries, row)
}

// Update changes a routine. When a paused routine is resumed, its schedules restart from now and do not catch up.
func (s *Service) Update(ctx context.Context, actor control.Actor, id string, patch Patch) (Routine, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, before db.Routine) (Routine, error) {
		return s.Change(ctx, tx, actor, before, patch)
	})
}

// Change is Update inside the caller's transaction, in which before must have been read.
func (s *Service) Change(ctx context.Context, tx *store.Tx, actor control.Actor, before db.Routine, patch Patch) (Routine, error) {
	row := before
	if err := apply(ctx, tx, actor, &row, patch); err != nil {
		return Routine{}, err
	}
	if row.Status != before.Status {
		if err := s.rescheduleTriggers(ctx, tx, row); err != nil {
			return Routine{}, err
		}
	}
	patch.BaseRevisionID = nil
	if err := audit.RecordUpdate(ctx, tx, actor, subject(row.CompanyID, row.ID), patch); err != nil {
		return Routine{}, err
	}
	changed, err := viewWithDescription(ctx, tx.Queries, row)
	if err != nil || changed.Problem != "" {
		return changed, err
	}
	return changed, notice.Clear(ctx, tx, row.ID, notice.RoutineFailed)
}

// Delete removes a routine with its triggers and firings. The issues that it made stay.
func (s *Service) Delete(ctx context.Context, actor control.Actor, id string) (Routine, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Routine) (Routine, error) {
		description, err := tx.GetRoutineDocument(ctx, row.ID)
		if err == nil {
			err = tx.DeleteRoutine(ctx, row.ID)
		}
		if err == nil {
			err = notice.Clear(ctx, tx, row.ID, notice.RoutineFailed)
		}
		if err != nil {
			return Routine{}, err
		}
		return viewSummary(row, description.RevisionID, description.RevisionNumber),
			audit.Record(ctx, tx, actor, subject(row.CompanyID, row.ID), "deleted", audit.Named{Name: row.Title})
	})
}

// apply checks a patch's values and saves the patched row.
func apply(ctx context.Context, tx *store.Tx, actor control.Actor, row *db.Routine, patch Patch) (err error) {
	ptr.Set(&row.Title, patch.Title)
	ptr.Set(&row.Status, patch.Status)
	ptr.Set(&row.Priority, patch.Priority)
	ptr.Set(&row.ConcurrencyPolicy, patch.ConcurrencyPolicy)
	ptr.Set(&row.CatchUpPolicy, patch.CatchUpPolicy)
	if row.Title, err = control.Name("title", row.Title); err != nil {
		return err
	}
	agentID, projectID := cleanOptionalID(patch.AssigneeAgentID), cleanOptionalID(patch.ProjectID)
	if err := checkReferences(ctx, tx, row.CompanyID, agentID.Value, projectID.Value); err != nil {
		return err
	}
	agentID.Apply(&row.AssigneeAgentID)
	projectID.Apply(&row.ProjectID)
	row.UpdatedAt = tx.Now
	if err := tx.SaveRoutine(ctx, db.SaveRoutineParams(*row)); err != nil {
		return err
	}
	return document.Describe(ctx, tx, actor, *row, patch.Description, patch.BaseRevisionID)
}

func cleanOptionalID(id jsonx.Clearable) jsonx.Clearable {
	id.Value = ptr.NonZero(control.CleanID(ptr.Value(id.Value)))
	return id
}

// checkReferences checks that the agent and the project belong to the company, and that the agent is not terminated. Either
// id may be nil.
func checkReferences(ctx context.Context, tx *store.Tx, companyID string, agentID, projectID *string) error {
	if agentID != nil {
		agent, err := tx.GetAgent(ctx, *agentID)
		if err := control.CheckReference("assigneeAgentId", "agent", agent.CompanyID == companyID, err); err != nil {
			return err
		}
		if agent.Status == enum.AgentTerminated {
			return fault.New(fault.Conflict, "assigneeAgentId: the agent is terminated")
		}
	}
	if projectID == nil {
		return nil
	}
	project, err := tx.GetProjectBrief(ctx, *projectID)
	return control.CheckReference("projectId", "project", project.CompanyID == companyID, err)
}
