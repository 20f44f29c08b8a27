package spend

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Filter selects the usage to report, and says how to group it. An empty field matches all usage.
type Filter struct {
	From      string   `query:"from" doc:"The first UTC day, as in 2027-01-31"`
	To        string   `query:"to" doc:"The last UTC day"`
	GroupBy   []string `query:"groupBy" enum:"agent,project,issue,model,day" doc:"One or more, separated by commas"`
	AgentID   string   `query:"agentId"`
	ProjectID string   `query:"projectId"`
}

// Report is a company's usage.
type Report struct {
	Total  Totals  `json:"total"`
	Groups []Group `json:"groups" doc:"By day, then the costliest first. Empty without groupBy"`
}

// Group is the usage for one combination of the groupBy keys. Keys that are not in groupBy are null.
type Group struct {
	Day         *string `json:"day"`
	AgentID     *string `json:"agentId"`
	AgentName   *string `json:"agentName" doc:"null once the agent is deleted"`
	ProjectID   *string `json:"projectId" doc:"null for issues in no project"`
	ProjectName *string `json:"projectName" doc:"null once the project is deleted"`
	Model       *string `json:"model" doc:"null if neither the provider nor the agent named one"`
	// A report that is not by issue leaves these out.
	IssueID         string `json:"issueId,omitempty" doc:"Only with groupBy=issue. The issue may have been deleted"`
	IssueIdentifier string `json:"issueIdentifier,omitempty"`
	Totals
}

// Usage sums a company's ledger.
func (s *Service) Usage(ctx context.Context, actor control.Actor, companyID string, filter Filter) (Report, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Report{}, err
	}
	query, err := filter.query(companyID)
	if err != nil {
		return Report{}, err
	}
	query.Reach = string(actor.Reach())
	rows, err := s.sums(ctx, query, slices.Contains(filter.GroupBy, "issue"))
	if err != nil {
		return Report{}, err
	}
	slices.SortFunc(rows, func(a, b ledgerSum) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(b.CostMicros, a.CostMicros),
			cmp.Compare(amountOf(b.SumSpendRow).Tokens(), amountOf(a.SumSpendRow).Tokens()),
			cmp.Compare(a.issueID+a.AgentID+a.ProjectID+a.Model, b.issueID+b.AgentID+b.ProjectID+b.Model))
	})
	var total Amount
	groups, names := []Group{}, map[string]string{"": ""}
	for _, row := range rows {
		amount := amountOf(row.SumSpendRow)
		total.Add(amount)
		if len(filter.GroupBy) == 0 || amount == (Amount{}) {
			continue
		}
		if err := s.cacheNames(ctx, names, row.SumSpendRow); err != nil {
			return Report{}, err
		}
		group := Group{
			AgentID: ptr.NonZero(row.AgentID), AgentName: ptr.NonZero(names[row.AgentID]), Model: ptr.NonZero(row.Model),
			ProjectID: ptr.NonZero(row.ProjectID), ProjectName: ptr.NonZero(names[row.ProjectID]), Totals: amount.Totals(),
			IssueID: row.issueID, IssueIdentifier: row.issueIdentifier,
		}
		if query.ByDay {
			group.Day = new(store.Time(row.Day).Format(time.DateOnly))
		}
		groups = append(groups, group)
	}
	return Report{total.Totals(), groups}, nil
}

func (f Filter) query(companyID string) (db.SumSpendParams, error) {
	from, badFrom := time.Parse(time.DateOnly, cmp.Or(f.From, "0001-01-01"))
	to, badTo := time.Parse(time.DateOnly, cmp.Or(f.To, "9999-12-31"))
	switch {
	case badFrom != nil || badTo != nil:
		return db.SumSpendParams{}, fault.New(fault.Invalid, "from and to are UTC days; write them as in 2027-01-31")
	case to.Before(from):
		return db.SumSpendParams{}, fault.New(fault.Invalid, "to is before from; swap them")
	}
	by := func(key string) bool { return slices.Contains(f.GroupBy, key) }
	return db.SumSpendParams{
		CompanyID: companyID, AgentID: control.CleanID(f.AgentID), ProjectID: control.CleanID(f.ProjectID),
		Since: from.UnixMilli(), Until: to.AddDate(0, 0, 1).UnixMilli(),
		ByDay: by("day"), ByAgent: by("agent"), ByProject: by("project"), ByModel: by("model"),
	}, nil
}

func (s *Service) cacheNames(ctx context.Context, names map[string]string, row db.SumSpendRow) error {
	if _, known := names[row.AgentID]; !known {
		agent, err := s.Store.GetAgent(ctx, row.AgentID)
		names[row.AgentID] = agent.Name
		if err != nil && !store.IsNoRows(err) {
			return err
		}
	}
	if _, known := names[row.ProjectID]; !known {
		project, err := s.Store.GetProjectBrief(ctx, row.ProjectID)
		names[row.ProjectID] = project.Name
		if err != nil && !store.IsNoRows(err) {
			return err
		}
	}
	return nil
}
