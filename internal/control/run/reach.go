package run

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// fixReach stores the projects that a new run may see and change: its issue's, and those that the operator has named for its
// agent. A later change of the agent's settings applies only to later runs.
func fixReach(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue) error {
	agent, _, err := org.FindAgent(control.System, row.AgentID)(ctx, tx.Queries)
	if err != nil {
		return err
	}
	for _, projectID := range append([]string{ptr.Value(on.ProjectID)}, agent.Sandbox.Projects...) {
		if err := tx.AddRunProject(ctx, row.ID, projectID, false); err != nil {
			return err
		}
	}
	return nil
}

// actorOf returns the actor of a run that has yet to start, for choosing what its prompt and its workspace may show.
func actorOf(ctx context.Context, q *db.Queries, row db.Run) (control.Actor, error) {
	binding, err := q.GetBinding(ctx, row.ID)
	return (*control.Binding)(&binding).Actor(), err
}
