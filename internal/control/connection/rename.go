package connection

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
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
	if next.config.Rules, err = r.rewriteRules(next.config.Rules, next.given.Rules != nil); err != nil {
		return err
	}
	if next.config.Risks, err = r.rewriteRisks(next.config.Risks, next.given.Risks != nil); err != nil {
		return err
	}
	next.Config = jsonx.Encode(next.config)
	if err := tx.SaveConnection(ctx, db.SaveConnectionParams(next.Connection)); err != nil {
		return err
	}
	return r.moveGrants(ctx, tx, next.ID)
}

// rewriteRules makes the rules apply to the same tools after the renaming. isNew says that they come in the same patch as the
// renaming. They may then be written for the new names, so they are allowed to match more tools than before.
func (r renaming) rewriteRules(rules []Rule, isNew bool) ([]Rule, error) {
	rewritten := []Rule{}
	for _, rule := range rules {
		patterns, err := r.rewritePattern(rule.Tool, isNew)
		if err != nil {
			return nil, err
		}
		for _, rule.Tool = range patterns {
			rewritten = append(rewritten, rule)
		}
	}
	return rewritten, nil
}

// rewriteRisks moves the risk overrides to the tools' new names. Their keys are exact names, not patterns. Unless isNew is
// set, as for rewriteRules, it fails if a tool's risk would change, since grants can select tools by risk.
func (r renaming) rewriteRisks(risks map[string]string, isNew bool) (map[string]string, error) {
	rewritten := map[string]string{}
	for name, risk := range risks {
		if at := slices.IndexFunc(r.before, func(t db.ConnectionTool) bool { return t.ExposedName == name && t.Name != name }); at >= 0 {
			rewritten[r.after[at].ExposedName] = risk
		} else {
			rewritten[r.replacePrefix(name)] = risk
		}
	}
	for i, was := range r.before {
		before := Config{Risks: risks}.riskOf(was.Name, was.ExposedName, was.Risk)
		after := Config{Risks: rewritten}.riskOf(was.Name, r.after[i].ExposedName, was.Risk)
		if before != after && !isNew {
			return nil, fault.New(fault.Conflict,
				"the new prefix would change the risk of the tool %.100q; change the connection's risks first, or choose another", was.Name)
		}
	}
	return rewritten, nil
}

func (r renaming) moveGrants(ctx context.Context, tx *store.Tx, connectionID string) error {
	grants, err := tx.ListConnectionGrants(ctx, connectionID)
	if err != nil {
		return err
	}
	if err := tx.ClearConnectionGrants(ctx, connectionID); err != nil {
		return err
	}
	for _, g := range grants {
		patterns, err := r.rewritePattern(g.Tool, false)
		if err != nil {
			return err
		}
		for _, tool := range patterns {
			if err := tx.AppendGrant(ctx, db.AppendGrantParams{
				AgentID: g.AgentID, Effect: g.Effect, ConnectionID: connectionID, Tool: tool, Risk: g.Risk,
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// rewritePattern returns patterns that match, after the renaming, the tools that pattern matched before, and no others
// unless mayWiden is set. It fails if it finds no such patterns.
func (r renaming) rewritePattern(pattern string, mayWiden bool) ([]string, error) {
	// choose returns the first candidate that matches no additional tool.
	choose := func(candidates ...string) (string, error) {
		for _, candidate := range candidates {
			if mayWiden || !r.widens(pattern, candidate) {
				return candidate, nil
			}
		}
		return "", fault.New(fault.Conflict,
			"the new prefix would make %.100q, in a grant or a rule, match other tools; change that first, or choose another", pattern)
	}
	preferred := r.replacePrefix(pattern)
	if matchesEveryTool(pattern, r.oldPrefix) && !matchesEveryTool(preferred, r.newPrefix) {
		preferred = "*"
	}
	// With the new prefix in front, the pattern cannot match the prefix itself: search* becomes search__search*.
	first, err := choose(preferred, r.newPrefix+pattern)
	if err != nil {
		return nil, err
	}
	patterns := []string{first}
	for i, was := range r.before {
		if MatchesTool(pattern, was.Name, was.ExposedName) && !MatchesTool(first, was.Name, r.after[i].ExposedName) {
			// A tool's own name may contain a *, or be another tool's exposed name.
			name, err := choose(was.Name, r.after[i].ExposedName)
			if err != nil {
				return nil, err
			}
			patterns = append(patterns, name)
		}
	}
	return patterns, nil
}

// replacePrefix replaces the old prefix at the start of a pattern with the new one, unless the pattern matches a tool's own name.
func (r renaming) replacePrefix(pattern string) string {
	rest, prefixed := strings.CutPrefix(pattern, r.oldPrefix)
	if prefixed && r.oldPrefix != "" && !slices.ContainsFunc(r.before, func(t db.ConnectionTool) bool { return matchGlob(pattern, t.Name) }) {
		return r.newPrefix + rest
	}
	return pattern
}

// widens reports whether rewritten matches, after the renaming, a tool that pattern did not match before.
func (r renaming) widens(pattern, rewritten string) bool {
	for i, was := range r.before {
		if MatchesTool(rewritten, was.Name, r.after[i].ExposedName) && !MatchesTool(pattern, was.Name, was.ExposedName) {
			return true
		}
	}
	return matchesEveryTool(rewritten, r.newPrefix) && !matchesEveryTool(pattern, r.oldPrefix)
}

// matchesEveryTool reports whether a pattern matches any tool with this prefix, including those that are not listed yet.
func matchesEveryTool(pattern, prefix string) bool {
	const anyName = "\x00" // no stored pattern contains this, so only a * can match it
	if prefix != "" && !startsWithLetter.MatchString(prefix) {
		prefix = "t" + prefix // as in exposedName
	}
	return MatchesTool(pattern, anyName, prefix+anyName)
}
