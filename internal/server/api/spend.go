package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/spend"
)

func (a *API) registerSpend() {
	const read, admin = control.PolicyRead, control.PolicyAdmin
	register(a, operation{id: "GET " + company + "/usage", policy: read, summary: "Get usage and cost", description: "Summed over a range of days."},
		func(ctx context.Context, r request, in *spend.Filter) (*body[spend.Report], error) {
			return reply(a.Spend.Usage(ctx, r.actor, r.id(), *in))
		})

	const prices, price = "/api/prices", "/api/prices/{id}"
	register(a, operation{id: "GET " + prices, policy: read, summary: "List prices", description: "The rates of each model."},
		func(ctx context.Context, _ request, in *control.PageRequest) (*page[spend.Price], error) {
			return replyPage(a.Spend.ListPrices(ctx, *in))
		})
	register(a, operation{id: "POST " + prices, policy: admin, status: http.StatusCreated, summary: "Add a model's price"},
		func(ctx context.Context, r request, in *body[spend.PriceDraft]) (*body[spend.Price], error) {
			return reply(a.Spend.AddPrice(ctx, r.actor, in.Body))
		})
	plain(a, operation{id: "GET " + price, policy: read, summary: "Get a price"}, a.Spend.GetPrice)
	withBody(a, operation{id: "PATCH " + price, policy: admin, summary: "Update a price"}, a.Spend.UpdatePrice)
	plain(a, operation{id: "DELETE " + price, policy: admin, summary: "Delete a price"}, a.Spend.DeletePrice)

	const budgets, budget = company + "/budgets", "/api/budgets/{id}"
	paged(a, operation{id: "GET " + budgets, policy: admin, summary: "List budgets", description: "Their limits, and how much is left."}, a.Budgets.List)
	withBody(a, operation{id: "POST " + budgets, policy: admin, status: http.StatusCreated, summary: "Create a budget"}, a.Budgets.Create)
	plain(a, operation{id: "GET " + budget, policy: admin, summary: "Get a budget"}, a.Budgets.Get)
	withBody(a, operation{id: "PATCH " + budget, policy: admin, summary: "Update a budget"}, a.Budgets.Update)
	plain(a, operation{id: "DELETE " + budget, policy: admin, summary: "Delete a budget"}, a.Budgets.Delete)
}
