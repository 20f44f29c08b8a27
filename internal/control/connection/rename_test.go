package connection

import (
	"maps"
	"slices"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store/db"
)

func TestAPatternStillNamesItsToolsAfterARename(t *testing.T) {
	r := renaming{oldPrefix: "docs__", newPrefix: "wiki__"}
	for _, name := range []string{"search", "fetch"} {
		r.before = append(r.before, db.ConnectionTool{Name: name, ExposedName: "docs__" + name})
		r.after = append(r.after, db.ConnectionTool{Name: name, ExposedName: "wiki__" + name})
	}
	for pattern, want := range map[string][]string{
		"":             {""},
		"search":       {"search"},
		"docs__search": {"wiki__search"},
		"docs__*":      {"wiki__*"},
		"docs__later":  {"wiki__later"},
		"*__search":    {"*__search"},
		"do*":          {"*"},
	} {
		if got, err := r.rewritePattern(pattern, false); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q became %q (%v), want %q", pattern, got, err, want)
		}
	}
}

func renamingOf(oldPrefix, newPrefix string, tools ...string) renaming {
	r := renaming{oldPrefix: oldPrefix, newPrefix: newPrefix}
	for _, name := range tools {
		r.before = append(r.before, db.ConnectionTool{Name: name, ExposedName: exposedName(oldPrefix, name, 0), Risk: "write"})
		r.after = append(r.after, db.ConnectionTool{Name: name, ExposedName: exposedName(newPrefix, name, 0), Risk: "write"})
	}
	return r
}

func TestARenameMakesNoPatternMatchAnotherTool(t *testing.T) {
	for _, c := range []struct {
		why     string
		r       renaming
		pattern string
		want    []string // nil if the rename is refused
	}{
		{"the new prefix matches", renamingOf("docs__", "search__", "search_web", "delete"), "search*", []string{"search__search*"}},
		{"no tool is listed yet", renamingOf("docs__", "search__"), "search*", []string{"search__search*"}},
		{"the old prefix matched", renamingOf("search__", "docs__", "search_web", "delete"), "search*", []string{"*"}},
		{"a t is put in front", renamingOf("docs__", "1__"), "t*", []string{"1__t*"}},
		{"it matched nothing", renamingOf("docs__", "wiki__", "delete"), "wiki__*", []string{"wiki__wiki__*"}},
		{"a name is another's", renamingOf("docs__", "wiki__", "wiki__get", "get"), "wiki__get", []string{"wiki__wiki__get"}},
		{"a name has a star", renamingOf("docs__", "wiki__", "*", "get"), "d*___*", []string{"d*___*", exposedName("wiki__", "*", 0)}},
		{"nothing fits", renamingOf("docs__", "wiki__", "get", "wiki__get", "wiki__docs__get"), "docs__get", nil},
	} {
		got, err := c.r.rewritePattern(c.pattern, false)
		if !slices.Equal(got, c.want) || fault.Is(err, fault.Conflict) != (c.want == nil) {
			t.Errorf("%s: %q became %q (%v), want %q", c.why, c.pattern, got, err, c.want)
		}
	}
}

func TestARuleGivenWithARenameMayUseTheNewNames(t *testing.T) {
	rules := []Rule{{Effect: effectDeny, Tool: "wiki__*"}}
	if got, err := renamingOf("docs__", "wiki__", "delete").rewriteRules(rules, true); err != nil || !slices.Equal(got, rules) {
		t.Errorf("got %v (%v), want %v", got, err, rules)
	}
}

func TestARenameChangesNoToolsRisk(t *testing.T) {
	r := renamingOf("docs__", "wiki__", "get", "put", "wiki__put")
	got, err := r.rewriteRisks(map[string]string{"docs__get": "read", "put": "destructive"}, false)
	if want := map[string]string{"wiki__get": "read", "put": "destructive"}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
	if _, err := r.rewriteRisks(map[string]string{"wiki__put": "read"}, false); !fault.Is(err, fault.Conflict) {
		t.Errorf("an override that would spread to another tool gave %v, want a conflict", err)
	}
}
