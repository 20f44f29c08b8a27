package eval

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/enum"
)

// StateInWords says how an attempt's run went, apart from its check.
func (a Attempt) StateInWords() string {
	switch r := a.Run; {
	case a.Picked:
		return "picked"
	case r.Status != enum.RunSucceeded:
		return strings.ReplaceAll(string(r.Status), "_", " ")
	case len(r.Problems) > 0 || r.DeliveryReason != nil:
		return "incomplete"
	case r.Report == nil:
		return "no report"
	default:
		return strings.ReplaceAll(*r.Report, "_", " ")
	}
}

// InWords says how an ended trial went, and names its issue.
func (t Trial) InWords() string {
	words := string(t.Outcome)
	if !t.counts() {
		words = "not counted"
	}
	if words += " (" + t.IssueIdentifier + ")"; t.Reason != "" {
		words += ": " + t.Reason
	}
	return words
}

// PassedInWords says how one side did on the task, given how many of its judged trials passed.
func (t EvaluatedTask) PassedInWords(passed int) string {
	switch {
	case t.JudgedPairs == 0:
		return "-"
	case len(t.Pairs) > 1:
		return fmt.Sprintf("%d of %d", passed, t.JudgedPairs)
	case passed > 0:
		return string(OutcomePassed)
	default:
		return string(OutcomeFailed)
	}
}

// AwaitsConsent reports whether the evaluation has its estimate, and has never been started.
func (e Evaluation) AwaitsConsent() bool { return e.Status == enum.EvaluationReady }

// StatusInWords gives the status with the progress and the reason, where there are any.
func (e Evaluation) StatusInWords() string {
	words := string(e.Status)
	if e.Estimate != nil && !e.AwaitsConsent() {
		words += fmt.Sprintf(", with %d of %d trials judged", e.JudgedTrials, e.Estimate.Runs)
	}
	if e.Reason != "" {
		words += ": " + e.Reason
	}
	return words
}
