package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/org"
)

func (a *API) registerCompanies() {
	register(a, operation{id: "GET /api/companies", policy: control.PolicyRead, summary: "List companies"},
		func(ctx context.Context, r request, in *control.PageRequest) (*page[org.Company], error) {
			return replyPage(a.Org.ListCompanies(ctx, r.actor, *in))
		})
	register(a, operation{id: "POST /api/companies", policy: control.PolicyAdmin, status: http.StatusCreated, summary: "Create a company"},
		func(ctx context.Context, r request, in *body[org.CompanyDraft]) (*body[org.Company], error) {
			return reply(a.Org.CreateCompany(ctx, r.actor, in.Body))
		})
	plain(a, operation{id: "GET " + company, policy: control.PolicyRead, summary: "Get a company"}, a.Org.GetCompany)
	withBody(a, operation{id: "PATCH " + company, policy: control.PolicyAdmin, summary: "Update a company"}, a.Org.UpdateCompany)
	plain(a, operation{id: "DELETE " + company, policy: control.PolicyAdmin, summary: "Delete a company", description: "Everything in it goes too."}, a.Org.DeleteCompany)

	type activityQuery struct {
		audit.Filter
		control.PageRequest
	}
	register(a, operation{id: "GET " + company + "/activity", policy: control.PolicyRead, summary: "List activity", description: "The log of who changed what and when, newest first."},
		func(ctx context.Context, r request, in *activityQuery) (*page[audit.Entry], error) {
			return replyPage(audit.List(ctx, a.Store, r.actor, r.id(), in.Filter, in.PageRequest))
		})
}
