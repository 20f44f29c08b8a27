package org

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store/db"
)

// CheckDelegation stops an agent from leaving its sandbox by giving work to an agent that reaches more. It may do so only if
// a person has put the two in one team, under the same top manager. The agents that `belay do` makes for one task's flags
// are in no team.
func CheckDelegation(ctx context.Context, q *db.Queries, actor control.Actor, agentID string) error {
	if !actor.IsAgent() || actor.AgentID == agentID {
		return nil
	}
	giver, giversTop, err := agentAndTopManager(ctx, q, actor, actor.AgentID)
	if err != nil {
		return err
	}
	taker, takersTop, err := agentAndTopManager(ctx, q, actor, agentID)
	if err != nil || giversTop == takersTop || giver.Sandbox.covers(taker.Sandbox) {
		return err
	}
	return fault.New(fault.AdminRestricted, "%s reaches hosts or projects that you do not, and is not in your team; ask a person, "+
		"who can give it the work or set reportsTo", taker.Name)
}

func agentAndTopManager(ctx context.Context, q *db.Queries, actor control.Actor, id string) (agent Agent, topID string, err error) {
	agent, _, err = FindAgent(actor, id)(ctx, q)
	top := agent
	for err == nil && top.ReportsTo != nil {
		top, _, err = FindAgent(actor, *top.ReportsTo)(ctx, q)
	}
	return agent, top.ID, err
}

// covers reports whether s reaches every host and project that other does.
func (s SandboxPaths) covers(other SandboxPaths) bool {
	includes := func(all, some []string) bool {
		return !slices.ContainsFunc(some, func(entry string) bool { return !slices.Contains(all, entry) })
	}
	hosts := s.Network == enum.NetworkOpen || other.Network == enum.NetworkNone || s.Network == other.Network && includes(s.Allow, other.Allow)
	return hosts && includes(s.Projects, other.Projects)
}
