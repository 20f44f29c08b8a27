package connection

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// The effects of a grant.
const (
	Include = "include"
	Exclude = "exclude"
)

const maxGrants = 1000

// Grant gives an agent some of a connection's tools, or takes them away.
type Grant struct {
	Effect     string `json:"effect" enum:"include,exclude"`
	Connection string `json:"connection" maxLength:"100" doc:"Its name or id"`
	Tool       string `json:"tool,omitempty" maxLength:"1000" doc:"A tool's name, with or without the prefix, in which * is any text; by default all"`
	Risk       string `json:"risk,omitempty" enum:"read,write,destructive" doc:"Only the tools of exactly this risk"`
}

// SetGrants replaces an agent's grants. Runs that are already live lose a revoked tool at once.
func (s *Service) SetGrants(ctx context.Context, actor control.Actor, agentID string, grants []Grant) ([]Grant, error) {
	return control.Change(ctx, s.Store, actor, org.FindAgent(actor, agentID),
		func(ctx context.Context, tx *store.Tx, agent org.Agent) ([]Grant, error) {
			return ReplaceGrants(ctx, tx, actor, agent, grants)
		})
}

// ReplaceGrants is like SetGrants, but runs in tx and does no access check. The caller must have loaded the agent in tx.
func ReplaceGrants(ctx context.Context, tx *store.Tx, actor control.Actor, agent org.Agent, grants []Grant) ([]Grant, error) {
	if len(grants) > maxGrants {
		return nil, fault.New(fault.TooLarge, "an agent has at most %d grants; use * in a tool's name", maxGrants)
	}
	if err := tx.ClearGrants(ctx, agent.ID); err != nil {
		return nil, err
	}
	for i, grant := range grants {
		to, err := tx.GetConnectionByName(ctx, agent.CompanyID, strings.ToLower(strings.TrimSpace(grant.Connection)))
		if store.IsNoRows(err) {
			to, err = tx.GetConnection(ctx, control.CleanID(grant.Connection))
		}
		if err := control.CheckReference("connection", "connection", to.CompanyID == agent.CompanyID, err); err != nil {
			return nil, err
		}
		if err := tx.InsertGrant(ctx, db.InsertGrantParams{
			AgentID: agent.ID, Position: int64(i), Effect: grant.Effect, ConnectionID: to.ID, Tool: strings.TrimSpace(grant.Tool), Risk: grant.Risk,
		}); err != nil {
			return nil, err
		}
	}
	stored, err := GrantsOf(ctx, tx.Queries, agent.ID)
	if err != nil {
		return nil, err
	}
	return stored, audit.Record(ctx, tx, actor, audit.Subject{
		CompanyID: agent.CompanyID, Type: "agent", ID: agent.ID,
	}, "tools_granted", struct {
		Grants []Grant `json:"grants"`
	}{stored})
}

// Grants returns an agent's grants.
func (s *Service) Grants(ctx context.Context, actor control.Actor, agentID string) ([]Grant, error) {
	agent, _, err := org.FindAgent(actor, agentID)(ctx, s.Store.Queries)
	if err != nil {
		return nil, err
	}
	return GrantsOf(ctx, s.Store.Queries, agent.ID)
}

// GrantsOf is like Grants, but does no access check.
func GrantsOf(ctx context.Context, q *db.Queries, agentID string) ([]Grant, error) {
	rows, err := q.ListGrants(ctx, agentID)
	grants := make([]Grant, len(rows))
	for i, row := range rows {
		grants[i] = Grant{Effect: row.Effect, Connection: row.ConnectionName, Tool: row.Tool, Risk: row.Risk}
	}
	return grants, err
}

// MatchesTool reports whether the pattern of a grant or a rule matches either of a tool's names. An empty pattern matches all.
func MatchesTool(pattern, name, exposedName string) bool {
	// An earlier version stored patterns with the spaces around them.
	return pattern == "" || matchGlob(pattern, name) || matchGlob(strings.TrimSpace(pattern), name) ||
		matchGlob(strings.TrimSpace(pattern), exposedName)
}

// granted is true if some grant includes a tool and none excludes it.
func granted(grants []db.ListGrantsRow, connectionID, name, exposedName, risk string) (included bool) {
	for _, g := range grants {
		if g.ConnectionID != connectionID || g.Risk != "" && g.Risk != risk || !MatchesTool(g.Tool, name, exposedName) {
			continue
		}
		if g.Effect == Exclude {
			return false
		}
		included = true
	}
	return included
}
