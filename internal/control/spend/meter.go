package spend

import (
	"context"
	"math/big"
	"slices"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// The totals that a provider reports are clamped to these limits, so that a garbage value cannot overflow a sum. No real run
// reaches them.
const (
	maxRunTokens = 100_000_000_000
	maxRunMicros = 1_000_000_000_000
)

const million = 1_000_000

// meter records what a run has been charged so far. Providers report running totals, and the meter turns them into
// increments for the ledger.
type meter struct {
	// Counted is the ledger entry that added this run to the count of runs.
	Counted Entry  `json:"counted"`
	Charged Amount `json:"charged"`
	// Reported is the highest total cost, in micros, that the provider has reported since OffTable became true.
	Reported int64 `json:"reported,omitempty"`
	// Remainder is the rounding remainder that has not been charged yet, in millionths of a micro. It is carried forward so
	// that many small readings cost the same as one large reading.
	Remainder int64 `json:"remainder,omitempty"`
	// Unpriced lists the tokens that have no cost yet, by day and model. A cost that the provider reports later is divided
	// among them.
	Unpriced []Entry `json:"unpriced,omitempty"`
	// OffTable is true once the run has used a model that the operator has not priced.
	OffTable bool `json:"offTable,omitempty"`
	// CallInput is the input of the latest model call, which decides whether its tokens have long-context rates. Some providers
	// report a call's output in a later reading than its input.
	CallInput int64 `json:"callInput,omitempty"`
	// Covered is the number of tokens that Reported is known to cover.
	Covered int64 `json:"covered,omitempty"`
	// CostAhead is true if the provider has reported a cost before the tokens that it is for, as ACP agents do.
	CostAhead bool `json:"costAhead,omitempty"`
}

// Reading is a run's total usage so far, and the model that used the tokens added since the previous reading.
type Reading struct {
	Model string
	// Metered means that the gateway counted those tokens, so no cost that the provider reported earlier covers them.
	Metered bool
	wire.Usage
}

// Charge holds the ledger entries that have just been added for a run, and the scope that they belong to.
type Charge struct {
	Scope
	Entries []Entry
}

// Begin adds a newly admitted run to the ledger's count of runs, and creates its meter. All of the run's spend is charged to
// the project in scope, even if the run's issue later moves to another project.
func Begin(ctx context.Context, tx *store.Tx, run db.Run, scope Scope, model string) (Charge, error) {
	m := meter{Counted: Entry{Day: Day(tx.Now), Model: modelKey(model), Amount: Amount{Runs: 1}}}
	return m.save(ctx, tx, run, Charge{scope, []Entry{m.Counted}})
}

// Uncount undoes Begin.
func Uncount(ctx context.Context, tx *store.Tx, run db.Run) (Charge, error) {
	row, err := tx.GetRunMeter(ctx, run.ID)
	if err != nil {
		return Charge{}, err
	}
	m, err := jsonx.Decode[meter](row.Meter)
	if err != nil {
		return Charge{}, err
	}
	m.Counted.Runs = -1
	charge := Charge{Scope{run.CompanyID, run.AgentID, row.ProjectID}, []Entry{m.Counted}}
	return charge, charge.addToLedgers(ctx, tx, run)
}

// Record charges a run for the usage that its new readings add to the totals already charged. It also returns the run's
// total cost so far.
func Record(ctx context.Context, tx *store.Tx, run db.Run, readings []Reading) (charge Charge, cost Cost, err error) {
	row, err := tx.GetRunMeter(ctx, run.ID)
	if err != nil {
		return charge, cost, err
	}
	m, err := jsonx.Decode[meter](row.Meter)
	if err != nil {
		return charge, cost, err
	}
	charge.Scope = Scope{run.CompanyID, run.AgentID, row.ProjectID}
	for _, reading := range readings {
		reading.Model = modelKey(reading.Model)
		price, err := priceOf(ctx, tx.Queries, reading.Model, store.Time(tx.Now))
		if err != nil {
			return charge, cost, err
		}
		charge.Entries = merge(charge.Entries, m.applyReading(Day(tx.Now), reading, price)...)
	}
	charge, err = m.save(ctx, tx, run, charge)
	return charge, m.Charged.Cost(), err
}

func (m *meter) save(ctx context.Context, tx *store.Tx, run db.Run, charge Charge) (Charge, error) {
	if err := tx.SaveRunMeter(ctx, run.ID, charge.ProjectID, jsonx.Encode(m)); err != nil {
		return charge, err
	}
	return charge, charge.addToLedgers(ctx, tx, run)
}

// applyReading updates the meter with one reading, and returns the ledger entries for the increase. A total that decreases
// is not refunded.
//
// The operator's price is final. A shipped price charges the tokens that the provider has not put a cost on yet, so that limits
// hold during a turn, and the provider's figure then adds whatever it has beyond that.
func (m *meter) applyReading(day int64, r Reading, price *PriceInEffect) (entries []Entry) {
	increase := func(total, charged int64) int64 { return max(min(total, maxRunTokens), charged) - charged }
	used := Entry{Day: day, Model: r.Model}
	used.Input, used.Output = increase(r.InputTokens, m.Charged.Input), increase(r.OutputTokens, m.Charged.Output)
	used.CachedInput = min(increase(r.CachedInputTokens, m.Charged.CachedInput), used.Input)
	used.CacheWrite = min(increase(r.CacheWriteTokens, m.Charged.CacheWrite), used.Input-used.CachedInput)

	if m.Charged.Tokens() == 0 && m.Counted.Model != r.Model {
		// The run was counted under the model in the agent's settings. Move the count to the model that the provider reports.
		entries = append(entries, Entry{m.Counted.Day, m.Counted.Model, Amount{Runs: -1}})
		m.Counted.Model = r.Model
		entries = append(entries, m.Counted)
	}
	if used.Input > 0 {
		m.CallInput = used.Input
	}
	m.OffTable = m.OffTable || price == nil || price.Source == SourceShipped
	reported := min(r.ReportedCostMicros, maxRunMicros)
	newFigure := m.OffTable && reported > m.Reported
	covered := (newFigure || m.CostAhead) && !r.Metered
	switch {
	case price == nil:
		used.Unpriced = used.Tokens()
		m.Unpriced = merge(m.Unpriced, Entry{day, r.Model, Amount{Unpriced: used.Unpriced}})
	case price.Source == SourceOperator || !covered:
		used.Micros, m.Remainder = costOf(used.Amount, price.ratesFor(m.CallInput), m.Remainder)
	}
	m.Charged.Add(used.Amount)
	entries = append(entries, used)
	if covered {
		m.CostAhead, m.Covered = m.Charged.Tokens() == m.Covered, m.Charged.Tokens()
	}
	if newFigure {
		m.Reported = reported
		entries = append(entries, m.allocateReportedCost(Entry{Day: day, Model: r.Model})...)
	}
	return entries
}

// allocateReportedCost charges the part of the provider's reported cost that has not been charged yet. It divides that
// amount among the entries in m.Unpriced, in proportion to their tokens. If m.Unpriced is empty, it charges the whole amount
// to the entry line.
func (m *meter) allocateReportedCost(line Entry) (entries []Entry) {
	micros, tokens := max(m.Reported-m.Charged.Micros, 0), m.Charged.Unpriced
	m.Charged.Add(Amount{Micros: micros, Unpriced: -tokens})
	for _, e := range m.Unpriced {
		share := product(micros, e.Unpriced)
		e.Micros = share.Quo(share, big.NewInt(tokens)).Int64()
		micros, tokens, e.Unpriced = micros-e.Micros, tokens-e.Unpriced, -e.Unpriced
		entries = append(entries, e)
	}
	m.Unpriced, line.Micros = nil, micros
	return append(entries, line)
}

// costOf returns the cost of the tokens in whole micros, and the remainder in millionths of a micro. carried is the previous
// remainder.
func costOf(used Amount, price PriceRates, carried int64) (micros, remainder int64) {
	sum := big.NewInt(carried)
	sum.Add(sum, product(used.Input-used.CachedInput-used.CacheWrite, price.InputMicros))
	sum.Add(sum, product(used.CachedInput, price.CachedInputMicros))
	sum.Add(sum, product(used.CacheWrite, price.CacheWriteMicros))
	sum.Add(sum, product(used.Output, price.OutputMicros))
	whole, rest := sum.QuoRem(sum, big.NewInt(million), new(big.Int))
	return whole.Int64(), rest.Int64()
}

func product(a, b int64) *big.Int { return new(big.Int).Mul(big.NewInt(a), big.NewInt(b)) }

// merge adds the entries in more to entries. An entry with the same day and model as an existing entry is summed into it.
// Any other entry is appended, unless its amount is zero.
func merge(entries []Entry, more ...Entry) []Entry {
	for _, e := range more {
		if at := slices.IndexFunc(entries, func(have Entry) bool { return have.Day == e.Day && have.Model == e.Model }); at >= 0 {
			entries[at].Add(e.Amount)
		} else if e.Amount != (Amount{}) {
			entries = append(entries, e)
		}
	}
	return entries
}
