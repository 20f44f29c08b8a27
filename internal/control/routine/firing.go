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

// wakeDelivery is why an agent is woken for a webhook's request that joined its open issue.
const wakeDelivery wake.Reason = "webhook"

// Firing is one occasion on which a routine was due, and what came of it.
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

// cause is why a routine fires.
type cause struct {
	source, triggerID string
	// at is a schedule's time.
	at time.Time
	// delivery identifies a webhook's request, and note is its body as Markdown.
	delivery, note string
	// skip, if set, is why the firing is only recorded.
	skip string
}

// Run fires a routine by hand, also while it is paused.
func (s *Service) Run(ctx context.Context, actor control.Actor, id string) (Firing, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, of db.Routine) (Firing, error) {
		return fire(ctx, tx, actor, &of, cause{source: Manual})
	})
}

// ListFirings returns a routine's firings, newest first.
func (s *Service) ListFirings(
	ctx context.Context, actor control.Actor, id string, p control.PageRequest,
) (page control.Page[Firing], err error) {
	of, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return page, err
	}
	before, err := p.ID(store.LastID)
	if err != nil {
		return page, err
	}
	rows, err := s.Store.ListRoutineFirings(ctx, of.ID, before, p.Fetch())
	return control.NewPage(p, rows, func(row db.RoutineFiring) (Firing, string) { return viewFiring(row), row.ID }), err
}

// fire does what the routine's policies say and records it, inside the caller's write.
func fire(ctx context.Context, tx *store.Tx, actor control.Actor, of *db.Routine, c cause) (Firing, error) {
	row := db.RoutineFiring{
		ID: store.NewID(), RoutineID: of.ID, TriggerID: ptr.NonZero(c.triggerID), Source: c.source, Delivery: ptr.NonZero(c.delivery),
		Outcome: Skipped, Reason: c.skip, CreatedAt: tx.Now,
	}
	if !c.at.IsZero() {
		row.ScheduledFor = c.at.UnixMilli()
	}
	if c.skip == "" {
		if err := act(ctx, tx, actor, of, c.note, &row); err != nil {
			return Firing{}, err
		}
	}
	if err := tx.InsertRoutineFiring(ctx, db.InsertRoutineFiringParams(row)); err != nil {
		return Firing{}, err
	}
	return viewFiring(row), audit.Record(ctx, tx, actor, subject(of.CompanyID, of.ID), "fired", struct {
		FiringID string  `json:"firingId"`
		Source   string  `json:"source"`
		Outcome  string  `json:"outcome"`
		IssueID  *string `json:"issueId"`
	}{row.ID, row.Source, row.Outcome, row.IssueID})
}

// act fills in a firing's outcome.
func act(ctx context.Context, tx *store.Tx, actor control.Actor, of *db.Routine, note string, row *db.RoutineFiring) error {
	// Checked first, since an insert that is refused halfway could not be kept with the record of it.
	if err := checkReferences(ctx, tx, of.CompanyID, of.AssigneeAgentID, of.ProjectID); fault.Is(err, fault.Internal) {
		return err
	} else if err != nil {
		row.Outcome, row.Reason = Failed, err.Error()+"; give the routine another"
		return nil
	}
	last, err := tx.GetIssue(ctx, ptr.Value(of.LastIssueID))
	switch {
	case err != nil && !store.IsNoRows(err):
		return err
	case err != nil || last.Status.Closed() || of.ConcurrencyPolicy == alwaysEnqueue:
		made, err := makeIssue(ctx, tx, actor, of, note)
		row.Outcome, row.IssueID, row.IssueIdentifier = IssueCreated, &made.ID, &made.Identifier
		return err
	case of.ConcurrencyPolicy == skipIfActive:
		row.Outcome, row.Reason = Skipped, last.Identifier+" is still open"
		return nil
	}
	row.Outcome, row.Reason, row.IssueID, row.IssueIdentifier = Coalesced, last.Identifier+" is still open", &last.ID, &last.Identifier
	if note == "" {
		// Otherwise one failed run would silence the routine until a person noticed.
		if waits, err := tx.HasOpenChildren(ctx, &last.ID); last.Status != enum.IssueBlocked || waits || err != nil {
			return err
		}
		return wake.Assignee(ctx, tx, actor, last, wake.Reopened)
	}
	if _, err := issue.PostUnread(ctx, tx, last, note); err != nil {
		return err
	}
	return wake.Assignee(ctx, tx, actor, last, wakeDelivery)
}

func makeIssue(ctx context.Context, tx *store.Tx, actor control.Actor, of *db.Routine, note string) (made issue.Issue, err error) {
	pattern, err := whole(ctx, tx.Queries, *of)
	if err != nil {
		return made, err
	}
	draft := issue.Draft{Title: of.Title}
	draft.Description, draft.Priority = pattern.Description, &of.Priority
	draft.ProjectID, draft.AssigneeAgentID = jsonx.SetTo(ptr.Value(of.ProjectID)), jsonx.SetTo(ptr.Value(of.AssigneeAgentID))
	if note != "" {
		draft.Description = new(strings.TrimPrefix(*pattern.Description+"\n\n"+note, "\n\n"))
	}
	if actor.Type == control.ActorSystem {
		if draft.ResponsibleUserID, err = creator(ctx, tx, *of); err != nil {
			return made, err
		}
	}
	if made, err = issue.Insert(ctx, tx, actor, of.CompanyID, draft); err != nil {
		return made, err
	}
	of.LastIssueID = &made.ID
	return made, tx.SetRoutineLastIssue(ctx, of.ID, of.LastIssueID)
}

// creator is the person that unattended firings work for, unless they have left.
func creator(ctx context.Context, tx *store.Tx, of db.Routine) (jsonx.Clearable, error) {
	id := ptr.Value(of.CreatedByUserID)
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
