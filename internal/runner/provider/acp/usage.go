package acp

import (
	"math"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// meter counts a run's usage. The protocol reports tokens at the end of each turn, and a cumulative cost. During a
// turn, token counts are only available from Gemini's transcript.
type meter struct {
	run *provider.Run

	// runningTotal is set for an agent that reports, with each turn, the tokens of all its turns so far.
	runningTotal bool

	mu sync.Mutex
	// threadID is empty until the session is open.
	threadID   string
	transcript *transcript
	// cost is the thread's cumulative cost, in millionths of a US dollar.
	cost int64
	// reported is this run's usage according to the protocol. emitted is the total in the last usage event.
	reported wire.Usage
	emitted  wire.Usage
}

type geminiQuota struct {
	Tokens struct {
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
	} `json:"token_count"`
}

func (m *meter) resume(totals wire.Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cost = totals.ReportedCostMicros
}

// begin is called before the first turn. The transcript may be nil.
func (m *meter) begin(threadID string, transcript *transcript) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.threadID, m.transcript = threadID, transcript
	transcript.skipHistory(threadID)
	m.saveThread()
}

func (m *meter) saveThread() {
	m.run.SaveThread(provider.Thread{ID: m.threadID, Spent: wire.Usage{ReportedCostMicros: m.cost}})
}

func (m *meter) recordCost(cost *sdk.Cost) {
	m.update(func() {
		if cost == nil || cost.Currency != "USD" || cost.Amount < 0 || cost.Amount > provider.MaxDollars {
			return
		}
		micros := int64(math.Round(cost.Amount * 1e6))
		if micros < m.cost {
			m.cost = 0 // the agent has reset its counter
		}
		m.reported.ReportedCostMicros += micros - m.cost
		m.cost = micros
	})
}

func (m *meter) turnEnded(response sdk.PromptResponse) {
	m.update(func() {
		var quota geminiQuota
		if response.Usage != nil && m.runningTotal {
			m.reported = m.reported.Max(toUsage(*response.Usage))
		} else if response.Usage != nil {
			m.reported = m.reported.Plus(toUsage(*response.Usage))
		} else if response.Meta.Get("quota", &quota) == nil {
			m.reported = m.reported.Plus(wire.Usage{InputTokens: quota.Tokens.Input, OutputTokens: quota.Tokens.Output})
		}
	})
}

// poll emits a usage event if the transcript has new token counts.
func (m *meter) poll() { m.update(func() {}) }

func (m *meter) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.threadID == "" {
		return
	}
	change()
	recorded, model := m.transcript.read()
	if total := m.reported.Max(recorded); total != m.emitted {
		m.emitted = total
		m.run.Emit(wire.Event{Kind: wire.EventUsage, Name: model, Usage: &total})
		m.saveThread()
	}
}

// toUsage converts ACP's usage to Belay's. Some agents include cached and thought tokens in their input and output
// counts and some do not, so it uses the total to tell which.
func toUsage(u sdk.Usage) wire.Usage {
	count := func(n *int64) int64 {
		if n == nil {
			return 0
		}
		return *n
	}
	usage := wire.Usage{
		InputTokens: u.InputTokens, CachedInputTokens: count(u.CachedReadTokens), CacheWriteTokens: count(u.CachedWriteTokens),
		OutputTokens: u.OutputTokens, ReasoningTokens: count(u.ThoughtTokens),
	}
	if cached := usage.CachedInputTokens + usage.CacheWriteTokens; usage.Tokens()+cached <= u.TotalTokens {
		usage.InputTokens += cached
	}
	if usage.Tokens()+usage.ReasoningTokens <= u.TotalTokens {
		usage.OutputTokens += usage.ReasoningTokens
	}
	return usage
}
