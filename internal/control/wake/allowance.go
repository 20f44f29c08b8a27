package wake

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// AllowanceOf returns the id of the allowance that pays for the work that the actor causes. It is empty if the actor is not
// working for a task: a person, a routine, or an agent's key while that agent has no running run.
func AllowanceOf(ctx context.Context, tx *store.Tx, actor control.Actor) (string, error) {
	if !actor.IsAgent() || actor.Run != nil {
		return actor.AllowanceID, nil
	}
	// One of the agent's own runs may be using its key, and must not get a new allowance that way.
	return emptyIfMissing(tx.GetRunningAgentAllowanceID(ctx, actor.AgentID))
}

// payerOf returns the id of the allowance that will pay for a wake's run. It follows the cause rather than the issue, so that
// an agent cannot spend another task's allowance by waking someone there.
func payerOf(ctx context.Context, tx *store.Tx, actor control.Actor, issue db.Issue, reason Reason) (string, error) {
	payer, err := AllowanceOf(ctx, tx, actor)
	if payer != "" && actor.Type == control.ActorSystem && (reason == BlockersDone || reason == ChildrenClosed) {
		// A run has closed what the issue was waiting for. The work that goes on is not that run's, but that of the run that waited.
		payer, err = emptyIfMissing(tx.GetLastRunAllowanceID(ctx, issue.ID))
	}
	return cmp.Or(payer, issue.AllowanceID), err
}

func emptyIfMissing(id string, err error) (string, error) {
	if store.IsNoRows(err) {
		return "", nil
	}
	return id, err
}
