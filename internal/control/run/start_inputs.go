package run

import (
	"context"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// StartInputs is a snapshot of what a run started with, apart from its context. It is stored because the issue and the
// project may change later.
type StartInputs struct {
	Task               string      `json:"task"`
	Title              string      `json:"title"`
	Description        string      `json:"description"`
	ProjectID          *string     `json:"projectId,omitempty"`
	OriginConnectionID *string     `json:"originConnectionId,omitempty"`
	Setup              string      `json:"setup,omitempty"`
	Check              string      `json:"check,omitempty"`
	Command            []string    `json:"command,omitempty"`
	Folder             string      `json:"folder,omitempty"`
	Files              []inputFile `json:"files,omitempty"`
	NoRepositoryConfig bool        `json:"noRepositoryConfig,omitempty"`
	At                 int64       `json:"at"`
	// Answer is set for a trial of an evaluation.
	Answer *wire.Answer `json:"answer,omitempty"`
}

func startInputsOf(ctx context.Context, q *db.Queries, row db.Run) (StartInputs, error) {
	stored, err := q.GetRunBrief(ctx, row.ID)
	if store.IsNoRows(err) {
		return StartInputs{}, fault.New(fault.Conflict, "the run %s has not started, so it has no task; choose one that ran", row.ID)
	}
	if err != nil {
		return StartInputs{}, err
	}
	return jsonx.Decode[StartInputs](stored)
}

// setTask builds the run's prompt, puts it in start and stores the run's StartInputs. A trial uses the inputs that
// were stored when it was queued.
func setTask(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue, start *wire.Start) (err error) {
	if row.ReplayID != nil {
		inputs, err := startInputsOf(ctx, tx.Queries, row)
		start.Task, start.Issue.AsOf, start.Answer = inputs.Task, inputs.At, inputs.Answer
		start.Inputs, start.Agent.NoRepositoryConfig = describeInputs(inputs.Files), inputs.NoRepositoryConfig
		if start.Project != nil {
			start.Project.Setup, start.Project.Check = inputs.Setup, inputs.Check
		}
		return err
	}
	inputs, err := gatherInputs(ctx, tx, row, on, start)
	if err != nil {
		return err
	}
	return tx.InsertRunBrief(ctx, row.ID, jsonx.Encode(inputs))
}

// gatherInputs puts the prompt and the files of a run on the issue in start, and returns all that the run starts with.
func gatherInputs(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue, start *wire.Start) (StartInputs, error) {
	files, err := inputFilesOf(ctx, tx.Queries, on.ID)
	if err != nil {
		return StartInputs{}, err
	}
	start.Inputs = describeInputs(files.given)
	// A run at a terminal has no prompt, so the comments that are new to the agent stay new.
	if start.Terminal == "" {
		if start.Task, err = taskPrompt(ctx, tx, row, on, start, files); err != nil {
			return StartInputs{}, err
		}
	}
	g := StartInputs{
		Task: start.Task, Title: on.Title, Description: on.Description, ProjectID: on.ProjectID,
		OriginConnectionID: on.OriginConnectionID, Command: start.Agent.Command, At: tx.Now,
		Folder: start.Issue.Folder, Files: files.given, NoRepositoryConfig: start.Agent.NoRepositoryConfig,
	}
	if start.Project != nil {
		g.Setup, g.Check = start.Project.Setup, start.Project.Check
	}
	return g, nil
}

// RepositoryOf returns the current repository of the project that the run started in. It is empty if there is no such project.
func RepositoryOf(ctx context.Context, q *db.Queries, row db.Run) (string, error) {
	g, err := startInputsOf(ctx, q, row)
	if err != nil || g.ProjectID == nil {
		return "", retryError(ctx, err)
	}
	project, err := q.GetProjectBrief(ctx, *g.ProjectID)
	return project.Repository, ignoreMissing(err)
}
