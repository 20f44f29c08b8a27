package run

import (
	"context"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// given is what a run started with, beside its context. The issue and the project may change later.
type given struct {
	Task               string   `json:"task"`
	Title              string   `json:"title"`
	Description        string   `json:"description"`
	ProjectID          *string  `json:"projectId,omitempty"`
	OriginConnectionID *string  `json:"originConnectionId,omitempty"`
	Setup              string   `json:"setup,omitempty"`
	Check              string   `json:"check,omitempty"`
	Command            []string `json:"command,omitempty"`
	At                 int64    `json:"at"`
}

func givenTo(ctx context.Context, q *db.Queries, row db.Run) (given, error) {
	stored, err := q.GetRunBrief(ctx, row.ID)
	if store.IsNoRows(err) {
		return given{}, fault.New(fault.Conflict, "the run %s has not started, so it has no task; choose one that ran", row.ID)
	}
	if err != nil {
		return given{}, err
	}
	return jsonx.Decode[given](stored)
}

// giveTask writes the run's prompt and keeps it. A replay's run has had its own since it was queued.
func giveTask(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue, start *wire.Start) (err error) {
	if row.ReplayID != nil {
		again, err := givenTo(ctx, tx.Queries, row)
		if start.Task, start.Issue.AsOf = again.Task, again.At; start.Project != nil {
			start.Project.Setup, start.Project.Check = again.Setup, again.Check
		}
		return err
	}
	if start.Task, err = brief(ctx, tx, row, on, start.Project); err != nil {
		return err
	}
	g := given{
		Task: start.Task, Title: on.Title, Description: on.Description, ProjectID: on.ProjectID,
		OriginConnectionID: on.OriginConnectionID, Command: start.Agent.Command, At: tx.Now,
	}
	if start.Project != nil {
		g.Setup, g.Check = start.Project.Setup, start.Project.Check
	}
	return tx.InsertRunBrief(ctx, row.ID, jsonx.Encode(g))
}

// RepositoryOf is where the project of a run's issue has its repository now. It is empty if the project is gone.
func RepositoryOf(ctx context.Context, q *db.Queries, row db.Run) (string, error) {
	g, err := givenTo(ctx, q, row)
	if err != nil || g.ProjectID == nil {
		return "", retryError(ctx, err)
	}
	project, err := q.GetProjectBrief(ctx, *g.ProjectID)
	return project.Repository, ignoreMissing(err)
}
