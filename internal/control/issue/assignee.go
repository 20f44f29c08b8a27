package issue

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
)

// AssignTo returns the fields that assign an issue to actorID, which is an agent's id or name, or a user's id, in the company.
func AssignTo(ctx context.Context, tx *store.Tx, companyID, actorID string) (Scheduling, error) {
	id := control.CleanID(actorID)
	agent, err := tx.GetAgent(ctx, id)
	if store.IsNoRows(err) {
		agent, err = tx.GetAgentByName(ctx, companyID, strings.TrimPrefix(id, "@"))
	}
	if err == nil && agent.CompanyID == companyID {
		_, err := assignableAgent(ctx, tx, companyID, agent.ID)
		return Scheduling{AssigneeAgentID: jsonx.SetTo(agent.ID)}, err
	}
	if err != nil && !store.IsNoRows(err) {
		return Scheduling{}, err
	}
	if id, err = knownUser(ctx, tx, companyID, "assigneeActorId", id); fault.Is(err, fault.NotFound) {
		err = fault.New(fault.NotFound, "assigneeActorId: no such agent or user; see list_agents")
	}
	return Scheduling{AssigneeUserID: jsonx.SetTo(id)}, err
}
