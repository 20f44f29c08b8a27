package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/stringx"
)

// sideNames are those of the baseline and the candidate.
var sideNames = [2]string{"as it is", "changed"}

// printEvaluation prints the report. withHeading is false where the command has printed the heading already.
func (a *app) printEvaluation(e eval.Evaluation, withHeading bool) error {
	if a.json {
		return a.out.json(e)
	}
	if withHeading {
		a.out.styled(bold, "%s  %s", e.Identifier, e.Title)
	}
	if len(e.Tasks) > 0 {
		a.out.line("")
		a.out.table(taskRows(e))
	}
	if len(e.LeftOut) > 0 {
		a.out.line("")
	}
	for _, left := range e.LeftOut {
		a.out.line("Left out: %s, since %s", left.Name, oneLine(left.Reason))
	}
	for _, task := range e.Tasks {
		if task.Problem != "" {
			a.out.line("%s has %d of its %d pairs, since %s", task.Name, task.JudgedPairs, e.Repeat, oneLine(task.Problem))
		}
	}
	a.out.line("")
	if e.Test != nil {
		a.out.table([][]string{
			{"", "PASSED", "COST", "TOKENS", "TIME"}, sideRow(sideNames[0], e.Baseline), sideRow(sideNames[1], e.Candidate),
		})
		a.out.line("\nTasks: %s.", e.Test.InWords())
		if e.Baseline.Passed+e.Candidate.Passed == 0 {
			a.out.styled(yellow, "No trial passed, so the tasks tell the two sides nothing; read why with `belay run logs ISSUE`.")
		}
	}
	for _, caveat := range e.Caveats {
		a.out.styled(yellow, "%s", caveat)
	}
	if e.Verdict == nil {
		a.out.fields("Status", e.StatusInWords(), "Estimate", estimateInWords(e.Estimate))
		return nil
	}
	colours := map[eval.Verdict]style{eval.Better: green, eval.Worse: red, eval.CannotTell: bold}
	a.out.styled(colours[*e.Verdict], "Verdict: %s.", e.Verdict.InWords())
	return nil
}

func estimateInWords(estimate *eval.Estimate) string {
	if estimate == nil {
		return ""
	}
	return estimate.InWords()
}

// taskRows has a row for each task, and one more for each further pair of it that differs.
func taskRows(e eval.Evaluation) [][]string {
	rows := [][]string{{"TASK", "TITLE", "AS IT IS", "CHANGED", "DIFFERENCE"}}
	for _, task := range e.Tasks {
		const maxTitleBytes = 50
		row := []string{
			task.Name, stringx.Clip(task.Title, maxTitleBytes),
			task.PassedInWords(task.BaselinePassed), task.PassedInWords(task.CandidatePassed), "",
		}
		for _, pair := range task.Pairs {
			if pair.Diff == "" {
				continue
			}
			if row[4] != "" {
				rows, row = append(rows, row), make([]string, len(row))
			}
			row[4] = "belay run diff " + pair.Baseline.IssueIdentifier + " " + pair.Candidate.IssueIdentifier
		}
		rows = append(rows, row)
	}
	return rows
}

func sideRow(name string, side eval.EvaluationSide) []string {
	worked := time.Duration(side.Seconds * float64(time.Second)).Round(time.Second / 10)
	return []string{
		name, fmt.Sprintf("%d of %d (%.0f%%)", side.Passed, side.Trials, 100*side.PassRate), cmp.Or(side.InWords(), "-"),
		strconv.FormatInt(side.Tokens, 10), worked.String(),
	}
}
