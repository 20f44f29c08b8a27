package skill

import (
	"reflect"
	"strings"
	"testing"
)

func TestABadPartOfAMarketplaceCostsOnlyItself(t *testing.T) {
	plugins, problems := parseMarketplace(`{"metadata": {"pluginRoot": "./plugins"}, "plugins": [
		{"name": "bare", "source": "bare"},
		{"name": "listed", "source": "./",
		 "skills": ["./skills/a", "./skills/b/"]},
		{"name": "far", "source": {"source": "git-subdir", "url": "team/far", "path": "tools", "ref": "main", "sha": "abcd"}},
		{"source": "./nameless"},
		{"name": "up", "source": "./../up"},
		{"name": "packed", "source": {"source": "npm", "package": "x"}},
		{"name": "host", "source": {"source": "url", "url": "file:///srv/skills"}}
	]}`)
	want := []plugin{
		{name: "bare", line: 2, root: "plugins/bare", folders: []string{"plugins/bare"}},
		{name: "listed", line: 3, root: ".", folders: []string{"skills/a", "skills/b"}},
		{name: "far", line: 5, url: "https://github.com/team/far", ref: "abcd", root: "tools", folders: []string{"tools"}},
	}
	if !reflect.DeepEqual(plugins, want) || len(problems) != 4 {
		t.Fatalf("got %+v and %q", plugins, problems)
	}
	for i, start := range []string{":6: this plugin has no name", `:7: the plugin "up"`, `:8: the plugin "packed"`, `:9: the plugin "host"`} {
		if !strings.HasPrefix(problems[i], marketplaceFile+start) {
			t.Errorf("got %q, want %q", problems[i], start)
		}
	}
	for _, text := range []string{"{\n\"plugins\": [1,]\n}", "{\n\"plugins\": 1\n}"} {
		if _, problems := parseMarketplace(text); len(problems) != 1 || !strings.HasPrefix(problems[0], marketplaceFile+":2: ") {
			t.Errorf("%q: got %q, want a problem at line 2", text, problems)
		}
	}
}
