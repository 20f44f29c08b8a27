package connection

import (
	"regexp"
	"strings"
	"testing"
)

func TestThePrefixOfAConnectionsTools(t *testing.T) {
	for _, c := range []struct {
		name  string
		given *string
		want  string
	}{
		{"docs", nil, "docs__"},
		{"My docs.v2", nil, "My_docs_v2__"},
		{strings.Repeat("a", 100), nil, strings.Repeat("a", 24) + "__"},
		{"docs", new("d_"), "d_"},
		{"docs", new(""), ""},
	} {
		if got := prefixOf(c.name, Config{ToolPrefix: c.given}); got != c.want {
			t.Errorf("%q: prefix %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAToolsNameGetsAHashOnlyIfItHadToChange(t *testing.T) {
	const hash = "_[0-9a-f]{8}"
	for name, c := range map[string]struct {
		prefix, tool string
		attempt      int
		want         string // a regular expression
	}{
		"plain":             {"docs__", "get-page_2", 0, "docs__get-page_2"},
		"52 characters":     {"docs__", strings.Repeat("a", 46), 0, "docs__a{46}"},
		"53 characters":     {"docs__", strings.Repeat("a", 47), 0, "docs__a{37}" + hash},
		"with a dot":        {"docs__", "get.page", 0, "docs__get_page" + hash},
		"not ASCII":         {"docs__", "検索", 0, "docs___" + hash},
		"starts with digit": {"", "2fa", 0, "[a-z]2fa" + hash},
		"taken":             {"docs__", "search", 1, "docs__search" + hash},
	} {
		if got := exposedName(c.prefix, c.tool, c.attempt); !regexp.MustCompile("^" + c.want + "$").MatchString(got) {
			t.Errorf("%s: got %q, want %s", name, got, c.want)
		}
	}
}

func TestChangedNamesDoNotCollide(t *testing.T) {
	long, seen := strings.Repeat("a", 60), map[string]bool{}
	for _, tool := range []string{"get_page", "get.page", "get/page", long + "1", long + "2"} {
		for attempt := range 3 {
			name := exposedName("docs__", tool, attempt)
			if seen[name] {
				t.Errorf("attempt %d for %q repeats the name %q", attempt, tool, name)
			}
			seen[name] = true
		}
	}
}
