package routine

import (
	"context"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// A firing's outcomes.
const (
	IssueCreated = "issue_created"
	Coalesced    = "coalesced"
	Skipped      = "skipped"
	Failed       = "failed"
)

// wakeDelivery is the wake reason used when a webhook request is added as a comment to the routine's open issue.
const wakeDelivery wake.Reason = "webhook"

// Firing records one time that a routine was triggered, and the outcome.
type Firing struct {
	ID              string     `json:"id"`
	RoutineID       string     `json:"routineId"`
	TriggerID       *string    `json:"triggerId"`
	Source          string     `json:"source" enum:"cron,webhook,manual"`
	Outcome         string     `json:"outcome" enum:"issue_created,coalesced,skipped,failed"`
	Reason          string     `json:"reason" doc:"Why it made no issue"`
	IssueID         *string    `json:"issueId" doc:"The issue that it made or joined"`
	IssueIdentifier *string    `json:"issueIdentifier"`
	ScheduledFor    *time.Time `json:"scheduledFor"`
	CreatedAt       time.Time  `json:"createdAt"`
}

// firingCause describes what has triggered a routine.
type firingCause struct {
	source, triggerID string
	// at is the scheduled time, for a cron trigger.
	at time.Time
	// delivery identifies a webhook's request, and note is its body as Markdown.
	delivery, note string
	// skip, if set, is the reason to record the firing as skipped, without creating or joining an issue.
	skip string
}

// Run fires a routine manually. It works even if the routine is paused.
func (s *Service) Run(ctx context.Context, actor control.Actor, id string) (Firing, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, routine db.Routine) (Firing, error) {
		return fire(ctx, tx, actor, &routine, firingCause{source: Manual})
	})
}

// ListFirings returns a routine's firings, newest first.
func (s *Service) ListFirings(
	ctx context.Context, actor control.Actor, id string, p control.PageRequest,
) (page control.Page[Firing], err error) {
	routine, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return page, err
	}
	before, err := p.ID(store.LastID)
	if err != nil {
		return page, err
	}
	rows, err := s.Store.ListRoutineFirings(ctx, db.ListRoutineFiringsParams{
		RoutineID: routine.ID, Before: before, Reach: string(actor.Reach()), Max: p.Fetch(),
	})
	return control.NewPage(p, rows, func(row db.RoutineFiring) (Firing, string) { return viewFiring(row), row.ID }), err
}

// fire fires a routine and records the firing, inside the caller's transaction.
func fire(ctx context.Context, tx *store.Tx, actor control.Actor, routine *db.Routine, c firingCause) (Firing, error) {
	row := db.RoutineFiring{
		ID: store.NewID(), RoutineID: routine.ID, TriggerID: ptr.NonZero(c.triggerID), Source: c.source, Delivery: ptr.NonZero(c.delivery),
		Outcome: Skipped, Reason: c.skip, CreatedAt: tx.Now,
	}
	if !c.at.IsZero() {
		row.ScheduledFor = c.at.UnixMilli()
	}
	if c.skip == "" {
		if err := createOrJoinIssue(ctx, tx, actor, routine, c.note, &row); err != nil {
			return Firing{}, err
		}
	}
	if err := tx.InsertRoutineFiring(ctx, db.InsertRoutineFiringParams(row)); err != nil {
		return Firing{}, err
	}
	return viewFiring(row), audit.Record(ctx, tx, actor, subject(routine.CompanyID, routine.ID), "fired", struct {
		FiringID string  `json:"firingId"`
		Source   string  `json:"source"`
		Outcome  string  `json:"outcome"`
		IssueID  *string `json:"issueId"`
	}{row.ID, row.Source, row.Outcome, row.IssueID})
}

// createOrJoinIssue applies the routine's concurrency policy: it creates an issue, joins the last one if that is still open,
// or skips. It stores the outcome in row.
func createOrJoinIssue(
	ctx context.Context, tx *store.Tx, actor control.Actor, routine *db.Routine, note string, row *db.RoutineFiring,
) error {
	// Check the references before inserting the issue. If the insert failed halfway, the transaction would have to be rolled
	// back, and the record of the failed firing would be lost with it.
	if err := checkReferences(ctx, tx, routine.CompanyID, routine.AssigneeAgentID, routine.ProjectID); fault.Is(err, fault.Internal) {
		return err
	} else if err != nil {
		row.Outcome, row.Reason = Failed, err.Error()+"; give the routine another"
		return notifyOfFailure(ctx, tx, *routine)
	}
	last, err := tx.GetIssue(ctx, ptr.Value(routine.LastIssueID))
	switch {
	case err != nil && !store.IsNoRows(err):
		return err
	case err != nil || last.Status.Closed() || routine.ConcurrencyPolicy == alwaysEnqueue:
		made, err := makeIssue(ctx, tx, actor, routine, note)
		row.Outcome, row.IssueID, row.IssueIdentifier = IssueCreated, &made.ID, &made.Identifier
		return err
	case routine.ConcurrencyPolicy == skipIfActive:
		row.Outcome, row.Reason = Skipped, last.Identifier+" is still open"
		return nil
	}
	row.Outcome, row.Reason = Coalesced, last.Identifier+" is still open"
	row.IssueID, row.IssueIdentifier = &last.ID, &last.Identifier
	if note == "" {
		// Wake the assignee if the issue is blocked, unless it waits for its sub-issues. Otherwise, after one failed run,
		// every firing would join the blocked issue and nothing would run until a person noticed.
		if waits, err := tx.HasOpenChildren(ctx, &last.ID); last.Status != enum.IssueBlocked || waits || err != nil {
			return err
		}
		return wakeJoined(ctx, tx, actor, last, wake.Reopened)
	}
	if _, err := issue.PostUnread(ctx, tx, last, note); err != nil {
		return err
	}
	return wakeJoined(ctx, tx, actor, last, wakeDelivery)
}

// wakeJoined wakes the assignee of an open issue that a firing has joined. Like any other firing, it starts its own allowance.
func wakeJoined(ctx context.Context, tx *store.Tx, actor control.Actor, joined db.Issue, reason wake.Reason) error {
	joined, err := issue.RestartAllowance(ctx, tx, joined)
	if err != nil {
		return err
	}
	return wake.Assignee(ctx, tx, actor, joined, reason)
}

func makeIssue(ctx context.Context, tx *store.Tx, actor control.Actor, routine *db.Routine, note string) (made issue.Issue, err error) {
	template, err := viewWithDescription(ctx, tx.Queries, *routine)
	if err != nil {
		return made, err
	}
	draft := issue.Draft{Title: routine.Title}
	draft.Description, draft.Priority = template.Description, &routine.Priority
	draft.ProjectID, draft.AssigneeAgentID = jsonx.SetTo(ptr.Value(routine.ProjectID)), jsonx.SetTo(ptr.Value(routine.AssigneeAgentID))
	if note != "" {
		draft.Description = new(strings.TrimPrefix(*template.Description+"\n\n"+note, "\n\n"))
	}
	if actor.Type == control.ActorSystem {
		if draft.ResponsibleUserID, err = creator(ctx, tx, *routine); err != nil {
			return made, err
		}
	}
	if made, err = issue.Insert(ctx, tx, actor, routine.CompanyID, draft); err != nil {
		return made, err
	}
	routine.LastIssueID = &made.ID
	return made, tx.SetRoutineLastIssue(ctx, routine.ID, routine.LastIssueID)
}

// creator returns the id of the user who created the routine, or no id if that user has been deleted. That user is
// responsible for the issues that schedules and webhooks create.
func creator(ctx context.Context, tx *store.Tx, routine db.Routine) (jsonx.Clearable, error) {
	id := ptr.Value(routine.CreatedByUserID)
	if id == control.OperatorUserID || id == control.LocalUserID {
		return jsonx.SetTo(id), nil
	}
	_, err := tx.GetUser(ctx, id)
	if store.IsNoRows(err) {
		return jsonx.Clearable{}, nil
	}
	return jsonx.SetTo(id), err
}

func viewFiring(row db.RoutineFiring) Firing {
	return Firing{
		ID: row.ID, RoutineID: row.RoutineID, TriggerID: row.TriggerID, Source: row.Source, Outcome: row.Outcome, Reason: row.Reason,
		IssueID: row.IssueID, IssueIdentifier: row.IssueIdentifier,
		ScheduledFor: store.OptionalTime(row.ScheduledFor), CreatedAt: store.Time(row.CreatedAt),
	}
}
