package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/route"
)

func (a *app) priceList() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "list [MODEL]", Short: "List the operator's prices, or show which price applies to a model", Args: between(0, 1),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			switch {
			case len(args) == 1:
				return s.printEffectivePrices(ctx, args[0])
			case all:
				return s.printEffectivePrices(ctx, "")
			}
			prices, err := priceNoun.all(ctx, s)
			if err != nil {
				return err
			}
			if err := printList(a, prices, "The operator has entered no prices.", priceNoun.header, priceNoun.row); err != nil || a.json {
				return err
			}
			a.err.styled(dim, "Other models have the prices that Belay ships: belay price list --all")
			return nil
		}),
	}
	command.Flags().BoolVar(&all, "all", false, "also list the prices that Belay ships")
	return command
}

// printEffectivePrices prints the price that applies to a model, or every price if model is empty.
func (s *session) printEffectivePrices(ctx context.Context, model string) error {
	a := s.app
	inEffect, err := client.Call(ctx, s.Client, route.GetEffectivePrices.Where(spend.PriceFilter{Model: model}).At())
	switch {
	case err != nil:
		return err
	case a.json:
		return a.out.json(inEffect)
	case len(inEffect.Prices) == 0:
		a.err.line("%s has no price, so its cost is what its provider reports, or unknown. To give it one: belay price add --help", model)
		return nil
	}
	rows := [][]string{{"MODEL", "INPUT", "CACHED-INPUT", "CACHE-WRITE", "OUTPUT", "SOURCE"}}
	row := func(name string, r spend.PriceRates, source spend.PriceSource) []string {
		return []string{
			name, spend.Dollars(r.InputMicros), spend.Dollars(r.CachedInputMicros), spend.Dollars(r.CacheWriteMicros),
			spend.Dollars(r.OutputMicros), string(source),
		}
	}
	for _, price := range inEffect.Prices {
		rows = append(rows, row(price.Model, price.PriceRates, price.Source))
		for _, tier := range price.LongContext {
			rows = append(rows, row(fmt.Sprintf("%s, input over %d", price.Model, tier.AboveInputTokens), tier.PriceRates, price.Source))
		}
	}
	a.out.table(rows)
	a.err.styled(dim, "Shipped prices are list prices of %s, from %s (MIT licence).", inEffect.ShippedDate, inEffect.ShippedSource)
	return nil
}
