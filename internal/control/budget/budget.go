// Package budget limits spend, with the budgets that people set and the allowance that every task has. Each keeps a running
// total, which is updated in the same transaction as the ledger and under the company's lock. So a check reads no history and
// cannot race.
package budget

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Service manages budgets and allowances.
type Service struct {
	Store *store.Store
}

// Budget limits what a company, one agent or one project spends in a period.
type Budget struct {
	ID              string            `json:"id"`
	CompanyID       string            `json:"companyId"`
	Name            string            `json:"name"`
	Scope           string            `json:"scope" enum:"company,agent,project"`
	AgentID         *string           `json:"agentId"`
	ProjectID       *string           `json:"projectId"`
	Period          string            `json:"period" enum:"day,week,month,total"`
	LimitTokens     *int64            `json:"limitTokens"`
	LimitRuns       *int64            `json:"limitRuns"`
	LimitCostMicros *int64            `json:"limitCostMicros"`
	Status          enum.BudgetStatus `json:"status" enum:"ok,warning,exhausted"`
	Spent           spend.Totals      `json:"spent" doc:"In this period"`
	ResetsAt        *time.Time        `json:"resetsAt" doc:"When the period turns; null for a total"`
	CreatedAt       time.Time         `json:"createdAt"`
	UpdatedAt       time.Time         `json:"updatedAt"`
}

// Patch is a partial update of a budget. Omitted fields keep their values.
type Patch struct {
	Name            *string `json:"name,omitempty" minLength:"1" maxLength:"100"`
	Period          *string `json:"period,omitempty" enum:"day,week,month,total" doc:"In UTC; a week starts on Monday. A month by default"`
	LimitTokens     Limit   `json:"limitTokens,omitzero" doc:"Input and output together; null removes a limit"`
	LimitRuns       Limit   `json:"limitRuns,omitzero"`
	LimitCostMicros Limit   `json:"limitCostMicros,omitzero" doc:"Millionths of a US dollar. Unpriced usage does not count towards it"`
}

// Draft is a budget to create. With neither an agent nor a project it is the company's.
type Draft struct {
	Scope     string          `json:"scope,omitempty" enum:"company,agent,project" doc:"Follows from agentId and projectId"`
	AgentID   jsonx.Clearable `json:"agentId,omitzero"`
	ProjectID jsonx.Clearable `json:"projectId,omitzero"`
	Patch
}

// Create makes a budget. It takes effect at once, and counts what has already been spent in the current period.
func (s *Service) Create(ctx context.Context, actor control.Actor, companyID string, in Draft) (Budget, error) {
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Budget, error) {
		return Add(ctx, tx, actor, companyID, in)
	})
}

// DefaultPeriod is the period of a budget that is created without one.
const DefaultPeriod = "month"

// Add is Create inside the caller's transaction.
func Add(ctx context.Context, tx *store.Tx, actor control.Actor, companyID string, in Draft) (Budget, error) {
	t := &tally{Budget: db.Budget{ID: store.NewID(), CompanyID: companyID, Period: DefaultPeriod, Status: enum.BudgetOK, CreatedAt: tx.Now}}
	if err := t.setScope(ctx, tx, in); err != nil {
		return Budget{}, err
	}
	in.Name = cmp.Or(in.Name, new(t.scope()+" "+*cmp.Or(in.Period, &t.Period)))
	if err := audit.Record(ctx, tx, actor, t.subject(), "created", audit.Named{Name: *in.Name}); err != nil {
		return Budget{}, err
	}
	return t.apply(ctx, tx, in.Patch)
}

func (t *tally) setScope(ctx context.Context, tx *store.Tx, in Draft) error {
	if id := in.AgentID.Value; id != nil {
		agent, err := tx.GetAgent(ctx, control.CleanID(*id))
		if err := control.CheckReference("agentId", "agent", agent.CompanyID == t.CompanyID, err); err != nil {
			return err
		}
		t.AgentID = &agent.ID
	}
	if id := in.ProjectID.Value; id != nil {
		project, err := tx.GetProjectBrief(ctx, control.CleanID(*id))
		if err := control.CheckReference("projectId", "project", project.CompanyID == t.CompanyID, err); err != nil {
			return err
		}
		t.ProjectID = &project.ID
	}
	if t.AgentID != nil && t.ProjectID != nil || in.Scope != "" && in.Scope != t.scope() {
		return fault.New(fault.Invalid,
			"a budget has one scope; give agentId for an agent's, projectId for a project's, or neither for the company's")
	}
	return nil
}

// Update changes a budget. It stops the runs that are over the new limit, and releases blocked work if the budget is no
// longer exhausted.
func (s *Service) Update(ctx context.Context, actor control.Actor, id string, patch Patch) (Budget, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, t *tally) (Budget, error) {
		return Change(ctx, tx, actor, t.ID, patch)
	})
}

// Change is Update inside the caller's transaction.
func Change(ctx context.Context, tx *store.Tx, actor control.Actor, id string, patch Patch) (Budget, error) {
	t, _, err := find(actor, id)(ctx, tx.Queries)
	if err != nil {
		return Budget{}, err
	}
	if err := audit.RecordUpdate(ctx, tx, actor, t.subject(), patch); err != nil {
		return Budget{}, err
	}
	return t.apply(ctx, tx, patch)
}

func (t *tally) apply(ctx context.Context, tx *store.Tx, patch Patch) (_ Budget, err error) {
	before := t.Budget
	ptr.Set(&t.Name, patch.Name)
	ptr.Set(&t.Period, patch.Period)
	patch.LimitTokens.apply(&t.LimitTokens)
	patch.LimitRuns.apply(&t.LimitRuns)
	patch.LimitCostMicros.apply(&t.LimitCostMicros)
	if t.Name, err = control.Name("name", t.Name); err != nil {
		return Budget{}, err
	}
	if !t.LimitTokens.Valid && !t.LimitRuns.Valid && !t.LimitCostMicros.Valid {
		return Budget{}, fault.New(fault.Invalid, "a budget needs a limit; give limitTokens, limitRuns or limitCostMicros, or delete it")
	}
	t.UpdatedAt = tx.Now
	if err := t.recount(ctx, tx); err != nil {
		return Budget{}, err
	}
	if err := t.save(ctx, tx); err != nil {
		return Budget{}, err
	}
	switch tightened := t.Period != before.Period || !before.LimitRuns.Valid || t.LimitRuns.Int64 < before.LimitRuns.Int64; {
	case t.overspent():
		err = overspent{budgets: []*tally{t}}.stopRuns(ctx, tx, t.CompanyID, hasReported)
	case t.LimitRuns.Valid && tightened:
		err = t.stopSurplusRuns(ctx, tx)
	}
	return t.view(), err
}

// Delete removes a budget. The work that it was blocking resumes.
func (s *Service) Delete(ctx context.Context, actor control.Actor, id string) (Budget, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, t *tally) (Budget, error) {
		if err := tx.DeleteBudget(ctx, t.ID); err != nil {
			return Budget{}, err
		}
		tx.Notify(store.TopicWakes)
		return t.view(), audit.Record(ctx, tx, actor, t.subject(), "deleted", audit.Named{Name: t.Name})
	})
}

// Get returns one budget.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Budget, error) {
	t, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Budget{}, err
	}
	return t.view(), nil
}

// List returns a company's budgets, oldest first.
func (s *Service) List(ctx context.Context, actor control.Actor, companyID string, p control.PageRequest) (control.Page[Budget], error) {
	query := control.InReach(actor, s.Store.ListBudgets)
	return control.List(ctx, s.Store, actor, companyID, p, control.MapRows(query, tallyOf), func(t *tally) (Budget, string) {
		return t.view(), t.ID
	})
}

func find(actor control.Actor, id string) control.Finder[*tally] {
	return func(ctx context.Context, q *db.Queries) (*tally, string, error) {
		row, err := q.GetBudget(ctx, control.CleanID(id))
		if err := actor.VisibleInReach(ctx, q, "budget", row, row.CompanyID, err); err != nil {
			return nil, "", err
		}
		t, err := tallyOf(row)
		return t, row.CompanyID, err
	}
}

func (t *tally) view() Budget {
	return Budget{
		ID: t.ID, CompanyID: t.CompanyID, Name: t.Name, Scope: t.scope(), AgentID: t.AgentID, ProjectID: t.ProjectID, Period: t.Period,
		LimitTokens: limitValue(t.LimitTokens), LimitRuns: limitValue(t.LimitRuns), LimitCostMicros: limitValue(t.LimitCostMicros),
		Status: t.Status, Spent: t.spent.Totals(), ResetsAt: store.OptionalTime(t.PeriodEnd),
		CreatedAt: store.Time(t.CreatedAt), UpdatedAt: store.Time(t.UpdatedAt),
	}
}
