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
	// These constants limit how much history a prompt includes.
	briefInteractions = 10
	briefReceipts     = 100
	briefReceiptBytes = 300
)

var modeNotes = map[enum.WorkMode]string{
	enum.ModeAsk: "This task is a question. Answer it in your summary. Changes to files are not kept. " +
		"If a comment asks for changes, make none: report needs_review, and say that the task needs standard mode.",
	enum.ModePlanning: "This task asks for a plan. " +
		"Write it with write_document under the key plan, and do not carry it out. Changes to files are not kept. " +
		"It is carried out once a person accepts it. After you have written it, a request for confirmation asks for just that, " +
		"so put anything else as questions.",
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
func taskPrompt(ctx context.Context, tx *store.Tx, row db.Run, on db.Issue, start *wire.Start, files inputFiles) (string, error) {
	sections := []string{fmt.Sprintf("# %s: %s", on.Identifier, on.Title)}
	if issue.ForgeOf(on).ForgeSource != nil {
		sections[0] = "# " + on.Identifier // the title is someone else's words, which the description quotes
	}
	if on.Description != on.Title {
		sections = append(sections, on.Description)
	}
	sections = append(sections, folderNote(start.Issue.Folder))
	if row.Role == enum.RoleConsulted {
		sections = append(sections, consultedNote)
	} else if !isReview(row) {
		sections = append(sections, modeNotes[row.WorkMode], wakeNotes[wake.Reason(row.WakeReason)])
	}
	if project := start.Project; project != nil && project.Check != "" && row.WorkMode == enum.ModeStandard {
		sections = append(sections, checkNote(*project)+"\n\n"+stringx.Fence(project.Check))
	}
	plan, err := briefPlan(ctx, tx.Queries, row, files.plan)
	if err != nil {
		return "", err
	}
	allEarlier, earlierRuns, err := predecessors(ctx, tx, row)
	if err != nil {
		return "", err
	}
	comments, err := briefConversation(ctx, tx, row, allEarlier)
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
	handover, err := briefTakeover(ctx, tx.Queries, row, allEarlier, earlierRuns)
	if err != nil {
		return "", err
	}
	earlier, err := briefEarlierRuns(ctx, tx, earlierRuns)
	if len(handover) == 0 && len(earlierRuns) > 0 {
		handover = []string{"## You have worked on this task before"}
	}
	if local.missingOn(row.RunnerID) {
		earlier = append(earlier, "The last run was on another machine, and the files that it did not push are not here.")
	} else if len(earlierRuns) > 0 {
		earlier = append(earlier, "Your files are as you left them.")
	}
	sections = slices.Concat(sections, files.brief(), plan, comments, questions, handover, earlier)
	sections = slices.DeleteFunc(sections, func(section string) bool { return section == "" })
	return strings.Join(sections, "\n\n") + "\n", err
}

const repositoryCheckNote = "The task is done only if this check passes on a clean checkout of your committed work, " +
	"which has no ignored files:"

func checkNote(project wire.Project) string {
	if project.Repository == "" {
		return "The task is done only if this check passes:"
	}
	return repositoryCheckNote
}

// folderNote tells the agent where in the repository the task was given.
func folderNote(folder string) string {
	if folder == "" {
		return ""
	}
	return "The task was given in this folder of the repository, so it is about that folder, and its paths start there, " +
		"unless it says otherwise. You may change other folders too. The setup and the check run at the repository's top.\n\n" +
		stringx.Fence(folder)
}

// predecessors returns the earlier runs that the given run continues, following PreviousRunID, newest first. reached is the
// part of them before the first that is outside this run's reach, as happens if the issue has moved, the agent has lost a
// project in between, or a fallback has fewer projects. Only what those did may be shown.
func predecessors(ctx context.Context, tx *store.Tx, row db.Run) (all, reached []db.Run, err error) {
	if row.PreviousRunID == nil {
		return nil, nil, nil
	}
	run, err := actorOf(ctx, tx.Queries, row)
	if err != nil {
		return nil, nil, err
	}
	for inReach := true; row.PreviousRunID != nil; all = append(all, row) {
		if row, err = tx.GetRun(ctx, *row.PreviousRunID); err != nil {
			return nil, nil, err
		}
		if inReach {
			if inReach, err = run.ReachesRun(ctx, tx.Queries, row.ID); err != nil {
				return nil, nil, err
			}
		}
		if inReach {
			reached = append(reached, row)
		}
	}
	return all, reached, nil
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
	for i, row := range earlierRuns {
		facts, err := factsOf(row)
		if err != nil {
			return nil, err
		}
		if i == 0 {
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
