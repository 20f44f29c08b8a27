package connection

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// renaming holds a connection's tools before and after a change of prefix. before[i] and after[i] are the same tool.
type renaming struct {
	before, after        []db.ConnectionTool
	oldPrefix, newPrefix string
}

// renameTools gives a connection's tools their new exposed names, and rewrites grants, rules and risks to match the same
// tools as before.
func (s *Service) renameTools(ctx context.Context, tx *store.Tx, next *patchedConnection) (err error) {
	r := renaming{oldPrefix: next.oldPrefix, newPrefix: prefixOf(next.Name, next.config)}
	if r.before, err = tx.ListConnectionTools(ctx, next.ID); err == nil {
		err = tx.DeleteConnectionTools(ctx, next.ID)
	}
	r.after = slices.Clone(r.before)
	for i := 0; i < len(r.after) && err == nil; i++ {
		if r.after[i].ExposedName, err = s.freeName(ctx, tx, next.Connection, next.config, r.after[i].Name); err == nil {
			err = saveTool(ctx, tx, r.after[i])
		}
	}
	if err != nil {
		return err
	}
	rules, risks := []Rule{}, map[string]string{}
	for _, rule := range next.config.Rules {
		for _, rule.Tool = range r.rewritePattern(rule.Tool) {
			rules = append(rules, rule)
		}
	}
	for name, risk := range next.config.Risks {
		for _, name := range r.rewritePattern(name) {
			risks[name] = risk
		}
	}
	next.config.Rules, next.config.Risks = rules, risks
	next.Config = jsonx.Encode(next.config)
	if err := tx.SaveConnection(ctx, db.SaveConnectionParams(next.Connection)); err != nil {
		return err
	}
	return r.moveGrants(ctx, tx, next.ID)
}

func (r renaming) moveGrants(ctx context.Context, tx *store.Tx, connectionID string) error {
	grants, err := tx.ListConnectionGrants(ctx, connectionID)
	if err == nil {
		err = tx.ClearConnectionGrants(ctx, connectionID)
	}
	for _, g := range grants {
		for _, tool := range r.rewritePattern(g.Tool) {
			if err == nil {
				err = tx.AppendGrant(ctx, db.AppendGrantParams{
					AgentID: g.AgentID, Effect: g.Effect, ConnectionID: connectionID, Tool: tool, Risk: g.Risk,
				})
			}
		}
	}
	return err
}

// rewritePattern returns the patterns that match, after the renaming, every tool that pattern matched before.
func (r renaming) rewritePattern(pattern string) []string {
	patterns := []string{pattern}
	rest, prefixed := strings.CutPrefix(pattern, r.oldPrefix)
	if prefixed && r.oldPrefix != "" && !slices.ContainsFunc(r.before, func(t db.ConnectionTool) bool { return matchGlob(pattern, t.Name) }) {
		patterns[0] = r.newPrefix + rest
	}
	for i, was := range r.before {
		if MatchesTool(pattern, was.Name, was.ExposedName) && !MatchesTool(patterns[0], was.Name, r.after[i].ExposedName) {
			patterns = append(patterns, was.Name)
		}
	}
	return patterns
}
