package team

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/install"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
)

// live is a company's current state in the form of belay.yaml entries, as the actor sees it. Every field is set, and
// references use names in place of ids.
type live struct {
	// fingerprint is the result of fingerprintOf, computed before the rest of this state was read. Comparing it with a later
	// fingerprint therefore detects any change during or after the read.
	fingerprint string
	// names maps the id of each agent, project and connector to its name.
	names map[string]string

	projects    []existing[issue.ProjectDraft]
	skills      []liveSkill
	connectors  []install.Connector
	connections []liveConnection
	agents      []liveAgent
	routines    []liveRoutine
	budgets     []existing[teamfile.Budget]
	forges      []existing[teamfile.Forge]
	allowance   budget.AllowancePatch
}

// existing is an entry that the company already has, with its id.
type existing[T any] struct {
	id    string
	entry T
}

type liveSkill struct {
	skill.Skill
	// history has the newest version first.
	history []skill.StoredVersion
}

type liveConnection struct {
	existing[teamfile.Connection]
	openAPIDigest string
}

type liveAgent struct {
	existing[teamfile.Agent]
	status       enum.AgentStatus
	instructions org.Revision
	files        manifest.Bundle
	skills       []skill.Assignment
}

type liveRoutine struct {
	existing[teamfile.Routine]
	triggers []existing[routine.TriggerDraft]
}

func (l *live) nameOf(id *string) string { return l.names[ptr.Value(id)] }

func (l *live) skill(key string) liveSkill {
	if at := slices.IndexFunc(l.skills, func(s liveSkill) bool { return s.Key == key }); at >= 0 {
		return l.skills[at]
	}
	return liveSkill{}
}

// version returns the skill's version with this id, or the zero value.
func (s liveSkill) version(id string) skill.StoredVersion {
	if at := slices.IndexFunc(s.history, func(k skill.StoredVersion) bool { return k.ID == id }); at >= 0 {
		return s.history[at]
	}
	return skill.StoredVersion{}
}

func agentEntry(agent org.Agent, manager string) teamfile.Agent {
	entry := jsonx.Convert[teamfile.Agent](agent)
	entry.ReportsTo = jsonx.SetTo(manager)
	return entry
}

func connectionEntry(connection connection.Connection) teamfile.Connection {
	entry := jsonx.Convert[teamfile.Connection](connection)
	entry.InboundAgentID, entry.InboundProjectID = jsonx.Clearable{}, jsonx.Clearable{}
	return entry
}

func (s *Service) load(ctx context.Context, actor control.Actor, companyID string) (l *live, err error) {
	l = &live{names: map[string]string{}}
	if l.fingerprint, err = fingerprintOf(ctx, s.Store.Queries, companyID); err != nil {
		return nil, err
	}
	for _, part := range []func(context.Context, control.Actor, string, *live) error{
		s.loadProjects, s.loadSkills, s.loadAgents, s.loadConnections, s.loadWork, s.loadForges, s.loadAllowance,
	} {
		if err := part(ctx, actor, companyID, l); err != nil {
			// The error may come from a concurrent change, such as a delete between a list and a get. If so, report errStale
			// instead.
			return nil, cmp.Or(requireFingerprint(ctx, s.Store.Queries, companyID, l.fingerprint), err)
		}
	}
	return l, nil
}

func (s *Service) loadProjects(ctx context.Context, actor control.Actor, companyID string, l *live) error {
	projects, err := control.All(ctx, actor, companyID, s.Issues.ListProjects)
	for _, brief := range projects {
		project, err := s.Issues.GetProject(ctx, actor, brief.ID)
		if err != nil {
			return err
		}
		l.names[project.ID] = project.Name
		l.projects = append(l.projects, existing[issue.ProjectDraft]{
			project.ID, jsonx.Convert[issue.ProjectDraft](project),
		})
	}
	return err
}

func (s *Service) loadSkills(ctx context.Context, actor control.Actor, companyID string, l *live) error {
	skills, err := control.All(ctx, actor, companyID, s.Skills.List)
	for _, one := range skills {
		history, err := skill.History(ctx, s.Store.Queries, one.ID)
		if err != nil {
			return err
		}
		l.skills = append(l.skills, liveSkill{one, history})
	}
	return err
}

func (s *Service) loadAgents(ctx context.Context, actor control.Actor, companyID string, l *live) error {
	agents, err := control.All(ctx, actor, companyID, s.Org.ListAgents)
	for _, agent := range agents {
		l.names[agent.ID] = agent.Name
	}
	for i := 0; i < len(agents) && err == nil; i++ {
		projects := mapSlice(agents[i].Sandbox.Projects, func(id string) string { return l.names[id] })
		agents[i].Sandbox.Projects = slices.Sorted(slices.Values(projects))
		for j, entry := range agents[i].Fallback {
			agents[i].Fallback[j].Agent = l.names[entry.Agent]
		}
		a := liveAgent{
			existing: existing[teamfile.Agent]{agents[i].ID, agentEntry(agents[i], l.nameOf(agents[i].ReportsTo))}, status: agents[i].Status,
		}
		if a.instructions, a.files, err = org.CurrentInstructions(ctx, s.Store.Queries, a.id); err == nil {
			a.skills, err = s.Skills.Assigned(ctx, actor, a.id)
		}
		if err == nil {
			a.entry.Grants, err = s.Access.Grants(ctx, actor, a.id)
		}
		l.agents = append(l.agents, a)
	}
	return err
}

func (s *Service) loadConnections(ctx context.Context, actor control.Actor, companyID string, l *live) (err error) {
	if l.connectors, err = control.All(ctx, actor, companyID, s.Connectors.List); err != nil {
		return err
	}
	for _, connector := range l.connectors {
		l.names[connector.ID] = connector.Name
	}
	connections, err := control.All(ctx, actor, companyID, s.Access.ListConnections)
	for _, brief := range connections {
		c, err := s.Access.GetConnection(ctx, actor, brief.ID)
		if err != nil {
			return err
		}
		entry := connectionEntry(c)
		entry.Connector = l.nameOf(c.ConnectorID)
		entry.InboundAgent, entry.InboundProject = l.nameOf(c.InboundAgentID), l.nameOf(c.InboundProjectID)
		l.connections = append(l.connections, liveConnection{existing[teamfile.Connection]{c.ID, entry}, c.OpenAPIDigest})
	}
	return err
}

func (s *Service) loadWork(ctx context.Context, actor control.Actor, companyID string, l *live) error {
	routines, err := control.All(ctx, actor, companyID, s.Routines.List)
	if err != nil {
		return err
	}
	for _, brief := range routines {
		whole, err := s.Routines.Get(ctx, actor, brief.ID)
		if err != nil {
			return err
		}
		r := liveRoutine{existing: existing[teamfile.Routine]{whole.ID, jsonx.Convert[teamfile.Routine](whole)}}
		r.entry.AssigneeAgentID, r.entry.ProjectID = jsonx.Clearable{}, jsonx.Clearable{}
		r.entry.Assignee, r.entry.Project = l.nameOf(whole.AssigneeAgentID), l.nameOf(whole.ProjectID)
		triggers, err := control.All(ctx, actor, whole.ID, s.Routines.ListTriggers)
		if err != nil {
			return err
		}
		for _, t := range triggers {
			r.triggers = append(r.triggers, existing[routine.TriggerDraft]{
				t.ID, withDefaults(jsonx.Convert[routine.TriggerDraft](t), triggerDefaults(t.Kind)),
			})
		}
		l.routines = append(l.routines, r)
	}
	budgets, err := control.All(ctx, actor, companyID, s.Budgets.List)
	for _, b := range budgets {
		entry := jsonx.Convert[teamfile.Budget](b)
		entry.Agent, entry.Project = l.nameOf(b.AgentID), l.nameOf(b.ProjectID)
		l.budgets = append(l.budgets, existing[teamfile.Budget]{b.ID, entry})
	}
	return err
}

func (s *Service) loadAllowance(ctx context.Context, actor control.Actor, companyID string, l *live) error {
	company, err := s.Org.GetCompany(ctx, actor, companyID)
	l.allowance = jsonx.Convert[budget.AllowancePatch](company.Allowance)
	return err
}
