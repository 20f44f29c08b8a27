package spend

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/belay/belay/internal/wire"
)

func operators(rates PriceRates) *PriceInEffect {
	return &PriceInEffect{Source: SourceOperator, PriceRates: rates}
}

// listed is a shipped price of a micro for each token, or ten in a call with over 100 input tokens.
var listed = &PriceInEffect{
	Source: SourceShipped, PriceRates: PriceRates{million, million, million, million}, contextWindow: 1000,
	LongContext: []PriceTier{{100, PriceRates{10 * million, 10 * million, 10 * million, 10 * million}}},
}

func TestWhatAShippedPriceCharges(t *testing.T) {
	// A step is a reading's totals, and the run's cost after it.
	type step struct{ input, output, reported, cost int64 }
	for name, steps := range map[string][]step{
		"a tier goes by the call":         {{100, 1, 0, 101}, {200, 2, 0, 202}, {301, 3, 0, 1222}, {311, 3, 0, 1232}},
		"late output has its call's tier": {{101, 0, 0, 1010}, {101, 5, 0, 1060}},
		"over a window is several calls":  {{1001, 0, 0, 1001}},
		"a figure adds the rest":          {{50, 0, 0, 50}, {90, 0, 60, 60}, {100, 0, 60, 70}, {100, 0, 75, 75}},
		"a lower figure refunds nothing":  {{50, 0, 0, 50}, {50, 0, 1, 50}, {60, 0, 1, 60}},
		"a figure may precede its tokens": {{0, 0, 5, 5}, {0, 0, 9, 9}, {80, 0, 9, 9}, {80, 0, 12, 12}, {95, 0, 12, 12}, {99, 0, 12, 16}},
	} {
		var m meter
		var ledger Amount
		for i, s := range steps {
			usage := wire.Usage{InputTokens: s.input, OutputTokens: s.output, ReportedCostMicros: s.reported}
			for _, entry := range m.applyReading(0, Reading{Usage: usage}, listed) {
				ledger.Add(entry.Amount)
			}
			if ledger.Micros != s.cost || m.Charged != ledger || ledger.Unpriced != 0 {
				t.Errorf("%s, step %d: the ledger has %+v and the meter %+v, want a cost of %d", name, i, ledger, m.Charged, s.cost)
			}
		}
	}
}

func TestManySmallReadingsCostWhatOneLargeOneDoes(t *testing.T) {
	price := operators(PriceRates{InputMicros: 333_333, CachedInputMicros: 33_333, CacheWriteMicros: 416_667, OutputMicros: 1_700_001})
	random := rand.New(rand.NewPCG(1, 2))
	var often, once meter
	var total Reading
	for range 1000 {
		cached, written := random.Int64N(3), random.Int64N(3)
		total.InputTokens += cached + written + random.Int64N(3)
		total.CachedInputTokens, total.CacheWriteTokens = total.CachedInputTokens+cached, total.CacheWriteTokens+written
		total.OutputTokens += random.Int64N(2)
		often.applyReading(0, total, price)
	}
	once.applyReading(0, total, price)
	if often.Charged != once.Charged || once.Charged.Micros == 0 {
		t.Errorf("in pieces %+v, at once %+v", often.Charged, once.Charged)
	}
}

func TestAReportedFigureCoversWhatTheTableDoesNot(t *testing.T) {
	m := meter{Counted: Entry{Model: "listed"}}
	price := operators(PriceRates{InputMicros: million})
	ledger := merge(nil, m.applyReading(0, Reading{Model: "listed", Usage: wire.Usage{InputTokens: 100}}, price)...)
	ledger = merge(ledger, m.applyReading(0, Reading{Model: "small", Usage: wire.Usage{InputTokens: 110}}, nil)...)
	ledger = merge(ledger, m.applyReading(1, Reading{Model: "small", Usage: wire.Usage{InputTokens: 130, ReportedCostMicros: 200}}, nil)...)
	for i, want := range []Entry{
		{0, "listed", Amount{Input: 100, Micros: 100}}, {0, "small", Amount{Input: 10, Micros: 33}}, {1, "small", Amount{Input: 20, Micros: 67}},
	} {
		if ledger[i] != want {
			t.Errorf("got %+v, want %+v", ledger[i], want)
		}
	}
}

func TestGarbageNeitherRefundsNorOverflows(t *testing.T) {
	var m meter
	dearest := operators(PriceRates{InputMicros: 1e10, CachedInputMicros: 1e10, CacheWriteMicros: 1e10, OutputMicros: 1e10})
	for _, n := range []int64{500, 100, math.MinInt64, math.MaxInt64, 0} {
		before := m.Charged
		m.applyReading(0, Reading{
			Usage: wire.Usage{InputTokens: n, CachedInputTokens: math.MaxInt64, OutputTokens: n, ReportedCostMicros: n},
		}, dearest)
		if m.Charged.Tokens() < before.Tokens() || m.Charged.Micros != m.Charged.Tokens()*10_000 {
			t.Errorf("%d took the charge from %+v to %+v", n, before, m.Charged)
		}
	}
}

func TestDollarsAreReadAndWrittenExactly(t *testing.T) {
	for text, want := range map[string]string{
		"0": "$0.00", "12.5": "$12.50", "$.075": "$0.075", "0.000001": "$0.000001", "999999999.999999": "$999999999.999999",
	} {
		if micros, ok := ParseDollars(text); !ok || Dollars(micros) != want {
			t.Errorf("%q is %s (%t), want %s", text, Dollars(micros), ok, want)
		}
	}
	for _, text := range []string{"", "$", "-1", "1e3", "1,50", "0.0000001", "1000000000"} {
		if _, ok := ParseDollars(text); ok {
			t.Errorf("%q was accepted", text)
		}
	}
}
