package phone

import (
	"slices"

	"github.com/belay/belay/internal/control/issue"
)

const (
	// maxMisses is how many times in a row an input may be silent or not understood before the call ends.
	maxMisses = 3
	// maxSteps ends a call that never finishes. The longest set of questions takes 40 steps.
	maxSteps = 120

	keyConfirm = "1"
	keyAgain   = "2"
	keySkip    = "0"
)

// progress is the state of a call between two callbacks. Each question is asked, and then its answer is read back.
type progress struct {
	// Confirmed has an answer for each question so far. That of a skipped question is empty.
	Confirmed []issue.Answer `json:"confirmed,omitempty"`
	// Heard is the answer that is being read back.
	Heard  *issue.Answer `json:"heard,omitempty"`
	Misses int           `json:"misses,omitempty"`
	// Farewell is set once the call is over, to its last words.
	Farewell string `json:"farewell,omitempty"`
	// LastReply is the TwiML that the latest callback got.
	LastReply string `json:"lastReply,omitempty"`
}

// input is what a person pressed or said. Both are empty after silence.
type input struct{ keys, speech string }

// next returns the state after an input. Only a key confirms, so neither an answering machine nor a bystander's voice can.
func (p progress) next(questions []issue.Question, in input) progress {
	switch {
	case p.Heard == nil:
		if answer, understood := understand(questions[len(p.Confirmed)], in); understood {
			return progress{Confirmed: p.Confirmed, Heard: &answer}
		}
	case in.keys == keyConfirm:
		return progress{Confirmed: append(slices.Clone(p.Confirmed), *p.Heard)}
	case in.keys == keyAgain:
		return progress{Confirmed: p.Confirmed}
	}
	if p.Misses++; p.Misses >= maxMisses {
		return progress{Farewell: sayGivingUp}
	}
	return p
}
