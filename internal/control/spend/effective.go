package spend

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/spend/shipped"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// PriceSource says where a price comes from.
type PriceSource string

// The sources of prices.
const (
	SourceOperator PriceSource = "operator"
	SourceShipped  PriceSource = "shipped"
)

// PriceRates are the rates of the four kinds of token.
type PriceRates struct {
	InputMicros       int64 `json:"inputMicros" doc:"Millionths of a US dollar for a million tokens, as are the others"`
	CachedInputMicros int64 `json:"cachedInputMicros"`
	CacheWriteMicros  int64 `json:"cacheWriteMicros"`
	OutputMicros      int64 `json:"outputMicros"`
}

// PriceTier holds the rates for all the tokens of a model call with a long input.
type PriceTier struct {
	AboveInputTokens int64 `json:"aboveInputTokens"`
	PriceRates
}

// PriceInEffect is the price that a model's usage is charged at now.
type PriceInEffect struct {
	Model  string      `json:"model" doc:"For a shipped price, the table's name for the model, which has other names too"`
	Source PriceSource `json:"source" enum:"operator,shipped"`
	PriceRates
	LongContext []PriceTier `json:"longContext,omitempty" doc:"In rising order"`

	// contextWindow is the most input tokens that one call can have, or 0 if that is unknown.
	contextWindow int64
}

// PricesInEffect is a list of prices, with the credit for those that are shipped.
type PricesInEffect struct {
	Prices         []PriceInEffect `json:"prices"`
	ShippedDate    string          `json:"shippedDate" doc:"The day on which the shipped prices were published"`
	ShippedSource  string          `json:"shippedSource"`
	ShippedLicense string          `json:"shippedLicense" doc:"The source's licence notice"`
}

// PriceFilter selects prices in effect.
type PriceFilter struct {
	Model string `query:"model" maxLength:"200" doc:"Gives only the price that applies to this name, or none"`
}

// EffectivePrices returns the operator's prices, followed by the shipped ones that they do not replace.
func (s *Service) EffectivePrices(ctx context.Context, filter PriceFilter) (PricesInEffect, error) {
	table, now := shipped.Prices(), time.Now()
	list := PricesInEffect{Prices: []PriceInEffect{}, ShippedDate: table.Date, ShippedSource: table.Source, ShippedLicense: table.License}
	if filter.Model != "" {
		price, err := priceOf(ctx, s.Store.Queries, modelKey(filter.Model), now)
		if price != nil {
			list.Prices = append(list.Prices, *price)
		}
		return list, err
	}
	rows, err := s.Store.ListPrices(ctx, "", control.Highest)
	for _, row := range rows {
		list.Prices = append(list.Prices, operatorPrice(row))
	}
	for _, model := range table.Models {
		if !slices.ContainsFunc(rows, func(row db.Price) bool { return row.Model == model.ID }) {
			list.Prices = append(list.Prices, shippedPrice(model, now))
		}
	}
	return list, err
}

// CostAt returns what the usage would cost with a model at its present rates, or nil if it has none.
func CostAt(ctx context.Context, q *db.Queries, model string, used wire.Usage) (*int64, error) {
	price, err := priceOf(ctx, q, modelKey(model), time.Now())
	if price == nil {
		return nil, err
	}
	amount := Amount{
		Input: used.InputTokens, CachedInput: used.CachedInputTokens, CacheWrite: used.CacheWriteTokens, Output: used.OutputTokens,
	}
	micros, _ := costOf(amount, price.PriceRates, 0)
	return &micros, nil
}

// priceOf returns the operator's price for exactly this model key, or else the shipped price, or else nil.
func priceOf(ctx context.Context, q *db.Queries, model string, at time.Time) (*PriceInEffect, error) {
	row, err := q.GetModelPrice(ctx, model)
	if err == nil {
		return new(operatorPrice(row)), nil
	}
	if !store.IsNoRows(err) {
		return nil, err
	}
	if found, ok := shipped.Prices().Find(model); ok {
		return new(shippedPrice(found, at)), nil
	}
	return nil, nil
}

func operatorPrice(row db.Price) PriceInEffect {
	rates := PriceRates{row.InputMicros, row.CachedInputMicros, row.CacheWriteMicros, row.OutputMicros}
	return PriceInEffect{Model: row.Model, Source: SourceOperator, PriceRates: rates}
}

func shippedPrice(model shipped.Model, at time.Time) PriceInEffect {
	ratesOf := func(t shipped.Tier) PriceRates { return PriceRates{t.Input, t.CachedInput, t.CacheWrite, t.Output} }
	tiers := model.TiersAt(at)
	price := PriceInEffect{Model: model.ID, Source: SourceShipped, PriceRates: ratesOf(tiers[0]), contextWindow: model.ContextWindow}
	for _, tier := range tiers[1:] {
		price.LongContext = append(price.LongContext, PriceTier{tier.Above, ratesOf(tier)})
	}
	return price
}

// ratesFor returns the rates of a model call with this many input tokens. More than the model can take must be the sum of
// several calls, whose sizes are unknown, and gets the base rates.
func (p PriceInEffect) ratesFor(input int64) PriceRates {
	rates := p.PriceRates
	if p.contextWindow > 0 && input > p.contextWindow {
		return rates
	}
	for _, tier := range p.LongContext {
		if input > tier.AboveInputTokens {
			rates = tier.PriceRates
		}
	}
	return rates
}
