package team

import (
	"strings"
	"testing"
)

func TestASlugIsSafeAsAFoldersName(t *testing.T) {
	for name, want := range map[string]string{
		"Lead Dev":               "lead-dev",
		"../a//b/":               "a-b",
		"..":                     "unnamed",
		"開発":                     "unnamed",
		strings.Repeat("a", 300): strings.Repeat("a", 100),
	} {
		if got := slug(name); got != want {
			t.Errorf("slug(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestExportedFoldersDifferInMoreThanCaseAndEndInTheirName(t *testing.T) {
	e := &export{taken: map[string]bool{}}
	for _, c := range []struct{ parent, name, want string }{
		{"skills", "deploy", "skills/deploy"},
		{"skills", "Deploy", "skills/Deploy-2/Deploy"},
		{"skills", "deploy", "skills/deploy-3/deploy"},
		{"agents", "deploy", "agents/deploy"},
	} {
		if got := e.newFolder(c.parent, c.name); got != c.want {
			t.Errorf("place(%q, %q) = %q, want %q", c.parent, c.name, got, c.want)
		}
	}
}
