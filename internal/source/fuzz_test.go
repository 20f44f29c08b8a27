package source

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzAPastedAddressIsNoOptionAndNoLocalPath(f *testing.F) {
	for _, seed := range []string{
		"team/skills@tidy", "gitlab.com/team/skills/-/tree/main/a#b", "https://raw.githubusercontent.com/t/s/refs/heads/main/a/SKILL.md",
		"https://codeload.github.com/t/s/zip/v1", "https://u:p@host.test/t/s/archive/refs/tags/v1.zip", "git@host.test:t/s.git#v1",
		"https://skills.sh/t/s/tidy", "https://host.test/t/s/src/branch/a/b", "./a/../b/",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address := ParseAddress(text)
		if remote, err := NewRemote(address.URL, address.Ref); err == nil {
			if strings.HasPrefix(remote.url, "-") || strings.HasPrefix(remote.ref, "-") {
				t.Errorf("git would take an option from %+v", remote)
			}
			if (isShorthand(text) || strings.HasPrefix(text, "https://")) && remote.NeedsHost() {
				t.Errorf("a web address became %+v", remote)
			}
		}
		if clean, err := CleanPath(text); err == nil && !filepath.IsLocal(clean) {
			t.Errorf("the path %q leaves its tree", clean)
		}
	})
}
