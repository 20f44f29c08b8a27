package budget

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Allowance limits what one task spends, with all the work that its agents cause. Its limits are the company's figures, added
// to what had been spent at the last grant.
type Allowance struct {
	ID              string `json:"id"`
	CompanyID       string `json:"companyId"`
	IssueID         string `json:"issueId" doc:"The task that started it, which may have been deleted"`
	IssueIdentifier string `json:"issueIdentifier"`
	AllowanceLimits
	Spent     spend.Totals `json:"spent" doc:"Since the task began"`
	Grants    int64        `json:"grants" doc:"How often a person has granted more"`
	Exhausted bool         `json:"exhausted" doc:"A limit is reached, so no further run starts"`
	HoldsWork bool         `json:"holdsWork" doc:"Some work waits for a grant"`
}

// AllowanceGrant asks for as much again.
type AllowanceGrant struct {
	Number int64 `json:"number,omitempty" minimum:"1" doc:"The allowance's grants plus one, so that a repeated request cannot grant twice"`
}

// InWords describes how much of the allowance is spent, as in "3 of 30 runs, $1.20 of $50.00". It mentions unpriced tokens only
// if there are any.
func (a Allowance) InWords() string {
	describe := func(spent int64, limit *int64, format func(int64) string) string {
		if limit == nil {
			return format(spent)
		}
		return format(spent) + " of " + format(*limit)
	}
	parts := []string{
		describe(a.Spent.Runs, a.LimitRuns, decimal) + " runs", describe(ptr.Value(a.Spent.CostMicros), a.LimitCostMicros, spend.Dollars),
	}
	if a.Spent.UnpricedTokens > 0 {
		parts = append(parts, describe(a.Spent.UnpricedTokens, a.LimitUnpricedTokens, decimal)+" unpriced tokens")
	}
	return strings.Join(parts, ", ")
}

// GrantCommand returns the command that makes the next grant, and does nothing once that grant has been made.
func (a Allowance) GrantCommand() string {
	return fmt.Sprintf("belay allowance grant %s --number %d", a.ID, a.Grants+1)
}

// StartAllowance creates the allowance of a new task, and returns its id.
func StartAllowance(ctx context.Context, tx *store.Tx, task db.Issue) (string, error) {
	row := db.InsertAllowanceParams{ID: store.NewID(), CompanyID: task.CompanyID, IssueID: task.ID, IssueIdentifier: task.Identifier}
	return row.ID, tx.InsertAllowance(ctx, row)
}

// ReadAllowance returns an allowance that the caller is known to have access to.
func ReadAllowance(ctx context.Context, q *db.Queries, id string) (Allowance, error) {
	t, err := loadAllowance(ctx, q, id)
	if err != nil {
		return Allowance{}, err
	}
	return t.view(), nil
}

// GetAllowance returns one allowance.
func (s *Service) GetAllowance(ctx context.Context, actor control.Actor, id string) (Allowance, error) {
	t, _, err := findAllowance(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Allowance{}, err
	}
	return t.view(), nil
}

// Grant lets an exhausted allowance spend the company's figures again, counted from what it has spent by now. So the work goes
// on however far a run has passed a limit, and what was left of the other limits does not pile up.
func (s *Service) Grant(ctx context.Context, actor control.Actor, id string, in *AllowanceGrant) (Allowance, error) {
	return control.Change(ctx, s.Store, actor, findAllowance(actor, id),
		func(ctx context.Context, tx *store.Tx, t *allowanceTally) (Allowance, error) {
			if err := t.checkGrant(ptr.Value(in).Number); err != nil {
				return Allowance{}, err
			}
			t.Grants, t.spentAtGrant = t.Grants+1, t.spent
			if err := t.save(ctx, tx); err != nil {
				return Allowance{}, err
			}
			if err := t.release(ctx, tx); err != nil {
				return Allowance{}, err
			}
			return t.view(), audit.Record(ctx, tx, actor, t.subject(), "granted", audit.Named{Name: t.IssueIdentifier})
		})
}

// AllowAhead lets an allowance spend planned, and then the company's figures, counted from what it has spent by now.
func AllowAhead(ctx context.Context, tx *store.Tx, id string, planned spend.Amount) error {
	t, err := loadAllowance(ctx, tx.Queries, id)
	if err != nil {
		return err
	}
	t.spentAtGrant = t.spent
	t.spentAtGrant.Add(planned)
	return t.save(ctx, tx)
}

// checkGrant refuses a grant that is not needed, or is not the next one. A number of 0 stands for the next one.
func (t *allowanceTally) checkGrant(number int64) error {
	switch {
	case number != 0 && number <= t.Grants:
		return fault.New(fault.Conflict, "grant %d for %s has been made already, so nothing more was granted; see the inbox for what waits now",
			number, t.IssueIdentifier)
	case number > t.Grants+1:
		return fault.New(fault.Conflict, "the next grant for %s is number %d; give that number, or none", t.IssueIdentifier, t.Grants+1)
	case !t.exhausted():
		return fault.New(fault.Conflict, "the allowance of %s is not used up (%s), so nothing was granted; grant more once it is",
			t.IssueIdentifier, t.view().InWords())
	}
	return nil
}

// findAllowance finds an allowance by its id. An agent finds only the one that pays for its run.
func findAllowance(actor control.Actor, id string) control.Finder[*allowanceTally] {
	return func(ctx context.Context, q *db.Queries) (*allowanceTally, string, error) {
		t, err := loadAllowance(ctx, q, control.CleanID(id))
		if err := control.Found("allowance", err); err != nil {
			return nil, "", err
		}
		if !actor.Sees(t.CompanyID) || actor.IsAgent() && actor.AllowanceID != t.ID {
			return nil, "", control.NotFound("allowance")
		}
		return t, t.CompanyID, nil
	}
}
