package route

import (
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/spend"
)

// Usage, prices, budgets and allowances.
var (
	GetUsage = GetBy[spend.Filter, spend.Report](company + "/usage")

	ListPrices  = List[spend.Price]("/api/prices")
	CreatePrice = Post[spend.PriceDraft, spend.Price]("/api/prices")
	GetPrice    = Get[spend.Price]("/api/prices/{id}")
	UpdatePrice = Patch[spend.PricePatch, spend.Price]("/api/prices/{id}")
	DeletePrice = Delete[spend.Price]("/api/prices/{id}")

	GetEffectivePrices = GetBy[spend.PriceFilter, spend.PricesInEffect]("/api/effective-prices")

	ListBudgets  = List[budget.Budget](company + "/budgets")
	CreateBudget = Post[budget.Draft, budget.Budget](company + "/budgets")
	GetBudget    = Get[budget.Budget]("/api/budgets/{id}")
	UpdateBudget = Patch[budget.Patch, budget.Budget]("/api/budgets/{id}")
	DeleteBudget = Delete[budget.Budget]("/api/budgets/{id}")

	GetAllowance   = Get[budget.Allowance]("/api/allowances/{id}")
	GrantAllowance = Post[*budget.AllowanceGrant, budget.Allowance]("/api/allowances/{id}/grant")
)
