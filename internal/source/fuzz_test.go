package source

import (
	"bufio"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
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

func FuzzEachEntryOfACommitIsListedOrReported(f *testing.F) {
	for _, seed := range []string{
		"skills/a b/SKILL.md", "tab\tand\nline", `a\b`, "../up", "C:/x", "\xff/..", "./", "100644 blob 1 2\ta\x00160000 commit 1 -\ta/b\x00",
		strings.Repeat("long/", 300) + "name",
	} {
		f.Add(seed, uint32(12))
	}
	f.Fuzz(func(t *testing.T, name string, size uint32) {
		list := func(listing string) ([]gitBlob, *Tree, error) {
			tree := newTree("")
			blobs, err := listBlobs(bufio.NewReaderSize(strings.NewReader(listing), len(listing)+1), tree)
			return blobs, tree, err
		}
		_, _, _ = list(name) // only a panic would be wrong
		at, invalid := CleanPath(name)
		if name == "" || at == "." || strings.Contains(name, "\x00") {
			return
		}
		for head, mode := range map[string]fs.FileMode{
			"100644 blob": 0, "100755 blob": 0o755, "120000 blob": fs.ModeSymlink, "160000 commit": fs.ModeDir,
		} {
			blobs, tree, err := list(fmt.Sprintf("%s abc %7d\t%s\x00", head, size, name))
			if err != nil {
				t.Fatal(err)
			}
			listing, err := tree.List(t.Context(), ".")
			want, flaws := []gitBlob{{path: at, id: "abc", mode: mode, size: int64(size)}}, 0
			if invalid != nil || mode.IsDir() {
				want, flaws = nil, 1
			}
			if err != nil || !slices.Equal(blobs, want) || len(listing.Flaws) != flaws {
				t.Errorf("%s: got %+v, %+v, %v", head, blobs, listing, err)
			}
		}
	})
}
