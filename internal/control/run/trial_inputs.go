package run

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// FirstInputs returns what a first run on the issue would start with now, and marks the comments in its prompt as seen.
func FirstInputs(ctx context.Context, tx *store.Tx, on db.Issue) (inputs StartInputs, err error) {
	var start wire.Start
	if start.Issue, start.Project, err = DescribeIssue(ctx, tx.Queries, on); err != nil {
		return inputs, err
	}
	first := db.Run{IssueID: on.ID, Role: enum.RoleAssignee, WorkMode: enum.ModeStandard, Tries: jsonx.Encode(attempts{})}
	return gatherInputs(ctx, tx, first, on, &start)
}

// InputsOfMergedWork returns the run that began an issue's merged work, and what it started with. The run's id is empty if there is none.
func InputsOfMergedWork(ctx context.Context, q *db.Queries, on db.Issue) (first Run, inputs StartInputs, err error) {
	rows, err := q.ListFirstStandardRuns(ctx, on.ID)
	if err != nil {
		return first, inputs, err
	}
	var chosen db.Run
	for _, row := range rows {
		shown, err := View(row)
		if err != nil {
			return first, inputs, err
		}
		// A branch starts again from its target when there is more to do after a merge.
		beganBranch := ptr.Value(shown.BaseCommit) == ptr.Value(on.BranchBase)
		if shown.BaseCommit != nil && (first.ID == "" || beganBranch) {
			if first, chosen = shown, row; beganBranch {
				break
			}
		}
	}
	if first.ID != "" {
		inputs, err = startInputsOf(ctx, q, chosen)
	}
	return first, inputs, err
}

// InputsOfText returns the inputs of a task that is only a text, with its first line as the title.
func InputsOfText(projectID, text string) StartInputs {
	title, _, _ := strings.Cut(text, "\n")
	return StartInputs{Task: "# " + text + "\n", Title: title, Description: text, ProjectID: &projectID}
}

// WithCommands returns the inputs with another setup and check, and a prompt that names that check. The task must be in a repository.
func (in StartInputs) WithCommands(setup, check string) StartInputs {
	if told := repositoryCheckNote + "\n\n" + stringx.Fence(in.Check); in.Check != "" && strings.Contains(in.Task, told) {
		in.Task = strings.Replace(in.Task, told, repositoryCheckNote+"\n\n"+stringx.Fence(check), 1)
	} else {
		in.Task += "\n" + repositoryCheckNote + "\n\n" + stringx.Fence(check) + "\n"
	}
	in.Setup, in.Check = setup, check
	return in
}
