package team

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

var errStale = fault.New(fault.Conflict, "the company was changed meanwhile, so nothing was done; run the command again")

// fingerprintOf returns a digest of all the configuration that a plan depends on, to detect concurrent changes. It excludes
// state that changes as agents work, such as spend, connection health and routine firings.
func fingerprintOf(ctx context.Context, q *db.Queries, companyID string) (string, error) {
	sum := sha256.New()
	var failure error
	add := func(v any, err error) {
		if err == nil {
			err = json.NewEncoder(sum).Encode(v)
		}
		if failure == nil {
			failure = err
		}
	}
	company, err := q.GetCompany(ctx, companyID)
	add(company.AllowanceLimits, err)
	add(q.ListProjects(ctx, db.ListProjectsParams{CompanyID: companyID, Max: control.Highest}))
	add(q.ListSkills(ctx, companyID, "", control.Highest))
	add(q.ListConnectors(ctx, companyID, "", control.Highest))
	agents, err := q.ListAgents(ctx, companyID, "", control.Highest)
	add(agents, err)
	for _, agent := range agents {
		revision, _, err := org.CurrentInstructions(ctx, q, agent.ID)
		add(revision, err)
		skills, err := q.ListAgentSkills(ctx, agent.ID)
		add(slices.SortedFunc(slices.Values(skills), func(a, b db.AgentSkill) int { return strings.Compare(a.Key, b.Key) }), err)
		add(q.ListGrants(ctx, agent.ID))
	}
	secrets, err := q.ListSecrets(ctx, companyID, "", control.Highest)
	add(mapSlice(secrets, func(s db.Secret) any { return s.Key }), err)
	connections, err := q.ListConnections(ctx, companyID, "", control.Highest)
	add(mapSlice(connections, func(c db.Connection) any { return []string{c.ID, c.Name, c.Config} }), err)
	forges, err := q.ListForges(ctx, companyID, "", control.Highest)
	add(mapSlice(forges, func(f db.Forge) any { return forgeEntry(f, ptr.Value(f.AgentID)) }), err)
	budgets, err := q.ListBudgets(ctx, db.ListBudgetsParams{CompanyID: companyID, Max: control.Highest})
	add(mapSlice(budgets, func(b db.Budget) any {
		return []any{b.ID, b.Name, b.Period, b.LimitTokens, b.LimitRuns, b.LimitCostMicros}
	}), err)
	routines, err := q.ListRoutines(ctx, db.ListRoutinesParams{CompanyID: companyID, Max: control.Highest})
	add(len(routines), err)
	for _, r := range routines {
		r.Routine.LastIssueID = nil
		triggers, err := q.ListRoutineTriggers(ctx, r.Routine.ID, "", control.Highest)
		add([]any{
			r, mapSlice(triggers, func(t db.RoutineTrigger) any { return []any{t.ID, t.Label, t.Enabled, t.CronExpression, t.Timezone} }),
		}, err)
	}
	return string(sum.Sum(nil)), failure
}

func mapSlice[T, R any](items []T, of func(T) R) []R {
	results := make([]R, len(items))
	for i, item := range items {
		results[i] = of(item)
	}
	return results
}

func requireFingerprint(ctx context.Context, q *db.Queries, companyID, fingerprint string) error {
	now, err := fingerprintOf(ctx, q, companyID)
	if err == nil && now != fingerprint {
		return errStale
	}
	return err
}

// lockedTools returns a connection's entry for the lock: a digest of its accepted tools. It returns an empty entry if the
// tools have never been listed.
func lockedTools(ctx context.Context, q *db.Queries, companyID, name string) (locked teamfile.Locked, err error) {
	row, err := q.GetConnectionByName(ctx, companyID, org.NameKey(name))
	if store.IsNoRows(err) {
		return locked, errStale
	}
	if err != nil || !row.Listed {
		return locked, err
	}
	tools, err := q.ListConnectionTools(ctx, row.ID)
	if err != nil {
		return locked, err
	}
	accepted := map[string]string{}
	for _, tool := range tools {
		if tool.Present && tool.Accepted != "" {
			accepted[tool.Name] = tool.AcceptedDigest
		}
	}
	locked.Name = row.Name
	locked.Digest, err = manifest.DigestOf(accepted)
	return locked, err
}
