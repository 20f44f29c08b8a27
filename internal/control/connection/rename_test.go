package connection

import (
	"slices"
	"testing"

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
		"do*":          {"do*", "search", "fetch"},
	} {
		if got := r.rewritePattern(pattern); !slices.Equal(got, want) {
			t.Errorf("%q became %q, want %q", pattern, got, want)
		}
	}
}
