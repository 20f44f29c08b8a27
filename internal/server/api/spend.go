package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerSpend() {
	const read, admin = control.PolicyRead, control.PolicyAdmin
	serve(a, route.GetUsage, operation{policy: read, summary: "Get usage and cost", description: "Summed over a range of days."},
		func(ctx context.Context, r request, in spend.Filter) (spend.Report, error) {
			return a.Spend.Usage(ctx, r.actor, r.id(), in)
		})

	servePage(a, route.ListPrices, operation{policy: read, summary: "List prices", description: "The operator's rates for each model."},
		func(ctx context.Context, _ request, in control.PageRequest) (control.Page[spend.Price], error) {
			return a.Spend.ListPrices(ctx, in)
		})
	serveBody(a, route.CreatePrice, operation{policy: admin, status: http.StatusCreated, summary: "Add a model's price"},
		func(ctx context.Context, r request, in spend.PriceDraft) (spend.Price, error) {
			return a.Spend.AddPrice(ctx, r.actor, in)
		})
	plain(a, route.GetPrice, operation{policy: read, summary: "Get a price"}, a.Spend.GetPrice)
	withBody(a, route.UpdatePrice, operation{policy: admin, summary: "Update a price"}, a.Spend.UpdatePrice)
	plain(a, route.DeletePrice, operation{policy: admin, summary: "Delete a price"}, a.Spend.DeletePrice)
	serve(a, route.GetEffectivePrices, operation{
		policy: read, summary: "Get the prices in effect", description: "The operator's and the shipped ones, each with its source.",
	}, func(ctx context.Context, _ request, in spend.PriceFilter) (spend.PricesInEffect, error) {
		return a.Spend.EffectivePrices(ctx, in)
	})

	paged(a, route.ListBudgets, operation{
		policy: admin, summary: "List budgets", description: "Their limits, and how much is left.",
	}, a.Budgets.List)
	withBody(a, route.CreateBudget, operation{policy: admin, status: http.StatusCreated, summary: "Create a budget"}, a.Budgets.Create)
	plain(a, route.GetBudget, operation{policy: admin, summary: "Get a budget"}, a.Budgets.Get)
	withBody(a, route.UpdateBudget, operation{policy: admin, summary: "Update a budget"}, a.Budgets.Update)
	plain(a, route.DeleteBudget, operation{policy: admin, summary: "Delete a budget"}, a.Budgets.Delete)

	plain(a, route.GetAllowance, operation{
		policy: control.PolicyLifecycle, summary: "Get an allowance", description: "What a task has used of it. A run can read only its own.",
	}, a.Budgets.GetAllowance)
	withBody(a, route.GrantAllowance, operation{
		policy: control.PolicyLifecycle, summary: "Grant an exhausted allowance as much again", description: "The work that it holds goes on.",
	}, a.Budgets.Grant)
}
