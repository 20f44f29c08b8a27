package notice

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Inbox is the service that lists and dismisses notices.
type Inbox struct {
	Store *store.Store
}

// Filter selects notices from the inbox. An empty field matches every notice.
type Filter struct {
	Kind    Kind   `query:"kind"`
	IssueID string `query:"issueId" doc:"An issue's id"`
	Work    string `query:"work" enum:"only,except" doc:"Only the notices about finished work that is not merged, or all except those"`
}

// The values of Filter.Work.
const (
	OnlyWork   = "only"
	ExceptWork = "except"
)

// List returns the notices in a company's inbox, oldest first.
func (s *Inbox) List(
	ctx context.Context, actor control.Actor, companyID string, filter Filter, p control.PageRequest,
) (control.Page[Notice], error) {
	query := func(ctx context.Context, companyID, after string, limit int64) ([]db.Notice, error) {
		return s.Store.ListNotices(ctx, db.ListNoticesParams{
			CompanyID: companyID, After: after, Kind: string(filter.Kind), IssueID: control.CleanID(filter.IssueID), Max: limit,
			Work: filter.Work, Reach: string(actor.Reach()),
		})
	}
	return control.List(ctx, s.Store, actor, companyID, p, query, func(row db.Notice) (Notice, string) { return View(row), row.ID })
}

// Get returns one notice.
func (s *Inbox) Get(ctx context.Context, actor control.Actor, id string) (Notice, error) {
	row, _, err := Find(actor, id)(ctx, s.Store.Queries)
	return View(row), err
}

// Dismiss takes a notice out of the inbox, for everyone, and changes nothing else.
func (s *Inbox) Dismiss(ctx context.Context, actor control.Actor, id string) (Notice, error) {
	return control.Change(ctx, s.Store, actor, Find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Notice) (Notice, error) {
		switch {
		case Kind(row.Kind) == Ready:
			return Notice{}, fault.New(fault.Conflict,
				"finished work stays until it is merged or discarded; cancel its issue, or run: %s", row.Command)
		case !Kind(row.Kind).dismissible():
			return Notice{}, fault.New(fault.Conflict,
				"an agent waits for a decision on this, so it cannot be dismissed; decline it, or run: %s", row.Command)
		case row.Dismissed:
			return View(row), nil
		}
		if err := tx.DismissNotice(ctx, row.ID); err != nil {
			return Notice{}, err
		}
		row.Dismissed = true
		subject := audit.Subject{CompanyID: row.CompanyID, Type: "notice", ID: row.ID}
		return View(row), audit.Record(ctx, tx, actor, subject, "dismissed", audit.Named{Name: row.Title})
	})
}

// Find looks up a notice that the actor may see.
func Find(actor control.Actor, id string) control.Finder[db.Notice] {
	return func(ctx context.Context, q *db.Queries) (db.Notice, string, error) {
		row, err := q.GetNotice(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.VisibleInReach(ctx, q, "notice", row, row.CompanyID, err)
	}
}
