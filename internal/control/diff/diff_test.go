package diff

import (
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/internal/bundle"
)

func TestTextsCountsTheLinesThatChanged(t *testing.T) {
	for name, c := range map[string]struct {
		before, after  string
		added, removed int
	}{
		"from nothing":                 {"", "a\nb\n", 2, 0},
		"to nothing":                   {"a\nb\n", "", 0, 2},
		"one line replaced":            {"a\nb\nc\n", "a\nx\nc\n", 1, 1},
		"the last newline is added":    {"a", "a\n", 1, 1},
		"lines that look like headers": {"-- a\n", "++ b\n@@ c\n", 2, 1},
		"a list item is unchanged":     {"- a\n+ b\n", "- a\n+ b\nc\n", 1, 0},
	} {
		if got := Texts("f", c.before, c.after); len(got) != 1 || got[0].LinesAdded != c.added || got[0].LinesRemoved != c.removed {
			t.Errorf("%s: got %+v, want +%d -%d", name, got, c.added, c.removed)
		}
	}
}

func TestTextsGivesAUnifiedDiffUpToOneMiB(t *testing.T) {
	mib := strings.Repeat("a", 1<<20)
	for name, c := range map[string]struct {
		before, after string
		want          []Change
	}{
		"equal":          {"a\n", "a\n", []Change{}},
		"over the limit": {"", mib + "a", []Change{{Path: "f", Status: "changed", Omitted: "too_large"}}},
		"changed": {"a\nb\n", "a\nc\n", []Change{{
			Path: "f", Status: "changed", LinesAdded: 1, LinesRemoved: 1, Patch: "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n",
		}}},
	} {
		if got := Texts("f", c.before, c.after); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+.100v, want %+v", name, got, c.want)
		}
	}
	if got := Texts("f", "", mib); len(got) != 1 || got[0].Patch == "" {
		t.Error("a text of exactly 1 MiB got no patch")
	}
}

// None of these cases needs a file's content, so there is no store to read it from.
func TestFilesSaysWhatHappenedToEachPath(t *testing.T) {
	type files = []bundle.File
	plain := bundle.File{Path: "a", SHA256: "1", Size: 1<<20 + 1}
	edited, executable, moved := plain, plain, plain
	edited.SHA256, executable.Mode, moved.Path = "2", bundle.ModeExecutable, "b"
	for name, c := range map[string]struct {
		before, after files
		want          []Change
	}{
		"unchanged":            {files{plain}, files{plain}, []Change{}},
		"edited":               {files{plain}, files{edited}, []Change{{Path: "a", Status: "changed", Omitted: "too_large"}}},
		"made executable":      {files{plain}, files{executable}, []Change{{Path: "a", Status: "changed", Executable: new(true)}}},
		"no longer executable": {files{executable}, files{plain}, []Change{{Path: "a", Status: "changed", Executable: new(false)}}},
		"executable removed":   {files{executable}, nil, []Change{{Path: "a", Status: "removed", Omitted: "too_large"}}},
		"moved": {files{moved}, files{plain}, []Change{
			{Path: "a", Status: "added", Omitted: "too_large"}, {Path: "b", Status: "removed", Omitted: "too_large"},
		}},
	} {
		if got, err := Files(t.Context(), nil, c.before, c.after); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}
