package run

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// The wake reasons for the successor of a run that a vendor refused, besides wakeQuota.
const (
	WakeOverloaded = "overloaded"
	WakeFallback   = "fallback"
)

const (
	maxRefusalWait = 24 * time.Hour
	// An overload is long, so that a fallback takes over, from this many refusals in a row, or once it has lasted this long
	// or the vendor asks for such a wait. A program may retry for minutes before it reports one refusal.
	longOverloadRefusals = 4
	longOverloadWait     = 2 * time.Minute
	// never is when a choice that is out of credit is tried again without a person.
	never = math.MaxInt64
)

// backOff is a wait that doubles with each refusal.
type backOff struct{ first, longest time.Duration }

func (b backOff) after(earlierRefusals int) time.Duration {
	return min(b.first<<min(earlierRefusals, 12), b.longest)
}

var (
	quotaBackOff    = backOff{time.Minute, time.Hour}
	overloadBackOff = backOff{15 * time.Second, 10 * time.Minute}
	// leastBackOff applies when the vendor names a time. Refused runs use up no allowance, so nothing else would slow them.
	leastBackOff = backOff{time.Second, 15 * time.Minute}
)

// takeover says which fallback has the work, and why the first choice was refused.
type takeover struct {
	By    org.Fallback `json:"by"`
	Cause wire.Refusal `json:"cause,omitempty"`
}

// refusal is a vendor's refusal of one choice: a fallback or, as the zero Fallback, the first choice.
type refusal struct {
	Choice org.Fallback `json:"choice"`
	Cause  wire.Refusal `json:"cause,omitempty"`
	// Until is when the choice may be tried again, in Unix milliseconds.
	Until int64 `json:"until"`
}

func (a attempts) refusalOf(choice org.Fallback) refusal {
	if at := slices.IndexFunc(a.Refused, func(r refusal) bool { return r.Choice == choice }); at >= 0 {
		return a.Refused[at]
	}
	return refusal{Choice: choice}
}

// newRefusal describes the refusal that ended the run.
func (e outcomeInput) newRefusal() refusal {
	r, earlier := refusal{Choice: e.attempts.Takeover.By, Cause: e.Quota.Cause}, e.attempts.QuotaRefusals
	switch {
	case r.Cause == wire.NoCredit:
		r.Until = never
	case e.Quota.ResetAt.After(e.now):
		r.Until = max(e.Quota.ResetAt.UnixMilli(), e.now.Add(leastBackOff.after(earlier)).UnixMilli())
	case r.Cause == wire.Overloaded:
		r.Until = e.now.Add(overloadBackOff.after(earlier)).UnixMilli()
	default:
		r.Until = e.now.Add(quotaBackOff.after(earlier)).UnixMilli()
	}
	return r
}

// afterRefusal gives the work to the first of the agent's choices that is not refused, or else waits for the one that is free
// soonest. A short overload is waited out. It blocks the issue if only a payment can help, or after maxRefusalWait.
func afterRefusal(e outcomeInput) outcome {
	latest, used, now := e.newRefusal(), e.attempts, e.now.UnixMilli()
	used.QuotaSince = cmp.Or(used.QuotaSince, now)
	used.QuotaRefusals++
	chosen := latest
	if len(e.fallbacks) > 0 || latest.Choice != (org.Fallback{}) {
		used.Refused = append(slices.DeleteFunc(slices.Clone(used.Refused), func(r refusal) bool { return r.Choice == latest.Choice }), latest)
		short := latest.Cause == wire.Overloaded && used.QuotaRefusals < longOverloadRefusals &&
			max(latest.Until-now, now-used.QuotaSince) < longOverloadWait.Milliseconds()
		if !short {
			chosen = used.soonestFree(e.fallbacks, now)
			used.Takeover = takeover{}
			if chosen.Choice != (org.Fallback{}) {
				used.Takeover = takeover{By: chosen.Choice, Cause: used.refusalOf(org.Fallback{}).Cause}
			}
		}
	}

	next := successor{reason: wakeQuota, attempts: used}
	if chosen.Cause == wire.Overloaded {
		next.reason = WakeOverloaded
	}
	switch giveUp := used.QuotaSince + maxRefusalWait.Milliseconds(); {
	case chosen.Until == never:
		return blocked("The model's vendor refuses work until its account has credit. Add some, or give the agent a fallback.\n\n%s",
			stringx.Fence(e.Reason))
	case chosen.Until > now && now >= giveUp:
		return blocked("The provider has refused for a day: %s", e.Reason)
	case chosen.Until > now:
		next.notBefore = store.Time(min(chosen.Until, giveUp))
	case chosen.Choice != (org.Fallback{}):
		next.reason = WakeFallback
	}
	return outcome{successor: &next}
}

// soonestFree returns the choice that can be tried soonest. Of those that are free now, it is the first in the agent's order.
func (a attempts) soonestFree(fallbacks []org.Fallback, now int64) refusal {
	best := a.refusalOf(org.Fallback{})
	for _, choice := range fallbacks {
		if other := a.refusalOf(choice); max(other.Until, now) < max(best.Until, now) {
			best = other
		}
	}
	return best
}
