package runner

import (
	"sync"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

// maxReportedTokens is far above any real run's, and far below the total at which the server stops counting.
const maxReportedTokens = 10_000_000_000

// usageTotals joins the two counts of a run's usage. Each call through the gateway is charged as it is made. The
// agent's program reports a total, mostly of the same calls, and only what that has beyond the charges is added.
type usageTotals struct {
	mu      sync.Mutex
	charged wire.Usage
	// metered is set once the gateway has counted a call.
	metered   bool
	estimated sync.Once
}

func (r *run) countModelCall(model string, used wire.Usage, estimated bool) {
	if estimated {
		r.usage.estimated.Do(func() { r.status("an answer of the model's broke off or gave no usage, so Belay estimates its tokens") })
	}
	r.usage.mu.Lock()
	defer r.usage.mu.Unlock()
	r.usage.metered = true
	r.chargeUsage(wire.Event{Name: model, Metered: true}, used)
}

// reportUsage takes the run's total so far, by the count of the agent's program.
func (r *run) reportUsage(model string, total wire.Usage) {
	r.usage.mu.Lock()
	defer r.usage.mu.Unlock()
	total.InputTokens, total.OutputTokens = min(total.InputTokens, maxReportedTokens), min(total.OutputTokens, maxReportedTokens)
	if r.usage.metered && r.start.Agent.Provider == enum.ProviderACP {
		// The protocol's agents disagree on what their counts cover.
		total = wire.Usage{ReportedCostMicros: total.ReportedCostMicros}
	}
	more := total.Minus(r.usage.charged)
	// Cached tokens beyond the new input would make the gateway's later calls look cached.
	more.CachedInputTokens = min(more.CachedInputTokens, more.InputTokens)
	more.CacheWriteTokens = min(more.CacheWriteTokens, more.InputTokens-more.CachedInputTokens)
	r.chargeUsage(wire.Event{Name: model}, more)
}

// chargeUsage adds to the total, and records that in the event. The caller holds r.usage.mu.
func (r *run) chargeUsage(event wire.Event, more wire.Usage) {
	if more != (wire.Usage{}) {
		r.usage.charged = r.usage.charged.Plus(more)
		event.Kind, event.Usage = wire.EventUsage, new(r.usage.charged)
		r.events.record(event)
	}
}

// usageReporter returns the callback through which a command agent reports its usage. It rejects reports for other
// providers, whose usage Belay measures itself, so that an agent's shell cannot override those figures.
func (r *run) usageReporter() func(model string, total wire.Usage) error {
	var mu sync.Mutex
	var last wire.Usage
	return func(model string, total wire.Usage) error {
		r.tools.mu.RLock()
		defer r.tools.mu.RUnlock()
		mu.Lock()
		defer mu.Unlock()
		switch {
		case r.start.Agent.Provider != enum.ProviderCommand:
			return fault.New(fault.Forbidden, "only a command agent reports its usage; Belay counts this agent's itself")
		case r.tools.ctx.Err() != nil:
			return fault.New(fault.BindingNotAuthorized, "the agent's work in this run is over")
		case total.InputTokens < last.InputTokens, total.OutputTokens < last.OutputTokens, total.ReportedCostMicros < last.ReportedCostMicros:
			return fault.New(fault.Invalid, "the usage is below an earlier report; send the run's total so far, over all its turns")
		}
		last = total
		defer r.silence.pause()()
		r.reportUsage(model, total)
		return nil
	}
}
