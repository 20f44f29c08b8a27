package skill

import (
	"path/filepath"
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
