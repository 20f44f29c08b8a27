package skill

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func FuzzAMarketplaceStaysInItsRepositoryOrOnTheWeb(f *testing.F) {
	f.Add(`{"metadata": {"pluginRoot": "plugins"}, "plugins": [{"name": "a", "source": "a", "skills": ["./s", "../t"]},
		{"name": "b", "source": {"source": "github", "repo": "t/s", "path": "x", "ref": "v1"}, "skills": "./"}, 7]}`)
	f.Fuzz(func(t *testing.T, text string) {
		plugins, _ := parseMarketplace(text)
		for _, p := range plugins {
			for _, folder := range append(p.folders, p.root) {
				if !filepath.IsLocal(folder) || p.url != "" && !strings.HasPrefix(p.url, "https://") {
					t.Errorf("got %+v", p)
				}
			}
		}
	})
}

func FuzzAPathOnItsOwnLineIsMentionedWhateverComesBefore(f *testing.F) {
	f.Add("See `../my notes/a.md#b`, **docs/*.md**, (a%20b.txt).\n${CLAUDE_PLUGIN_ROOT}/lib/**/x.py and ... /etc/a")
	f.Fuzz(func(t *testing.T, text string) {
		text += "\n../shared/run.sh"
		mentions, last := findMentions(text), 1
		for _, m := range mentions {
			if m.path == "" || m.line < last || m.line > strings.Count(text, "\n")+1 {
				t.Errorf("got %+v after line %d", m, last)
			}
			last = m.line
		}
		if !slices.ContainsFunc(mentions, func(m mention) bool { return m.path == "../shared/run.sh" }) {
			t.Errorf("got %+v", mentions)
		}
	})
}
