package routine

import (
	"context"

	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// problemOf returns why a routine cannot make an issue, or "" if it can.
func problemOf(ctx context.Context, q *db.Queries, agentID, projectID *string) (string, error) {
	if agentID != nil {
		switch agent, err := q.GetAgent(ctx, *agentID); {
		case store.IsNoRows(err):
			return "its agent was deleted", nil
		case err != nil:
			return "", err
		case agent.Status == enum.AgentTerminated:
			return "its agent is terminated", nil
		}
	}
	if projectID == nil {
		return "", nil
	}
	_, err := q.GetProjectBrief(ctx, *projectID)
	if store.IsNoRows(err) {
		return "its project was deleted", nil
	}
	return "", err
}

func notifyOfFailure(ctx context.Context, tx *store.Tx, routine db.Routine) error {
	problem, err := problemOf(ctx, tx.Queries, routine.AssigneeAgentID, routine.ProjectID)
	if err != nil {
		return err
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: routine.CompanyID, Kind: notice.RoutineFailed, SubjectID: routine.ID, Command: "belay routine show " + routine.ID,
		Title: "A routine could not fire: " + routine.Title, Detail: "It made no issue, because " + problem + ". Give the routine another.",
	})
}
