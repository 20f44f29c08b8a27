package dependents

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store/db"
)

const maxIssues = 20

var openStatuses = []enum.IssueStatus{enum.IssueBacklog, enum.IssueTodo, enum.IssueInProgress, enum.IssueInReview, enum.IssueBlocked}

func (f *search) findNames(ctx context.Context) error {
	if found, err := f.Skills.Get(ctx, f.actor, f.id); err == nil && found.CompanyID == f.companyID {
		f.skillKey = found.Key
	} else if ignoreNotFound(err) != nil {
		return err
	}
	if found, err := f.Connections.GetConnection(ctx, f.actor, f.id); err == nil && found.CompanyID == f.companyID {
		f.connectionName = found.Name
	} else if ignoreNotFound(err) != nil {
		return err
	}
	found, err := f.Secrets.Get(ctx, f.actor, f.id)
	if err == nil && found.CompanyID == f.companyID && f.actor.IsOwnerOrOperator() {
		f.secretKey = found.Key
	}
	return ignoreNotFound(err)
}

func (f *search) isSecretAmong(keys []string) bool {
	return f.secretKey != "" && slices.Contains(keys, f.secretKey)
}

func (f *search) addAgents(ctx context.Context) error {
	agents, err := control.All(ctx, f.actor, f.companyID, f.Org.ListAgents)
	if err != nil {
		return err
	}
	for _, agent := range agents {
		add := func(refers bool, relation string) { f.addIf(refers, "agent", agent.ID, agent.Name, relation) }
		add(f.is(agent.ReportsTo), "reports to it")
		add(slices.Contains(agent.Fallback, org.Fallback{Agent: f.id}), "falls back on it")
		add(slices.Contains(agent.Sandbox.Projects, f.id), "may work in it")
		add(f.isSecretAmong(org.SecretKeys(agent.Env)), "cannot run without it")
		if f.skillKey != "" {
			assigned, err := f.Skills.Assigned(ctx, f.actor, agent.ID)
			if ignoreNotFound(err) != nil {
				return err
			}
			add(slices.ContainsFunc(assigned, func(a skill.Assignment) bool { return a.Key == f.skillKey }), "cannot run without it")
		}
		if f.connectionName != "" {
			grants, err := f.Connections.Grants(ctx, f.actor, agent.ID)
			if ignoreNotFound(err) != nil {
				return err
			}
			add(slices.ContainsFunc(grants, func(g connection.Grant) bool {
				return g.Connection == f.connectionName && g.Effect == connection.Include
			}), "has its tools")
		}
	}
	return nil
}

func (f *search) addRoutines(ctx context.Context) error {
	routines, err := control.All(ctx, f.actor, f.companyID, f.Routines.List)
	for _, r := range routines {
		f.addIf(f.is(r.AssigneeAgentID) || f.is(r.ProjectID), "routine", r.ID, r.Title, "cannot fire without it")
	}
	return err
}

func (f *search) addBudgets(ctx context.Context) error {
	budgets, err := control.All(ctx, f.actor, f.companyID, f.Budgets.List)
	for _, b := range budgets {
		f.addIf(f.is(b.AgentID) || f.is(b.ProjectID), "budget", b.ID, cmp.Or(b.Name, "with no name"), "is deleted with it")
	}
	return err
}

func (f *search) addConnections(ctx context.Context) error {
	connections, err := control.All(ctx, f.actor, f.companyID, f.Connections.ListConnections)
	for _, c := range connections {
		f.addIf(f.is(c.InboundAgentID) || f.is(c.InboundProjectID), "connection", c.ID, c.Name, "brings it issues")
		f.addIf(f.is(c.ConnectorID) || f.isSecretAmong(c.SecretKeys()), "connection", c.ID, c.Name, "cannot work without it")
	}
	return err
}

func (f *search) addForges(ctx context.Context) error {
	forges, err := f.Store.ListForges(ctx, f.companyID, "", control.Highest)
	for _, row := range forges {
		f.addIf(f.is(row.AgentID), "forge", row.ID, row.Name, "brings it issues")
	}
	if err != nil || !slices.ContainsFunc(forges, func(row db.Forge) bool { return row.ID == f.id }) {
		return err
	}
	links, err := f.Store.ListActiveLinksOfForge(ctx, &f.id)
	links = slices.DeleteFunc(links, func(l db.ForgeLink) bool { return l.Role != string(issue.LinkPull) })
	for _, l := range links[:min(len(links), maxIssues)] {
		on, err := issue.Referenced(ctx, f.Store.Queries, f.actor, f.companyID, "id", l.IssueID)
		if ignoreNotFound(err) != nil {
			return err
		}
		f.addIf(err == nil, "issue", on.ID, on.Identifier, "has its pull request there")
	}
	return err
}

func (f *search) addIssues(ctx context.Context) error {
	for _, by := range []struct {
		filter   issue.Filter
		relation string
	}{
		{issue.Filter{AssigneeAgentID: f.id, Status: openStatuses}, "is assigned to it"},
		{issue.Filter{AssigneeUserID: f.id, Status: openStatuses}, "is assigned to them"},
		{issue.Filter{ProjectID: f.id}, "is in it"},
		{issue.Filter{ParentID: f.id}, "is part of it"},
	} {
		page, err := f.Issues.List(ctx, f.actor, f.companyID, by.filter, control.PageRequest{Limit: maxIssues})
		if ignoreNotFound(err) != nil {
			return err
		}
		for _, on := range page.Items {
			f.addIf(true, "issue", on.ID, on.Identifier, by.relation)
		}
	}
	blocker, err := issue.Referenced(ctx, f.Store.Queries, f.actor, f.companyID, "id", f.id)
	if err != nil {
		return ignoreNotFound(err)
	}
	blocked, err := f.Store.ListDependants(ctx, blocker.ID)
	blocked = slices.DeleteFunc(blocked, func(row db.Issue) bool { return row.Status.Closed() || !f.actor.Reaches(row.ProjectID) })
	for _, row := range blocked[:min(len(blocked), maxIssues)] {
		f.addIf(true, "issue", row.ID, row.Identifier, "waits for it")
	}
	return err
}

func (f *search) addUnmergedWork(ctx context.Context) error {
	on, err := issue.Referenced(ctx, f.Store.Queries, f.actor, f.companyID, "id", f.id)
	if err != nil || on.Branch == nil || on.HeadCommit == nil || on.Merged != "" {
		return ignoreNotFound(err)
	}
	relation := "has its work, which is not merged"
	if size := issue.ChangeSizeOf(on); size != nil {
		relation += " (" + size.InWords() + ")"
	}
	f.addIf(true, "branch", on.ID, *on.Branch, relation)
	return nil
}
