package runner

import (
	"sync"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

// usageTotals joins the two counts of a run's usage, the gateway's and the one that the agent's program reports. They
// are mostly of the same calls, so the run is charged the larger.
type usageTotals struct {
	mu                         sync.Mutex
	gateway, reported, charged wire.Usage
	estimated                  sync.Once
	// holdCost keeps a command agent's own figure for the cost back until its work is over. Its shell can send any
	// figure, and a low one would replace the price of the calls that the gateway counts.
	holdCost bool
	// model is the last one that was named.
	model string
}

func (r *run) countModelCall(model string, used wire.Usage, estimated bool) {
	if estimated {
		r.usage.estimated.Do(func() { r.status("an answer of the model's broke off or gave no usage, so Belay estimates its tokens") })
	}
	r.usage.mu.Lock()
	defer r.usage.mu.Unlock()
	r.usage.gateway = r.usage.gateway.Plus(used)
	r.chargeUsage(model)
}

// reportUsage takes the run's total so far, by the count of the agent's program.
func (r *run) reportUsage(model string, total wire.Usage) {
	r.usage.mu.Lock()
	defer r.usage.mu.Unlock()
	r.usage.reported = total
	r.chargeUsage(model)
}

// holdReportedCost sets holdCost for a command agent, until the returned function is called.
func (r *run) holdReportedCost() (release func()) {
	set := func(hold bool) {
		r.usage.mu.Lock()
		defer r.usage.mu.Unlock()
		r.usage.holdCost = hold
		r.chargeUsage(r.usage.model)
	}
	set(r.start.Agent.Provider == enum.ProviderCommand)
	return func() { set(false) }
}

// chargeUsage records the total if it has changed. The caller holds r.usage.mu.
func (r *run) chargeUsage(model string) {
	total := r.usage.gateway.Max(r.usage.reported)
	if r.usage.holdCost && r.usage.gateway.Tokens() > 0 {
		total.ReportedCostMicros = r.usage.charged.ReportedCostMicros
	}
	r.usage.model = model
	if total != r.usage.charged {
		r.usage.charged = total
		r.events.record(wire.Event{Kind: wire.EventUsage, Name: model, Usage: &total})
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
