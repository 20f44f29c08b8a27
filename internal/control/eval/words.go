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

func (s slot) sideInWords() string {
	if s.isCandidate {
		return "with the change"
	}
	return "without the change"
}

func (e *evaluation) caveats() []string {
	var unconfined int
	faults := map[bool]int{}
	for _, t := range e.trials {
		if t.Unconfined && t.counts() {
			unconfined++
		}
		if t.Outcome == OutcomeFault {
			faults[t.slot.isCandidate]++
		}
	}
	caveats := []string{}
	if unconfined > 0 {
		caveats = append(caveats, fmt.Sprintf("Trials that could have read the answer, since their runner confines no files: %d.", unconfined))
	}
	if len(faults) > 0 {
		caveats = append(caveats, fmt.Sprintf("Trials that met a fault, and count for neither side: %d without the change, and %d with it.",
			faults[false], faults[true]))
	}
	return caveats
}
