package route

import (
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/dependents"
	"github.com/belay/belay/internal/control/org"
)

// Companies and their activity logs.
var (
	ListCompanies  = List[org.Company]("/api/companies")
	CreateCompany  = Post[org.CompanyDraft, org.Company]("/api/companies")
	GetCompany     = Get[org.Company](company)
	UpdateCompany  = Patch[org.CompanyPatch, org.Company](company)
	DeleteCompany  = Delete[org.Company](company)
	ListDependents = GetBy[dependents.Query, []dependents.Dependent](company + "/dependents")
	ListActivity   = ListBy[ActivityQuery, audit.Entry](company + "/activity")
)

// ActivityQuery selects entries of the activity log.
type ActivityQuery struct {
	audit.Filter
	control.PageRequest
}
