package eval

import (
	"slices"
	"testing"
	"time"
)

func withTrials(tasks, repeat int, at slot, outcomes ...Outcome) *evaluation {
	e := &evaluation{terms: terms{Repeat: repeat}}
	for number := range int64(tasks) {
		e.tasks = append(e.tasks, task{number: number + 1})
	}
	for _, outcome := range outcomes {
		e.trials = append(e.trials, trial{Trial: Trial{Outcome: outcome}, QueuedAt: 1, slot: at})
	}
	return e
}

func TestASlotIsTriedUntilItCountsOrKeepsMeetingFaults(t *testing.T) {
	at := slot{task: 1, round: 1}
	for name, c := range map[string]struct {
		outcomes      []Outcome
		open, givenUp int
	}{
		"untried":             {nil, 8, 0},
		"live":                {[]Outcome{OutcomeFault, OutcomeLive}, 7, 0},
		"failed":              {[]Outcome{OutcomeFailed}, 7, 0},
		"passed at last":      {[]Outcome{OutcomeFault, OutcomeFault, OutcomePassed}, 7, 0},
		"stopped and refused": {[]Outcome{OutcomeStopped, OutcomeRefused, OutcomeStopped, OutcomeRefused, OutcomeFault}, 8, 0},
		"three faults":        {slices.Repeat([]Outcome{OutcomeFault}, maxFaults), 4, 1},
		"always stopped":      {slices.Repeat([]Outcome{OutcomeStopped}, maxTries), 4, 1},
	} {
		e := withTrials(2, 2, at, c.outcomes...)
		if p := e.plan(); len(p.open) != c.open || len(p.givenUp) != c.givenUp || p.failing != nil {
			t.Errorf("%s: %d slots are open and %d tasks given up, with %v failing", name, len(p.open), len(p.givenUp), p.failing)
		}
		if e.StartedAt = 2; len(e.plan().givenUp) > 0 {
			t.Errorf("%s: a new start does not try again", name)
		}
	}
}

func TestOneSidesFaultsInARowPauseAnEvaluationWhileTheOtherPasses(t *testing.T) {
	e := withTrials(10, 1, slot{})
	for number := range int64(maxFaultsInARow) {
		if e.plan().failing != nil {
			t.Fatalf("it fails after %d faults", number)
		}
		e.trials = append(e.trials, trial{Trial: Trial{Outcome: OutcomePassed}, slot: slot{number + 1, 1, false}},
			trial{Trial: Trial{Outcome: OutcomeFault}, slot: slot{number + 1, 1, true}})
	}
	if e.plan().failing == nil {
		t.Error("it goes on")
	}
}

func TestARetryWaitsLongerEachTimeOrUntilTheQuotaResets(t *testing.T) {
	now := time.Unix(1000, 0)
	for want, outcomes := range map[time.Time][]Outcome{
		{}: {OutcomeFault, OutcomeStopped}, now.Add(time.Second): {OutcomeFault}, now.Add(4 * time.Second): {OutcomeFault, OutcomeRefused},
	} {
		e := withTrials(1, 1, slot{}, outcomes...)
		if got := e.retryAt(e.trials, now, time.Second); !got.Equal(want) {
			t.Errorf("after %v: %v, want %v", outcomes, got, want)
		}
	}
	e := withTrials(1, 1, slot{}, OutcomeRefused)
	e.trials[0].ResetAt = now.Add(time.Hour)
	if got := e.retryAt(e.trials, now, time.Second); !got.Equal(now.Add(time.Hour)) {
		t.Errorf("after a refusal with a reset: %v", got)
	}
}
