package run

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

func scopeOf(on db.Issue, agentID string) spend.Scope {
	return spend.Scope{CompanyID: on.CompanyID, AgentID: agentID, ProjectID: ptr.Value(on.ProjectID)}
}

// chargeAdmission counts a newly queued run against its allowance and its budgets.
func chargeAdmission(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue) error {
	facts, err := factsOf(row)
	if err != nil {
		return err
	}
	charge, err := spend.Begin(ctx, tx, row, scopeOf(on, row.AgentID), facts.Model)
	if err != nil {
		return err
	}
	return budget.Charge(ctx, tx, row, charge, false)
}

// chargeUsage charges the usage in a run's new events to its allowance and its budgets. Exhausting one may stop this run and others.
func chargeUsage(ctx context.Context, tx *store.Tx, row db.Run, events []wire.Event, facts *Facts) error {
	var readings []spend.Reading
	var ending bool
	for _, event := range events {
		ending = event.Result != nil
		if event.Usage != nil {
			readings = append(readings, spend.Reading{Model: cmp.Or(event.Name, facts.Model), Metered: event.Metered, Usage: *event.Usage})
		}
	}
	if len(readings) == 0 {
		return nil
	}
	charged, cost, err := spend.Record(ctx, tx, row, readings)
	if err != nil {
		return err
	}
	facts.Cost = cost
	return budget.Charge(ctx, tx, row, charged, ending)
}
