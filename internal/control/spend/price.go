package spend

import (
	"cmp"
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

const maxModelBytes = 200

// Price holds the operator's rates for one model, per million tokens. It holds in all companies, and wins over a shipped price.
type Price struct {
	ID                string    `json:"id"`
	Model             string    `json:"model"`
	InputMicros       int64     `json:"inputMicros" doc:"Millionths of a US dollar for a million tokens, as are the others"`
	CachedInputMicros int64     `json:"cachedInputMicros"`
	CacheWriteMicros  int64     `json:"cacheWriteMicros"`
	OutputMicros      int64     `json:"outputMicros"`
	UpdatedAt         time.Time `json:"updatedAt"`
}

// CacheRates are the rates for reading and writing the prompt cache. They are optional in a new price.
type CacheRates struct {
	CachedInputMicros *int64 `json:"cachedInputMicros,omitempty" minimum:"0" maximum:"10000000000" doc:"For a new price, that of input by default"`
	CacheWriteMicros  *int64 `json:"cacheWriteMicros,omitempty" minimum:"0" maximum:"10000000000" doc:"For a new price, that of input by default"`
}

// PriceDraft is a price to add.
type PriceDraft struct {
	Model        string `json:"model" minLength:"1" maxLength:"200" doc:"As usage names it, in any letter case"`
	InputMicros  int64  `json:"inputMicros" minimum:"0" maximum:"10000000000" doc:"Millionths of a US dollar for a million tokens, as are the others"`
	OutputMicros int64  `json:"outputMicros" minimum:"0" maximum:"10000000000"`
	CacheRates
}

// PricePatch is a partial update of a price. Omitted rates keep their values.
type PricePatch struct {
	InputMicros  *int64 `json:"inputMicros,omitempty" minimum:"0" maximum:"10000000000"`
	OutputMicros *int64 `json:"outputMicros,omitempty" minimum:"0" maximum:"10000000000"`
	CacheRates
}

// modelKey normalizes a model's name for the price table and the ledger.
func modelKey(model string) string {
	return stringx.Clip(strings.ToLower(strings.TrimSpace(stringx.Storable(model))), maxModelBytes)
}

// AddPrice adds a model to the price table. The price applies only to later usage.
func (s *Service) AddPrice(ctx context.Context, actor control.Actor, in PriceDraft) (Price, error) {
	return s.changePrice(ctx, actor, func(ctx context.Context, tx *store.Tx) (db.Price, error) {
		model, err := control.Name("model", in.Model)
		if err != nil {
			return db.Price{}, err
		}
		row := db.Price{
			ID: store.NewID(), Model: modelKey(model), InputMicros: in.InputMicros, OutputMicros: in.OutputMicros, UpdatedAt: tx.Now,
			CachedInputMicros: *cmp.Or(in.CachedInputMicros, &in.InputMicros), CacheWriteMicros: *cmp.Or(in.CacheWriteMicros, &in.InputMicros),
		}
		inserted, err := tx.InsertPrice(ctx, db.InsertPriceParams(row))
		if err == nil && inserted == 0 {
			err = fault.New(fault.Conflict, "this model has a price already; edit that one")
		}
		return row, err
	})
}

// UpdatePrice changes a price for future usage. Usage that has already been charged is not repriced.
func (s *Service) UpdatePrice(ctx context.Context, actor control.Actor, id string, patch PricePatch) (Price, error) {
	given := func(rate *int64) sql.NullInt64 {
		return sql.NullInt64{Int64: *cmp.Or(rate, new(int64)), Valid: rate != nil}
	}
	return s.changePrice(ctx, actor, func(ctx context.Context, tx *store.Tx) (db.Price, error) {
		return tx.UpdatePrice(ctx, db.UpdatePriceParams{
			ID: control.CleanID(id), Now: tx.Now, Input: given(patch.InputMicros), Output: given(patch.OutputMicros),
			CachedInput: given(patch.CachedInputMicros), CacheWrite: given(patch.CacheWriteMicros),
		})
	})
}

// DeletePrice takes a model out of the table.
func (s *Service) DeletePrice(ctx context.Context, actor control.Actor, id string) (Price, error) {
	return s.changePrice(ctx, actor, func(ctx context.Context, tx *store.Tx) (db.Price, error) {
		return tx.DeletePrice(ctx, control.CleanID(id))
	})
}

func (s *Service) changePrice(
	ctx context.Context, actor control.Actor, change func(context.Context, *store.Tx) (db.Price, error),
) (Price, error) {
	if err := actor.RequireOperator("change the price table"); err != nil {
		return Price{}, err
	}
	return control.Write(ctx, s.Store, actor, store.NoCompany, func(ctx context.Context, tx *store.Tx) (Price, error) {
		return foundPrice(change(ctx, tx))
	})
}

// GetPrice returns one price.
func (s *Service) GetPrice(ctx context.Context, _ control.Actor, id string) (Price, error) {
	return foundPrice(s.Store.GetPrice(ctx, control.CleanID(id)))
}

// ListPrices returns the table, oldest first.
func (s *Service) ListPrices(ctx context.Context, p control.PageRequest) (control.Page[Price], error) {
	query := func(ctx context.Context, _, after string, limit int64) ([]db.Price, error) {
		return s.Store.ListPrices(ctx, after, limit)
	}
	return control.ListOf(ctx, "", p, query, func(row db.Price) (Price, string) { return viewPrice(row), row.ID })
}

func foundPrice(row db.Price, err error) (Price, error) {
	if store.IsNoRows(err) {
		err = control.NotFound("price")
	}
	return viewPrice(row), err
}

func viewPrice(row db.Price) Price {
	return Price{row.ID, row.Model, row.InputMicros, row.CachedInputMicros, row.CacheWriteMicros, row.OutputMicros, store.Time(row.UpdatedAt)}
}
