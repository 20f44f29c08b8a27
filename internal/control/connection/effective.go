package connection

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store/db"
)

// Access says what happens when an agent calls a tool.
type Access string

// The values of Access.
const (
	AccessAllowed     Access = "allowed"
	AccessConditional Access = "conditional"
	AccessApproval    Access = "approval"
	AccessQuarantined Access = "quarantined"
	AccessDenied      Access = "denied"
)

// EffectiveTool is a tool of a connection that one of an agent's grants includes.
type EffectiveTool struct {
	Name   string `json:"name" doc:"The name that agents call"`
	Risk   string `json:"risk" enum:"read,write,destructive"`
	Access Access `json:"access" enum:"allowed,conditional,approval,quarantined,denied" doc:"conditional: a rule looks at the arguments"`
}

// EffectiveTools is what an agent's grants and the connections' rules come to.
type EffectiveTools struct {
	Tools     []EffectiveTool    `json:"tools"`
	Unmatched []Grant            `json:"unmatched" doc:"The grants that match no tool, and so do nothing"`
	Omitted   []manifest.Omitted `json:"omitted" doc:"The connections that a new run may not get, and why"`
	Approvals []Approval         `json:"approvals" doc:"Those that cover later calls: from now on, or on an issue that is open"`
}

// EffectiveTools works out what an agent can call in standard mode, on an issue that the actor is responsible for.
func (s *Service) EffectiveTools(ctx context.Context, actor control.Actor, agentID string) (EffectiveTools, error) {
	result := EffectiveTools{Tools: []EffectiveTool{}, Unmatched: []Grant{}, Omitted: []manifest.Omitted{}, Approvals: []Approval{}}
	agent, _, err := org.FindAgent(actor, agentID)(ctx, s.Store.Queries)
	if err != nil {
		return result, err
	}
	grants, err := s.Store.ListGrants(ctx, agent.ID)
	if err != nil {
		return result, err
	}
	standing, err := s.Store.ListStandingApprovals(ctx, agent.ID)
	if err != nil {
		return result, err
	}
	for _, row := range standing {
		if actor.VisibleInReach(ctx, s.Store.Queries, "approval", row, row.CompanyID, nil) == nil {
			result.Approvals = append(result.Approvals, view(row))
		}
	}
	scope, done := RunScope{AgentID: agent.ID, Mode: enum.ModeStandard, ResponsibleUserID: actor.Responsible()}, map[string]bool{}
	for _, g := range grants {
		if done[g.ConnectionID] {
			continue
		}
		done[g.ConnectionID] = true
		own := slices.DeleteFunc(slices.Clone(grants), func(other db.ListGrantsRow) bool { return other.ConnectionID != g.ConnectionID })
		if err := s.addEffective(ctx, scope, own, standing, &result); err != nil {
			return result, err
		}
	}
	slices.SortFunc(result.Tools, func(a, b EffectiveTool) int { return strings.Compare(a.Name, b.Name) })
	return result, nil
}

// addEffective adds the outcome of an agent's grants of one connection.
func (s *Service) addEffective(
	ctx context.Context, scope RunScope, grants []db.ListGrantsRow, standing standingApprovals, result *EffectiveTools,
) error {
	row, err := s.Store.GetConnection(ctx, grants[0].ConnectionID)
	if err != nil {
		return err
	}
	config, err := s.configOf(row.ID, row.Config)
	if err != nil {
		return err
	}
	reason, err := s.omitReason(ctx, scope, row, config)
	if err != nil {
		return err
	}
	if reason != "" {
		result.Omitted = append(result.Omitted, manifest.Omitted{Connection: row.Name, Reason: reason})
	}
	tools, err := s.Store.ListConnectionTools(ctx, row.ID)
	if err != nil {
		return err
	}
	matched := make([]bool, len(grants))
	for _, tool := range tools {
		// A new tool has no risk until it is accepted.
		risk, included := cmp.Or(config.riskOf(tool.Name, tool.ExposedName, tool.Risk), connector.RiskDestructive), false
		for i, g := range grants {
			if tool.Present && (g.Risk == "" || g.Risk == risk) && MatchesTool(g.Tool, tool.Name, tool.ExposedName) {
				matched[i], included = true, included || g.Effect == Include
			}
		}
		if !included {
			continue
		}
		access := AccessDenied
		if granted(grants, row.ID, tool.Name, tool.ExposedName, risk) {
			access = accessUnder(config.Rules, tool, risk, func(marking []Rule) bool {
				owner := ownerFor(config, scope.AgentID, scope.ResponsibleUserID)
				return standing.coverAlways(toolDigest(row.ID, config.Reach, tool.SeenDigest, owner, marking))
			})
		}
		result.Tools = append(result.Tools, EffectiveTool{Name: tool.ExposedName, Risk: risk, Access: access})
	}
	for i, g := range grants {
		if !matched[i] && row.Listed {
			result.Unmatched = append(result.Unmatched, Grant{Effect: g.Effect, Connection: g.ConnectionName, Tool: g.Tool, Risk: g.Risk})
		}
	}
	return nil
}

// accessUnder returns the access to a granted tool.
func accessUnder(rules []Rule, tool db.ConnectionTool, risk string, isApproved func(marking []Rule) bool) Access {
	var marking []Rule
	var conditional bool
	for _, rule := range rules {
		switch {
		case !MatchesTool(rule.Tool, tool.Name, tool.ExposedName):
		case rule.Argument+rule.Matches+rule.Unless != "":
			conditional = true
		case rule.Effect == effectDeny:
			return AccessDenied
		default:
			marking = append(marking, rule)
		}
	}
	switch {
	case quarantined(tool):
		return AccessQuarantined
	case (risk == connector.RiskDestructive || len(marking) > 0) && !isApproved(marking):
		return AccessApproval
	case conditional:
		return AccessConditional
	}
	return AccessAllowed
}

// viewWithTools is viewConnection with the count of quarantined tools, and a warning for each rule that matches no tool.
func viewWithTools(ctx context.Context, q *db.Queries, actor control.Actor, row db.Connection) (Connection, error) {
	c, err := viewConnection(actor, row)
	if err != nil {
		return c, err
	}
	if c.Quarantined, err = q.CountQuarantinedTools(ctx, row.ID); err != nil || len(c.Rules) == 0 || !row.Listed {
		return c, err
	}
	tools, err := q.ListConnectionTools(ctx, row.ID)
	for i, rule := range c.Rules {
		if !slices.ContainsFunc(tools, func(t db.ConnectionTool) bool { return t.Present && MatchesTool(rule.Tool, t.Name, t.ExposedName) }) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("rule %d does nothing: no tool is named %.100q", i+1, rule.Tool))
		}
	}
	return c, err
}
