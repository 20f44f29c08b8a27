package console

import (
	"slices"

	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

// trialOrigin is what an issue or a run is a trial of. It is the zero value for ordinary work.
type trialOrigin struct {
	// evaluation is the identifier of the evaluation, if it is one.
	evaluation string
	// set and attempt are set for an attempt.
	set     *attemptSet
	attempt eval.Attempt
}

func isEvaluation(on issue.Issue) bool { return on.ID != "" && on.TrialOf == on.ID }

// originOf reads the evaluation or the attempts that have the id trialOf, and that the issue trialIssueID belongs to.
func (v *visit) originOf(trialOf, trialIssueID string) trialOrigin {
	if trialOf == "" || v.err != nil {
		return trialOrigin{}
	}
	on, err := try(v, route.GetIssue.At(trialOf))
	if err != nil {
		if !fault.Is(err, fault.NotFound) {
			v.fail(err)
		}
		return trialOrigin{}
	}
	if isEvaluation(on) {
		return trialOrigin{evaluation: on.Identifier}
	}
	if set := v.attemptsAt(on); set != nil {
		if at := slices.IndexFunc(set.ranked(), func(a eval.Attempt) bool { return a.Run.IssueID == trialIssueID }); at >= 0 {
			return trialOrigin{set: set, attempt: set.ranked()[at]}
		}
	}
	return trialOrigin{}
}

// endedByPick reports whether the trial's own issue is an attempt whose branch a pick has taken over or discarded.
func (o trialOrigin) endedByPick(own issue.Issue) bool {
	return o.set != nil && o.set.Status == enum.AttemptsPicked && own.Status == enum.IssueCancelled
}
