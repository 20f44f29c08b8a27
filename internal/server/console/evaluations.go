package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

// evaluationsOnAPage is small, since the API tallies the trials of each.
const evaluationsOnAPage = 20

func evaluationListPage(v *visit) screen {
	evaluations, next := paged(v, route.ListEvaluations.At(v.company.ID), evaluationsOnAPage)
	return screen{title: "Evaluations", section: "evaluations", body: evaluationListView(v, evaluations, next)}
}

// evaluationData is a report, with the budget that holds it if one does.
type evaluationData struct {
	eval.Evaluation
	heldBy *budget.Budget
}

func evaluationPage(v *visit) screen {
	e := evaluationData{Evaluation: get(v, route.GetEvaluation.At(v.PathValue("id")))}
	if e.CompanyID != v.company.ID {
		v.fail(control.NotFound("evaluation"))
	}
	if e.HeldByBudgetID != "" {
		if held, err := try(v, route.GetBudget.At(e.HeldByBudgetID)); err == nil {
			e.heldBy = &held
		} else if !fault.Is(err, fault.NotFound) {
			v.fail(err)
		}
	}
	return screen{title: e.Identifier + " " + evaluationTitle(e.Evaluation), section: "evaluations", body: evaluationView(v, e)}
}

func evaluationTitle(e eval.Evaluation) string {
	return visible(e.Title)
}

func (e evaluationData) stoppable() bool {
	return e.Status == enum.EvaluationPreparing || e.Status == enum.EvaluationRunning || e.Status == enum.EvaluationHeld
}

func (e evaluationData) stopQuestion() string {
	if e.Status == enum.EvaluationPreparing {
		return "Stop this evaluation? Its tasks are not known yet, so it cannot be resumed."
	}
	return "Stop this evaluation? Its live trials are cancelled, and it can be resumed."
}

// progress is the meter of the trials that have been judged.
func (e evaluationData) progress() []meter {
	if e.Estimate == nil || e.Estimate.Runs == 0 {
		return nil
	}
	return []meter{{
		label: fmt.Sprintf("%d of %s judged", e.JudgedTrials, plural(e.Estimate.Runs, "trial")), tone: "busy",
		used: 100 * float64(e.JudgedTrials) / float64(e.Estimate.Runs),
	}}
}

func (e evaluationData) tasksInWords() string {
	source := either(e.FromGit, "the repository's commits", "merged issues")
	if e.Estimate == nil {
		return "Tasks from " + source
	}
	text := plural(len(e.Tasks), "task") + " from " + source
	if e.Repeat > 1 {
		text += fmt.Sprintf(", each run %d times a side", e.Repeat)
	}
	return text
}

// sideRows returns the rows of the table that compares the sides: a measure's name and both values.
func (e evaluationData) sideRows() (rows [][3]string) {
	add := func(name string, of func(eval.EvaluationSide) string) {
		rows = append(rows, [3]string{name, cmp.Or(of(e.Baseline), "–"), cmp.Or(of(e.Candidate), "–")})
	}
	add("Agent", func(s eval.EvaluationSide) string { return s.AgentName })
	if e.Baseline.Model+e.Candidate.Model != "" {
		add("Model", func(s eval.EvaluationSide) string { return visible(s.Model) })
	}
	if e.Baseline.Trials > 0 {
		add("Pass rate", func(s eval.EvaluationSide) string {
			return fmt.Sprintf("%s (%d of %d)", passRate(s), s.Passed, s.Trials)
		})
		add("Cost", func(s eval.EvaluationSide) string { return capital(s.InWords()) })
		add("Tokens", func(s eval.EvaluationSide) string { return either(s.Tokens > 0, count(s.Tokens), "") })
		add("Working time", func(s eval.EvaluationSide) string { return duration(time.Duration(s.Seconds * float64(time.Second))) })
	}
	return rows
}

func passRate(s eval.EvaluationSide) string {
	return fmt.Sprintf("%d%%", int(math.Round(100*s.PassRate)))
}

func verdictTone(verdict eval.Verdict) string {
	return map[eval.Verdict]string{eval.Better: "good", eval.Worse: "bad"}[verdict]
}

func verdictMeaning(verdict eval.Verdict) string {
	switch verdict {
	case eval.Better:
		return "With the change, too many tasks improved for chance to explain it."
	case eval.Worse:
		return "With the change, too many tasks got worse for chance to explain it."
	case eval.CannotTell:
	}
	return fmt.Sprintf("Chance could explain the split. A verdict takes at least %d tasks that differ, all in one direction.",
		eval.FewestDecisiveTasks)
}

// outcomeLabel names how a trial went, and gives the tone of its badge.
func outcomeLabel(t eval.Trial) (label, tone string) {
	switch t.Outcome {
	case eval.OutcomePassed, eval.OutcomeFailed:
		return words(t.Outcome), tones[string(t.Outcome)]
	case eval.OutcomeLive:
		return "Running", "busy"
	case eval.OutcomeStopped, eval.OutcomeRefused, eval.OutcomeFault:
	}
	return "Not counted", ""
}

func hasTrials(t eval.EvaluatedTask) bool {
	return slices.ContainsFunc(t.Pairs, func(p eval.TrialPair) bool { return p.Baseline != nil || p.Candidate != nil })
}
