// Package audit keeps each company's hash-chained activity log. Other packages append to it inside their own transaction.
package audit

import (
	"context"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Entry is one record in a company's activity log.
type Entry struct {
	CompanyID  string            `json:"companyId"`
	Seq        int64             `json:"seq" doc:"Counts from 1 in each company, without gaps"`
	ActorType  control.ActorType `json:"actorType" enum:"user,agent,system"`
	UserID     *string           `json:"userId"`
	AgentID    *string           `json:"agentId"`
	RunID      *string           `json:"runId"`
	Action     string            `json:"action" example:"project.created"`
	EntityType string            `json:"entityType"`
	EntityID   string            `json:"entityId"`
	Details    json.RawMessage   `json:"details"`
	CreatedAt  time.Time         `json:"createdAt"`
	Hash       string            `json:"hash" doc:"Covers this entry and, through the hash before it, all earlier ones"`

	ActorName  string `json:"actorName,omitempty" doc:"The user's or agent's name, also after its deletion. The hash does not cover it"`
	EntityName string `json:"entityName,omitempty" doc:"The same for the entity"`
}

// Subject is the entity that an entry is about.
type Subject struct{ CompanyID, Type, ID string }

// Named is the Details value for an entry that records only the entity's name.
type Named struct {
	Name string `json:"name"`
}

// Changed is the Details value for an update. It lists the changed fields but omits their values, which may be long or private.
type Changed struct {
	Fields []string `json:"fields"`
}

// Moved is the Details value for a change of an issue's status.
type Moved struct {
	From enum.IssueStatus `json:"from"`
	To   enum.IssueStatus `json:"to"`
}

// Record appends an entry whose action is the subject's type and the verb, as in project.created.
func Record(ctx context.Context, tx *store.Tx, actor control.Actor, subject Subject, verb string, details any) error {
	return RecordAction(ctx, tx, actor, subject, subject.Type+"."+verb, details)
}

// RecordAction appends an entry. Its details are a struct, or nil.
func RecordAction(ctx context.Context, tx *store.Tx, actor control.Actor, subject Subject, action string, details any) error {
	if details == nil {
		details = struct{}{}
	}
	return tx.AppendActivity(ctx, db.Activity{
		CompanyID: subject.CompanyID, EntityType: subject.Type, EntityID: subject.ID,
		ActorType: string(actor.Type), UserID: ptr.NonZero(actor.UserID),
		AgentID: ptr.NonZero(actor.AgentID), RunID: ptr.NonZero(actor.RunID()),
		Action: action, Details: jsonx.Encode(details), CreatedAt: tx.Now,
	})
}

// Filter selects log entries. An empty field matches every entry.
type Filter struct {
	Action     string `query:"action"`
	EntityType string `query:"entityType"`
	EntityID   string `query:"entityId"`
	AgentID    string `query:"agentId"`
	UserID     string `query:"userId"`
	RunID      string `query:"runId"`
}

// List returns a company's entries, newest first.
func List(
	ctx context.Context, s *store.Store, actor control.Actor, companyID string, filter Filter, p control.PageRequest,
) (page control.Page[Entry], err error) {
	if err := actor.RequireCompany(ctx, s, companyID); err != nil {
		return page, err
	}
	before, err := p.Number(control.Highest)
	if err != nil {
		return page, err
	}
	rows, err := s.ListActivity(ctx, db.ListActivityParams{
		CompanyID: companyID, Before: before, Max: p.Fetch(), Action: filter.Action, EntityType: filter.EntityType,
		EntityID: control.CleanID(filter.EntityID), AgentID: control.CleanID(filter.AgentID), RunID: control.CleanID(filter.RunID),
		UserID: control.CleanID(filter.UserID), Reach: string(actor.Reach()),
	})
	page = control.NewPage(p, rows, func(row db.Activity) (Entry, string) {
		return Entry{
			CompanyID: row.CompanyID, Seq: row.Seq, ActorType: control.ActorType(row.ActorType), UserID: row.UserID,
			AgentID: row.AgentID, RunID: row.RunID, Action: row.Action, EntityType: row.EntityType, EntityID: row.EntityID,
			Details: json.RawMessage(row.Details), CreatedAt: store.Time(row.CreatedAt), Hash: row.Hash,
		}, control.NumberKey(row.Seq)
	})
	if err != nil {
		return page, err
	}
	return page, addNames(ctx, s.Queries, actor, page.Items)
}

// RecordAPICall appends the entry for a run's use of an API operation.
func RecordAPICall(ctx context.Context, tx *store.Tx, run control.Actor, operationID, callID string, status int) error {
	return RecordAction(ctx, tx, run, Subject{CompanyID: run.CompanyID, Type: "run", ID: run.RunID()}, "runner.api_called", struct {
		OperationID string `json:"operationId"`
		CallID      string `json:"callId"`
		Status      int    `json:"status"`
	}{operationID, callID, status})
}
