package source_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

func folderOf(t *testing.T, dir string, entries ...entry) (map[string]string, error) {
	for _, e := range entries {
		at := filepath.Join(dir, e.name)
		must(t, os.MkdirAll(filepath.Dir(at), 0o755))
		if e.mode&fs.ModeSymlink != 0 {
			must(t, os.Symlink(e.text, at))
		} else {
			must(t, os.WriteFile(at, []byte(e.text), e.mode))
		}
	}
	tree, err := source.OpenLocal(t.Context(), dir, "")
	must(t, err)
	return contents(t, tree)
}

func TestLinksInsideBecomeFilesAndOthersFlaws(t *testing.T) {
	entries := []entry{
		file("a/one", "1"), file("b/two", "2"),
		link("file", "a/one"), link("chain", "file"), link("folder", "a/"), link("through", "folder/../b/two"),
		link("out", "../elsewhere"), link("absolute", "/nonexistent"), link("gone", "a/none"), link("self", "self"), link("a/up", ".."),
		link("x/to-y", "../y"), link("y/to-x", "../x"),
	}
	want := map[string]string{
		"a/one": "1", "b/two": "2", "file": "1", "chain": "1", "folder/one": "1", "through": "2",
		"out": "!outside", "absolute": "!outside", "gone": "!nothing", "self": "!itself", "a/up": "!itself", "folder/up": "!itself",
		"x/to-y/to-x": "!itself", "y/to-x/to-y": "!itself",
	}
	got, err := folderOf(t, t.TempDir(), entries...)
	wantContents(t, got, err, want)
	for _, archive := range [][]byte{zipOf(t, entries...), gzipOf(t, tarOf(t, entries...))} {
		got, err := unpack(t, archive)
		wantContents(t, got, err, want)
	}
}

func TestAnAbsoluteLinkIntoTheFolderStaysInside(t *testing.T) {
	dir := t.TempDir()
	got, err := folderOf(t, dir, file("a", "A"), link("b", dir+"/a"), link("c", dir+"-other/a"))
	wantContents(t, got, err, map[string]string{"a": "A", "b": "A", "c": "!outside"})
}

func TestLinksThatMultiplyAreBounded(t *testing.T) {
	entries := []entry{file("30/a", "")}
	for level := range 30 {
		entries = append(entries, link(fmt.Sprintf("%d/left", level), fmt.Sprintf("../%d", level+1)),
			link(fmt.Sprintf("%d/right", level), fmt.Sprintf("../%d", level+1)))
	}
	if _, err := unpack(t, zipOf(t, entries...)); !fault.Is(err, fault.TooLarge) {
		t.Errorf("got %v, want a refusal for the size", err)
	}
}

// pathOf builds a path from the seed, out of segments that are likely to hit special cases.
func pathOf(seed int) string {
	pieces := rapid.SampledFrom([]string{"a", "B", "é", ".", "..", "/", "/", `\`, "C:", " ", "\x00", "\xff"})
	return strings.Join(rapid.SliceOfN(pieces, 0, 8).Example(seed), "")
}

func TestACleanedPathStaysInsideAndCleansToItself(t *testing.T) {
	for seed := range 3000 {
		written := pathOf(seed)
		clean, err := source.CleanPath(written)
		if err != nil {
			continue
		}
		again, _ := source.CleanPath("./" + clean + "/")
		_, strictErr := bundle.CleanPath(clean)
		if !filepath.IsLocal(clean) || again != clean ||
			clean != path.Clean(strings.ReplaceAll(written, `\`, "/")) || strictErr != nil && clean != "." {
			t.Errorf("seed %d: %q cleans to %q, and then to %q", seed, written, clean, again)
		}
	}
}

func TestUnderHasExactlyTheFilesBelowAFolder(t *testing.T) {
	folders := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a-b", "a.b", "a0", "b"}), 0, 3)
	for seed := range 100 {
		entries := []entry{file("top", "")}
		for _, names := range rapid.SliceOfN(folders, 1, 12).Example(seed) {
			entries = append(entries, file(path.Join(append(names, "file")...), ""))
		}
		archive := string(zipOf(t, entries...))
		tree, err := source.OpenArchive(t.Context(), strings.NewReader(archive), int64(len(archive)), "")
		must(t, err)
		listing, err := tree.List(t.Context(), ".")
		must(t, err)
		must(t, tree.Close())
		var got, want []string
		for _, f := range listing.Under("a").Files {
			got = append(got, f.Path)
		}
		for _, f := range listing.Files {
			if strings.HasPrefix(f.Path, "a/") {
				want = append(want, f.Path)
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("seed %d: got %q, want %q", seed, got, want)
		}
	}
}

func TestARemoteIsNeverAnOptionOrAProgram(t *testing.T) {
	for _, c := range [][2]string{
		{"ext::true", ""},
		{"fd::3", ""},
		{"--upload-pack=true:x", ""},
		{"ssh://-v/x", ""},
		{"ssh://pat@-v/x", ""},
		{"host:-v", ""},
		{"helper://x/y", ""},
		{"https://", ""},
		{"https://example.invalid/a\nb", ""},
		{"/repo", "--all"},
		{"/repo", "+main"},
		{"/repo", "a:b"},
		{"/repo", "refs/*"},
		{"/repo", "a..b"},
		{"/repo", "main^"},
	} {
		if _, err := source.NewRemote(c[0], c[1]); !fault.Is(err, fault.Invalid) {
			t.Errorf("%q at %q gave %v, want a refusal", c[0], c[1], err)
		}
	}
	for location, needsHost := range map[string]bool{
		"https://example.invalid/a.git": false, "git://example.invalid/a": false,
		"git@example.invalid:team/a.git": true, "ssh://git@example.invalid:22/a": true, "file:///repo": true, "/repo": true,
	} {
		if remote, err := source.NewRemote(location, "release/v1.2"); err != nil || remote.NeedsHost() != needsHost {
			t.Errorf("%s: got %v, and NeedsHost = %v", location, err, remote.NeedsHost())
		}
	}
}
