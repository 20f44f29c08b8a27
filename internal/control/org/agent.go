package org

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Agent is a named configuration of a provider. Issues are assigned to agents.
type Agent struct {
	ID           string           `json:"id"`
	CompanyID    string           `json:"companyId"`
	Name         string           `json:"name"`
	Role         string           `json:"role"`
	Title        string           `json:"title"`
	ReportsTo    *string          `json:"reportsTo"`
	Status       enum.AgentStatus `json:"status" enum:"active,paused,pending_approval,terminated"`
	APITools     bool             `json:"apiTools"`
	WakeOnDemand bool             `json:"wakeOnDemand"`
	Settings
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// AgentFields holds the fields that AgentDraft and AgentPatch share.
type AgentFields struct {
	Role         *string         `json:"role,omitempty" maxLength:"200"`
	Title        *string         `json:"title,omitempty" maxLength:"200"`
	ReportsTo    jsonx.Clearable `json:"reportsTo,omitzero" doc:"The id of the agent's manager"`
	APITools     *bool           `json:"apiTools,omitempty" doc:"false takes away search_api, call_api and hire_agent"`
	WakeOnDemand *bool           `json:"wakeOnDemand,omitempty" doc:"false: comments and answers do not wake it"`
	SettingsPatch
}

// AgentDraft is an agent to create.
type AgentDraft struct {
	Name string `json:"name" minLength:"1" maxLength:"100" doc:"Unique in the company, in any letter case"`
	AgentFields
}

// AgentPatch changes only the fields that are set.
type AgentPatch struct {
	Name *string `json:"name,omitempty" minLength:"1" maxLength:"100"`
	AgentFields
}

// CreateAgent makes an active agent.
func (s *Service) CreateAgent(ctx context.Context, actor control.Actor, companyID string, in AgentDraft) (Agent, error) {
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Agent, error) {
		return AddAgent(ctx, tx, actor, companyID, store.NewID(), in)
	})
}

// DefaultAgent returns the default values of a new agent's fields, except the provider (see DefaultProvider).
func DefaultAgent() Agent {
	return Agent{Status: enum.AgentActive, APITools: true, WakeOnDemand: true, Settings: defaultSettings()}
}

// AddAgent is CreateAgent inside the caller's transaction.
func AddAgent(ctx context.Context, tx *store.Tx, actor control.Actor, companyID, id string, in AgentDraft) (Agent, error) {
	agent := DefaultAgent()
	agent.ID, agent.CompanyID = id, companyID
	agent, err := patchAgent(ctx, tx, actor, agent, AgentPatch{Name: &in.Name, AgentFields: in.AgentFields})
	if err != nil {
		return Agent{}, err
	}
	return agent.redactedFor(actor), audit.Record(ctx, tx, actor, agent.subject(), "created", audit.Named{Name: agent.Name})
}

// UpdateAgent changes an agent. A live run keeps the settings that it started with, except apiTools.
func (s *Service) UpdateAgent(ctx context.Context, actor control.Actor, id string, patch AgentPatch) (Agent, error) {
	return control.Change(ctx, s.Store, actor, FindAgent(actor, id), func(ctx context.Context, tx *store.Tx, agent Agent) (Agent, error) {
		return ChangeAgent(ctx, tx, actor, agent, patch)
	})
}

// ChangeAgent is UpdateAgent inside the transaction that found the agent.
func ChangeAgent(ctx context.Context, tx *store.Tx, actor control.Actor, agent Agent, patch AgentPatch) (Agent, error) {
	agent, err := patchAgent(ctx, tx, actor, agent, patch)
	if err != nil {
		return Agent{}, err
	}
	return agent.redactedFor(actor), audit.RecordUpdate(ctx, tx, actor, agent.subject(), patch)
}

func patchAgent(ctx context.Context, tx *store.Tx, actor control.Actor, agent Agent, patch AgentPatch) (Agent, error) {
	before := agent.Settings
	if err := agent.apply(actor, patch.SettingsPatch); err != nil {
		return Agent{}, err
	}
	ptr.SetFields(&agent, patch)
	if err := checkName(ctx, tx, &agent); err != nil {
		return Agent{}, err
	}
	if err := secret.Require(ctx, tx.Queries, agent.CompanyID, SecretKeys(agent.Env), SecretKeys(before.Env)); err != nil {
		return Agent{}, err
	}
	if patch.Fallback != nil {
		if err := checkFallback(ctx, tx, actor, &agent, before.Fallback); err != nil {
			return Agent{}, err
		}
	}
	if patch.Sandbox != nil {
		var err error
		if agent.Sandbox.Projects, err = checkProjects(ctx, tx, agent.CompanyID, patch.Sandbox.Projects); err != nil {
			return Agent{}, err
		}
		if err := notice.HostsChanged(ctx, tx, agent.ID, agent.Sandbox.Allow); err != nil {
			return Agent{}, err
		}
	}
	if patch.ReportsTo.Given {
		agent.ReportsTo = ptr.NonZero(control.CleanID(ptr.Value(patch.ReportsTo.Value)))
		if err := checkManagers(ctx, tx, agent); err != nil {
			return Agent{}, err
		}
	}
	return saveAgent(ctx, tx, agent)
}

func checkName(ctx context.Context, tx *store.Tx, agent *Agent) (err error) {
	if agent.Name, err = control.Name("name", agent.Name); err != nil {
		return err
	}
	namesake, err := tx.GetAgentByName(ctx, agent.CompanyID, NameKey(agent.Name))
	switch {
	case store.IsNoRows(err):
		return nil
	case err == nil && namesake.ID != agent.ID:
		return fault.New(fault.Conflict, "an agent is named %s already; choose another name", namesake.Name)
	}
	return err
}

// checkManagers verifies that the agent's chain of managers stays in its company and has no cycle.
func checkManagers(ctx context.Context, tx *store.Tx, agent Agent) error {
	for next := agent.ReportsTo; next != nil; {
		if *next == agent.ID {
			return fault.New(fault.Invalid, "reportsTo would make the agent its own manager")
		}
		manager, err := tx.GetAgent(ctx, *next)
		if err := control.CheckReference("reportsTo", "agent", manager.CompanyID == agent.CompanyID, err); err != nil {
			return err
		}
		next = manager.ReportsTo
	}
	return nil
}

func saveAgent(ctx context.Context, tx *store.Tx, a Agent) (Agent, error) {
	row, err := tx.SaveAgent(ctx, db.SaveAgentParams{
		ID: a.ID, CompanyID: a.CompanyID, Name: a.Name, NameKey: NameKey(a.Name), Role: a.Role, Title: a.Title, ReportsTo: a.ReportsTo,
		Status: a.Status, APITools: a.APITools, WakeOnDemand: a.WakeOnDemand, Settings: jsonx.Encode(a.Settings), Now: tx.Now,
	})
	if err != nil {
		return Agent{}, err
	}
	return viewAgent(row)
}

// NameKey normalizes a name for comparison: names that differ only in letter case are the same.
func NameKey(name string) string { return strings.ToLower(name) }

// GetAgent returns one agent.
func (s *Service) GetAgent(ctx context.Context, actor control.Actor, id string) (Agent, error) {
	agent, _, err := FindAgent(actor, id)(ctx, s.Store.Queries)
	return agent.redactedFor(actor), err
}

// ListAgents returns a company's agents, oldest first.
func (s *Service) ListAgents(
	ctx context.Context, actor control.Actor, companyID string, p control.PageRequest,
) (control.Page[Agent], error) {
	return control.List(ctx, s.Store, actor, companyID, p, control.MapRows(s.Store.ListAgents, viewAgent),
		func(agent Agent) (Agent, string) { return agent.redactedFor(actor), agent.ID })
}

// DeleteAgent removes an agent that has no live run. Its issues lose their assignee, and its runs stay.
func (s *Service) DeleteAgent(ctx context.Context, actor control.Actor, id string) (Agent, error) {
	return control.Change(ctx, s.Store, actor, FindAgent(actor, id), func(ctx context.Context, tx *store.Tx, agent Agent) (Agent, error) {
		if err := refuseWhileLive(ctx, tx, agent.CompanyID, agent.ID); err != nil {
			return Agent{}, err
		}
		if err := tx.DeleteAgent(ctx, agent.ID); err != nil {
			return Agent{}, err
		}
		if err := forgetFallback(ctx, tx, agent); err != nil {
			return Agent{}, err
		}
		if err := notice.Clear(ctx, tx, agent.ID, notice.NoCredit); err != nil {
			return Agent{}, err
		}
		return agent.redactedFor(actor), audit.Record(ctx, tx, actor, agent.subject(), "deleted", audit.Named{Name: agent.Name})
	})
}

// FindAgent returns a Finder that looks up an agent for the actor. The id "me" refers to the calling agent.
func FindAgent(actor control.Actor, id string) control.Finder[Agent] {
	if id == "me" {
		id = actor.AgentID
	}
	return func(ctx context.Context, q *db.Queries) (Agent, string, error) {
		row, err := q.GetAgent(ctx, control.CleanID(id))
		if err := actor.Visible("agent", row.CompanyID, err); err != nil {
			return Agent{}, "", err
		}
		agent, err := viewAgent(row)
		return agent, row.CompanyID, err
	}
}

// redactedFor hides the plain-text values in Env from everyone but the operator, since people do put API keys there.
// It also hides the projects that are outside the actor's reach.
func (a Agent) redactedFor(actor control.Actor) Agent {
	if actor.Operator {
		return a
	}
	env := make(map[string]EnvValue, len(a.Env))
	for name, value := range a.Env {
		env[name] = EnvValue{Text: "[hidden]", Secret: value.Secret}
	}
	a.Env = env
	a.Sandbox.Projects = slices.DeleteFunc(slices.Clone(a.Sandbox.Projects), func(id string) bool { return !actor.Reaches(&id) })
	return a
}

func (a Agent) subject() audit.Subject {
	return audit.Subject{CompanyID: a.CompanyID, Type: "agent", ID: a.ID}
}

func viewAgent(row db.Agent) (Agent, error) {
	settings, err := decodeSettings(row.Settings)
	return Agent{
		ID: row.ID, CompanyID: row.CompanyID, Name: row.Name, Role: row.Role, Title: row.Title, ReportsTo: row.ReportsTo,
		Status: row.Status, APITools: row.APITools, WakeOnDemand: row.WakeOnDemand, Settings: settings,
		CreatedAt: store.Time(row.CreatedAt), UpdatedAt: store.Time(row.UpdatedAt),
	}, err
}
