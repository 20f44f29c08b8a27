package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

var priceNoun = noun[spend.Price]{
	singular: "price", plural: "prices", header: []string{"MODEL", "INPUT", "CACHED-INPUT", "CACHE-WRITE", "OUTPUT"},
	listRoute: route.ListPrices, getRoute: route.GetPrice,
	names: func(p spend.Price) []string { return []string{p.ID, p.Model} },
	row: func(p spend.Price) []string {
		return []string{
			p.Model, spend.Dollars(p.InputMicros), spend.Dollars(p.CachedInputMicros),
			spend.Dollars(p.CacheWriteMicros), spend.Dollars(p.OutputMicros),
		}
	},
}

func (a *app) priceCommand() *cobra.Command {
	n := priceNoun
	var draft spend.PriceDraft
	var patch spend.PricePatch
	add := addCommand(a, n, route.CreatePrice, &draft.Model, &draft, func(f *form) {
		priceFlags(f, &draft.CacheRates, func(micros int64) { draft.InputMicros = micros }, func(micros int64) { draft.OutputMicros = micros })
	})
	add.Use = "add MODEL"
	add.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("input") || !cmd.Flags().Changed("output") {
			return fault.New(fault.Usage, "a price needs --input and --output, in US dollars for a million tokens")
		}
		return nil
	}
	edit := editCommand(a, n, route.UpdatePrice, &patch, func(f *form) {
		priceFlags(f, &patch.CacheRates, func(micros int64) { patch.InputMicros = &micros }, func(micros int64) { patch.OutputMicros = &micros })
	})
	return group("price",
		"See and set what each model costs, in US dollars for a million tokens", a.priceList(), n.show(a), add, edit, n.rm(a, route.DeletePrice))
}

func priceFlags(f *form, cache *spend.CacheRates, input, output func(int64)) {
	rate := func(flag, tokens string, set func(int64)) {
		value := f.command.Flags().String(flag, "", "US dollars for a million "+tokens)
		f.when(flag, func(context.Context, *session) error {
			micros, ok := spend.ParseDollars(*value)
			set(micros)
			if !ok {
				return fault.New(fault.Usage, "--%s is %q; give US dollars with at most six decimals, as in 1.25", flag, *value)
			}
			return nil
		})
	}
	rate("input", "input tokens", input)
	rate("cached-input", "tokens read from a cache (at first, as --input)", func(micros int64) { cache.CachedInputMicros = &micros })
	rate("cache-write", "tokens written to a cache (at first, as --input)", func(micros int64) { cache.CacheWriteMicros = &micros })
	rate("output", "output tokens", output)
}
