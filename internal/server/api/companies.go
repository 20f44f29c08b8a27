package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/dependents"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerCompanies() {
	servePage(a, route.ListCompanies, operation{policy: control.PolicyRead, summary: "List companies"},
		func(ctx context.Context, r request, in control.PageRequest) (control.Page[org.Company], error) {
			return a.Org.ListCompanies(ctx, r.actor, in)
		})
	serveBody(a, route.CreateCompany, operation{policy: control.PolicyAdmin, status: http.StatusCreated, summary: "Create a company"},
		func(ctx context.Context, r request, in org.CompanyDraft) (org.Company, error) {
			return a.Org.CreateCompany(ctx, r.actor, in)
		})
	plain(a, route.GetCompany, operation{policy: control.PolicyRead, summary: "Get a company"}, a.Org.GetCompany)
	withBody(a, route.UpdateCompany, operation{policy: control.PolicyAdmin, summary: "Update a company"}, a.Org.UpdateCompany)
	plain(a, route.DeleteCompany, operation{
		policy: control.PolicyAdmin, summary: "Delete a company", description: "Everything in it goes too.",
	}, a.Org.DeleteCompany)

	serve(a, route.ListDependents, operation{policy: control.PolicyRead, summary: "List what depends on an entity"},
		func(ctx context.Context, r request, in dependents.Query) ([]dependents.Dependent, error) {
			return a.Dependents.List(ctx, r.actor, r.id(), in)
		})
	servePage(a, route.ListActivity, operation{
		policy: control.PolicyRead, summary: "List activity", description: "The log of who changed what and when, newest first.",
	}, func(ctx context.Context, r request, in route.ActivityQuery) (control.Page[audit.Entry], error) {
		return audit.List(ctx, a.Store, r.actor, r.id(), in.Filter, in.PageRequest)
	})
}
