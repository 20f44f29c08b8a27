package run

import (
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/wire"
)

func TestWhoGoesOnAfterARefusalAndWhen(t *testing.T) {
	small := org.Fallback{Model: "small"}
	type step struct {
		cause   wire.Refusal
		resetIn time.Duration
		next    org.Fallback
		wait    time.Duration
	}
	overload := func(wait time.Duration) step { return step{cause: wire.Overloaded, wait: wait} }
	short := []step{overload(15 * time.Second), overload(30 * time.Second), overload(time.Minute)}
	for name, c := range map[string]struct {
		fallbacks []org.Fallback
		steps     []step
	}{
		"an empty list just waits":   {nil, append(slices.Clone(short), overload(2*time.Minute), overload(4*time.Minute))},
		"a long overload hands over": {[]org.Fallback{small}, append(slices.Clone(short), step{cause: wire.Overloaded, next: small})},
		"the one that is free soonest is waited for": {[]org.Fallback{small}, []step{
			{resetIn: 5 * time.Hour, next: small}, {resetIn: time.Hour, next: small, wait: time.Hour}, {resetIn: 9 * time.Hour, wait: 4 * time.Hour},
		}},
		"one without credit is not tried again": {[]org.Fallback{small}, []step{
			{cause: wire.NoCredit, next: small}, {next: small, wait: 2 * time.Minute},
		}},
		"resets that are always near slow down": {nil, []step{
			{resetIn: time.Millisecond, wait: time.Second}, {resetIn: time.Millisecond, wait: 2 * time.Second},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			e := outcomeInput{now: noon, fallbacks: c.fallbacks}
			for i, s := range c.steps {
				e.Quota = &wire.Quota{Cause: s.cause, ResetAt: e.now.Add(s.resetIn)}
				next := decide(e).successor
				if next == nil {
					t.Fatalf("refusal %d has no successor", i)
				}
				wait := max(next.notBefore.Sub(e.now), 0)
				if next.attempts.Takeover.By != s.next || wait != s.wait {
					t.Fatalf("after refusal %d, %+v goes on in %s; want %+v in %s", i, next.attempts.Takeover.By, wait, s.next, s.wait)
				}
				e.now, e.attempts = e.now.Add(wait), next.attempts
			}
		})
	}
}

func TestAnOverloadThatTheProgramHasRetriedForMinutesIsLong(t *testing.T) {
	e := outcomeInput{now: noon, fallbacks: []org.Fallback{{Model: "small"}}}
	e.Quota = &wire.Quota{Cause: wire.Overloaded}
	e.attempts, e.now = decide(e).successor.attempts, noon.Add(3*time.Minute)
	if next := decide(e).successor; next.attempts.Takeover.By.Model != "small" {
		t.Errorf("after the second refusal: %+v", next)
	}
}
