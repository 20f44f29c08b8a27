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
	// Reported is the highest total cost, in micros, that the provider has reported since OffTable was set.
	Reported int64 `json:"reported,omitempty"`
	// Remainder is the millionths of a micro that are not charged yet, so that many small readings cost what one large one does.
	Remainder int64 `json:"remainder,omitempty"`
	// Unpriced lists the tokens that have no cost yet, by day and model. A cost that the provider reports later is divided
	// among them.
	Unpriced []Entry `json:"unpriced,omitempty"`
	// OffTable is true once the run has used a model that has no price.
	OffTable bool `json:"offTable,omitempty"`
}

// Reading is a run's total usage so far, and the model that used the tokens added since the previous reading.
type Reading struct {
	Model string
	wire.Usage
}

// Charge is what a run has just added to the ledger.
type Charge struct {
	Scope
	Entries []Entry
}

// Begin counts a newly admitted run and creates its meter. All of the run's spend goes to scope's project, even if its issue
// later moves to another.
func Begin(ctx context.Context, tx *store.Tx, runID string, scope Scope, model string) (Charge, error) {
	m := meter{Counted: Entry{Day: Day(tx.Now), Model: modelKey(model), Amount: Amount{Runs: 1}}}
	return m.save(ctx, tx, runID, Charge{scope, []Entry{m.Counted}})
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
	scope := Scope{run.CompanyID, run.AgentID, row.ProjectID}
	return Charge{scope, []Entry{m.Counted}}, AddToLedger(ctx, tx, scope, m.Counted)
}

// Record charges a run for the increase in the readings. It also returns the run's total cost so far.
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
		var price *db.Price
		if found, err := tx.GetModelPrice(ctx, reading.Model); err == nil {
			price = &found
		} else if !store.IsNoRows(err) {
			return charge, cost, err
		}
		charge.Entries = merge(charge.Entries, m.applyReading(Day(tx.Now), reading, price)...)
	}
	charge, err = m.save(ctx, tx, run.ID, charge)
	return charge, m.Charged.Cost(), err
}

func (m *meter) save(ctx context.Context, tx *store.Tx, runID string, charge Charge) (Charge, error) {
	if err := tx.SaveRunMeter(ctx, runID, charge.ProjectID, jsonx.Encode(m)); err != nil {
		return charge, err
	}
	return charge, AddToLedger(ctx, tx, charge.Scope, charge.Entries...)
}

// applyReading updates the meter with one reading, and returns the ledger entries for the increase. A total that decreases
// is not refunded.
func (m *meter) applyReading(day int64, r Reading, price *db.Price) (entries []Entry) {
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
	if price != nil {
		used.Micros, m.Remainder = costOf(used.Amount, *price, m.Remainder)
	} else {
		used.Unpriced, m.OffTable = used.Tokens(), true
		m.Unpriced = merge(m.Unpriced, Entry{day, r.Model, Amount{Unpriced: used.Unpriced}})
	}
	m.Charged.Add(used.Amount)
	entries = append(entries, used)
	if reported := min(r.ReportedCostMicros, maxRunMicros); m.OffTable && reported > m.Reported {
		m.Reported = reported
		entries = append(entries, m.allocateReportedCost(Entry{Day: day, Model: r.Model})...)
	}
	return entries
}

// allocateReportedCost takes the part of the provider's reported cost that is not charged yet, and divides it among the
// unpriced entries in proportion to their tokens. If there are none, it charges all of it to line.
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
func costOf(used Amount, price db.Price, carried int64) (micros, remainder int64) {
	sum := big.NewInt(carried)
	sum.Add(sum, product(used.Input-used.CachedInput-used.CacheWrite, price.InputMicros))
	sum.Add(sum, product(used.CachedInput, price.CachedInputMicros))
	sum.Add(sum, product(used.CacheWrite, price.CacheWriteMicros))
	sum.Add(sum, product(used.Output, price.OutputMicros))
	whole, rest := sum.QuoRem(sum, big.NewInt(million), new(big.Int))
	return whole.Int64(), rest.Int64()
}

func product(a, b int64) *big.Int { return new(big.Int).Mul(big.NewInt(a), big.NewInt(b)) }

// merge adds more to entries, summing those that have the same day and model. It appends no empty entry.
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
