package eval

import (
	"slices"
	"time"
)

const (
	// maxLive is how many of an evaluation's trials are queued or running at once, which leaves runners room for other work.
	maxLive = 4
	// A slot is given up after maxFaults faults, or maxTries trials of any kind. Both count from the evaluation's last start.
	maxFaults = 3
	maxTries  = 10
	// An evaluation pauses once one side's trials have failed to count so often in a row, before the other spends on every task.
	maxFaultsInARow = 3 * maxFaults
)

// plan is what an evaluation's trials so far leave to do.
type plan struct {
	// open are the slots that need a trial and have no live one, in the order in which they get it.
	open []slot
	live int
	// givenUp has, by its task's number, the last trial of a slot that gets no more.
	givenUp map[int64]trial
	// failing is the last trial of a side that keeps meeting faults.
	failing *trial
	bySlot  map[slot][]trial
}

func (e *evaluation) plan() plan {
	p := plan{givenUp: map[int64]trial{}, bySlot: map[slot][]trial{}}
	inARow := map[bool]int{}
	for _, t := range e.trials {
		p.bySlot[t.slot] = append(p.bySlot[t.slot], t)
		switch side := t.slot.isCandidate; {
		case t.Outcome == OutcomeLive:
			p.live++
		case t.counts() || t.QueuedAt < e.StartedAt:
			inARow[side] = 0
		case t.Outcome != OutcomeStopped:
			if inARow[side]++; inARow[side] >= maxFaultsInARow {
				p.failing = &t
			}
		}
	}
	for _, at := range e.slots() {
		tried := p.bySlot[at]
		switch tries, faults := e.triesOf(tried); {
		case slices.ContainsFunc(tried, func(t trial) bool { return t.counts() || t.Outcome == OutcomeLive }):
		case faults >= maxFaults || tries >= maxTries:
			p.givenUp[at.task] = tried[len(tried)-1]
		default:
			p.open = append(p.open, at)
		}
	}
	p.open = slices.DeleteFunc(p.open, func(at slot) bool { _, over := p.givenUp[at.task]; return over })
	return p
}

// slots lists every slot, a round at a time, so that an evaluation that is stopped early has covered its tasks evenly. The two
// sides take turns at going first, so that neither always finds the caches warm.
func (e *evaluation) slots() (all []slot) {
	tasks := e.counted()
	for round := range int64(e.terms.Repeat) {
		for i, t := range tasks {
			first := (int64(i)+round)%2 == 1
			all = append(all, slot{t.number, round + 1, first}, slot{t.number, round + 1, !first})
		}
	}
	return all
}

// triesOf counts the trials since the evaluation's last start, and the faults among them.
func (e *evaluation) triesOf(tried []trial) (tries, faults int) {
	for _, t := range tried {
		if t.QueuedAt < e.StartedAt {
			continue
		}
		if tries++; t.Outcome == OutcomeFault {
			faults++
		}
	}
	return tries, faults
}

// retryAt returns when a slot's next trial may start, or the zero time if it need not wait.
func (e *evaluation) retryAt(tried []trial, now time.Time, wait time.Duration) time.Time {
	tries, _ := e.triesOf(tried)
	if tries == 0 {
		return time.Time{}
	}
	switch last := tried[len(tried)-1]; {
	case last.Outcome == OutcomeStopped:
		return time.Time{}
	case last.ResetAt.After(now):
		return last.ResetAt
	}
	return now.Add(wait * time.Duration(tries*tries))
}
