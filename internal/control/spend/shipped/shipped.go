// Package shipped is the price table that comes with Belay: the list prices of Anthropic's, OpenAI's and Google's models.
//
// The table is prices.json, which `make prices` generates from Pydantic's genai-prices. It holds its own date, source and licence.
package shipped

import (
	_ "embed"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Table is the content of prices.json.
type Table struct {
	// Date is the day on which the source was published, as in 2027-01-31.
	Date    string  `json:"date"`
	Source  string  `json:"source"`
	License string  `json:"license"`
	Models  []Model `json:"models"`
}

// Model is one model with all of its names.
type Model struct {
	ID    string `json:"id"`
	Match Match  `json:"match"`
	// ContextWindow is the most input tokens that one call can have. It is 0 if that is unknown, or changes no rate.
	ContextWindow int64 `json:"contextWindow,omitempty"`
	// Periods begins with the prices that were in force on the table's date. Any others are announced changes, in order.
	Periods []Period `json:"periods"`
}

// Period holds a model's prices from a UTC day on.
type Period struct {
	From string `json:"from,omitempty"`
	// Tiers begins with the base rates. Any others are for long contexts, in order.
	Tiers []Tier `json:"tiers"`
}

// Tier holds the rates, in micros for a million tokens, of a call that has more than Above input tokens. They apply to all
// of that call's tokens.
type Tier struct {
	Above       int64 `json:"above,omitempty"`
	Input       int64 `json:"input"`
	CachedInput int64 `json:"cachedInput"`
	CacheWrite  int64 `json:"cacheWrite"`
	Output      int64 `json:"output"`
}

//go:embed prices.json
var encoded []byte

// Prices returns the table, which the caller must not change.
var Prices = sync.OnceValue(func() Table {
	var table Table
	if err := json.Unmarshal(encoded, &table); err != nil {
		panic("prices.json is damaged; run make prices: " + err.Error())
	}
	return table
})

// compactDate matches the date in a name such as gpt-5-20250807.
var compactDate = regexp.MustCompile(`-(20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(-|:|$)`)

// Find returns the first model that matches a name, which must be in lower case. It ignores a prefix such as models/ or openai/.
// If nothing matches, it tries again with dashes in the name's date.
func (t Table) Find(name string) (Model, bool) {
	name = name[strings.LastIndexByte(name, '/')+1:]
	for _, spelling := range []string{name, compactDate.ReplaceAllString(name, "-$1-$2-$3$4")} {
		if at := slices.IndexFunc(t.Models, func(m Model) bool { return m.Match.matches(spelling) }); at >= 0 {
			return t.Models[at], true
		}
	}
	return Model{}, false
}

// TiersAt returns the model's tiers at a time.
func (m Model) TiersAt(at time.Time) []Tier {
	day, tiers := at.UTC().Format(time.DateOnly), m.Periods[0].Tiers
	for _, period := range m.Periods[1:] {
		if period.From <= day {
			tiers = period.Tiers
		}
	}
	return tiers
}
