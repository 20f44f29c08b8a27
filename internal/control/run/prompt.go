package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const (
	// A prompt includes every comment that is new to the agent in full. These constants limit how much older history it includes.
	briefComments     = 20
	briefCommentBytes = 4 << 10
	briefInteractions = 10
	briefReceipts     = 100
	briefReceiptBytes = 300
)

var modeNotes = map[enum.WorkMode]string{
	enum.ModeAsk: "This task is a question. Answer it in your summary. Changes to files are not kept.",
	enum.ModePlanning: "This task asks for a plan. " +
		"Write it with write_document under the key plan, and do not carry it out. Changes to files are not kept.",
}

const consultedNote = "This is not your task to do: a comment below mentions you. Do what that comment asks, such as a review, " +
	"and give your answer as the summary of finish_task. Changes to files are not kept."

var wakeNotes = map[wake.Reason]string{
	wake.Mention:        "A comment below mentions you.",
	wake.Decided:        "A person has decided on what you asked for. If that was an agent, list_agents shows its status.",
	wake.BlockersDone:   "The tasks that blocked this one are closed now.",
	wake.ChildrenClosed: "All of this task's sub-tasks are closed now. Check their results and complete it.",
}

// taskPrompt builds the run's task prompt, and marks the comments in it as seen by the agent.
func taskPrompt(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue, project *wire.Project) (string, error) {
	sections := []string{fmt.Sprintf("# %s: %s", on.Identifier, on.Title)}
	if on.Description != on.Title {
		sections = append(sections, on.Description)
	}
	if row.Role == enum.RoleConsulted {
		sections = append(sections, consultedNote)
	} else {
		sections = append(sections, modeNotes[row.WorkMode], wakeNotes[wake.Reason(row.WakeReason)])
	}
	if project != nil && project.Check != "" && row.WorkMode == enum.ModeStandard {
		sections = append(sections, checkNote(*project)+"\n\n"+stringx.Fence(project.Check))
	}
	earlierRuns, err := predecessors(ctx, tx, row)
	if err != nil {
		return "", err
	}
	comments, err := briefConversation(ctx, tx, row, earlierRuns)
	if err != nil {
		return "", err
	}
	questions, err := briefQuestions(ctx, tx, row)
	if err != nil {
		return "", err
	}
	decided, err := connection.DecidedCalls(ctx, tx.Queries, on.ID, row.AgentID)
	if err != nil {
		return "", err
	}
	if len(decided) > 0 {
		questions = slices.Concat(questions, []string{"## Calls that needed approval"}, decided)
	}
	local, err := localWorkOf(ctx, tx.Queries, on.ID)
	if err != nil {
		return "", err
	}
	earlier, err := briefEarlierRuns(ctx, tx, earlierRuns)
	if local.missingOn(row.RunnerID) {
		earlier = append(earlier, "The last run was on another machine, and the files that it did not push are not here.")
	} else if len(earlier) > 0 {
		earlier = append(earlier, "Your files are as you left them.")
	}
	sections = slices.DeleteFunc(slices.Concat(sections, comments, questions, earlier), func(section string) bool { return section == "" })
	return strings.Join(sections, "\n\n") + "\n", err
}

func checkNote(project wire.Project) string {
	if project.Repository == "" {
		return "The task is done only if this check passes:"
	}
	return "The task is done only if this check passes on a clean checkout of your committed work, which has no ignored files:"
}

// predecessors returns the earlier runs that the given run continues, following PreviousRunID, newest first. It stops at one
// that is outside this run's reach, as happens if the issue has moved or the agent has lost a project in between.
func predecessors(ctx context.Context, tx *store.Tx, row db.Run) (earlierRuns []db.Run, err error) {
	if row.PreviousRunID == nil {
		return nil, nil
	}
	run, err := actorOf(ctx, tx.Queries, row)
	if err != nil {
		return nil, err
	}
	for row.PreviousRunID != nil {
		if reached, err := run.ReachesRun(ctx, tx.Queries, *row.PreviousRunID); !reached || err != nil {
			return earlierRuns, err
		}
		if row, err = tx.GetRun(ctx, *row.PreviousRunID); err != nil {
			return nil, err
		}
		earlierRuns = append(earlierRuns, row)
	}
	return earlierRuns, nil
}

// newComments returns the comments that no run has seen, plus the comments that were shown to earlierRuns. Those count as
// new because the earlier runs did not complete the work.
func newComments(ctx context.Context, tx *store.Tx, issueID string, earlierRuns []db.Run) ([]db.Comment, error) {
	comments, err := tx.ListUndeliveredComments(ctx, issueID)
	for i := 0; i < len(earlierRuns) && err == nil; i++ {
		var more []db.Comment
		more, err = tx.ListDeliveredComments(ctx, &earlierRuns[i].ID)
		comments = append(comments, more...)
	}
	return comments, err
}

// briefConversation returns the prompt sections with the issue's comments, and marks the new ones as seen.
func briefConversation(ctx context.Context, tx *store.Tx, row db.Run, earlierRuns []db.Run) ([]string, error) {
	latest, err := tx.ListLatestComments(ctx, row.IssueID, store.LastID, briefComments)
	if err != nil {
		return nil, err
	}
	var unseen []db.Comment
	if row.Role == enum.RoleAssignee {
		unseen, err = newComments(ctx, tx, row.IssueID, earlierRuns)
	}
	if err != nil || len(latest) == 0 {
		return nil, err
	}
	comments := slices.SortedFunc(slices.Values(slices.Concat(latest, unseen)), func(a, b db.Comment) int { return cmp.Compare(a.ID, b.ID) })
	sections := []string{"## Comments, oldest first"}
	for _, comment := range slices.CompactFunc(comments, func(a, b db.Comment) bool { return a.ID == b.ID }) {
		heading, body := "From Belay:", stringx.Clip(comment.Body, briefCommentBytes)
		switch {
		case slices.ContainsFunc(unseen, func(c db.Comment) bool { return c.ID == comment.ID }):
			heading, body = "From a person (new; act on it):", comment.Body
			if comment.AuthorUserID == nil {
				heading = "From Belay (new):"
			}
		case comment.AuthorUserID != nil:
			heading = "From a person:"
		case comment.AuthorAgentID != nil:
			agent, err := tx.GetAgent(ctx, *comment.AuthorAgentID)
			if ignoreMissing(err) != nil {
				return nil, err
			}
			heading = fmt.Sprintf("From the agent %s:", cmp.Or(agent.Name, "(deleted)"))
		}
		sections = append(sections, heading+"\n"+stringx.Fence(body))
	}
	return sections, issue.MarkSeen(ctx, tx, row.ID, unseen)
}

// briefQuestions returns the prompt sections on the latest questions to people. For an assignee's run, it marks the answers
// as seen.
func briefQuestions(ctx context.Context, tx *store.Tx, row db.Run) ([]string, error) {
	rows, err := tx.ListLatestInteractions(ctx, row.IssueID, briefInteractions)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	sections := []string{"## Questions to people"}
	for _, stored := range slices.Backward(rows) {
		asked, err := issue.ViewInteraction(stored)
		if err != nil {
			return nil, err
		}
		sections = append(sections, "This one is "+string(asked.Status)+":\n"+stringx.Fence(asked.InWords()))
	}
	if row.Role == enum.RoleAssignee {
		err = issue.MarkAnswersSeen(ctx, tx, rows)
	}
	return sections, err
}

// briefEarlierRuns returns the prompt sections that tell a successor why it was started, and which calls the earlier runs
// already made according to their receipts.
func briefEarlierRuns(ctx context.Context, tx *store.Tx, earlierRuns []db.Run) (sections []string, err error) {
	var done []string
	var checkReported bool
	for _, row := range earlierRuns {
		facts, err := factsOf(row)
		if err != nil {
			return nil, err
		}
		if len(sections) == 0 {
			sections = append(sections, "## You have worked on this task before")
			if row.Reason != "" {
				sections = append(sections, "The last run ended early:\n\n"+stringx.Fence(row.Reason))
			}
			if len(facts.Problems) > 0 {
				sections = append(sections, "Your work could not be delivered as you left it. Put this right, and report again:\n\n"+
					stringx.Fence(strings.Join(facts.Problems, "\n\n")))
			}
		}
		if facts.Check != nil && !facts.Check.Passed && !checkReported {
			checkReported = true
			sections = append(sections,
				"You reported done, but the check failed. Mend the cause and report again. Its output:\n\n"+stringx.Fence(facts.Check.Output))
			if len(facts.LeftBehind) > 0 {
				sections = append(sections, "Git ignores these files that you wrote, so neither the commit nor the check had them. "+
					"If one is part of the work, change its source or add it with `git add --force`:\n\n"+
					stringx.Fence(strings.Join(facts.LeftBehind, "\n")))
			}
		}
		lines, err := briefReceiptsOf(ctx, tx, row)
		if err != nil {
			return nil, err
		}
		done = append(lines, done...)
	}
	if len(done) > 0 {
		sections = append(sections, "These calls took effect, or may have where the outcome is unknown. "+
			"Do not repeat them, except for your final report:\n\n"+strings.Join(done, "\n"))
	}
	return sections, nil
}

func briefReceiptsOf(ctx context.Context, tx *store.Tx, row db.Run) ([]string, error) {
	receipts, err := tx.ListRunReceipts(ctx, &row.ID, "", briefReceipts)
	if err != nil || len(receipts) == 0 {
		return nil, err
	}
	// A connection's response rarely repeats the request, so the call's arguments are shown too.
	calls, err := tx.ListRunToolCalls(ctx, row.ID)
	builtIn := strings.Fields(row.ToolNames)
	var lines []string
	for _, receipt := range receipts {
		what := cmp.Or(receipt.Operation, receipt.Name)
		at := slices.IndexFunc(calls, func(c db.ListRunToolCallsRow) bool { return c.CallID == receipt.Key })
		if at >= 0 && !slices.Contains(builtIn, receipt.Name) {
			what += " " + stringx.Clip(stringx.Storable(string(calls[at].Arguments)), briefReceiptBytes)
		}
		lines = append(lines, fmt.Sprintf("- %s: %s", what, stringx.Clip(string(receipt.Response), briefReceiptBytes)))
	}
	if more := row.ReceiptCount - int64(len(receipts)); more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more, listed by GET /api/runs/%s/receipts", more, row.ID))
	}
	return lines, err
}
