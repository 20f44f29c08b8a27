package skill

import (
	"slices"
	"testing"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
)

func TestAFilesKindGoesByItsFolderAndThenItsName(t *testing.T) {
	for _, want := range []File{
		{Path: "SKILL.md", Kind: "skill"},
		{Path: "scripts/inner/skill.md", Kind: "skill"},
		{Path: "README.MD", Kind: "markdown"},
		{Path: "references/api/notes.md", Kind: "reference"},
		{Path: "assets/scripts/data.json", Kind: "script"},
		{Path: "scripts/assets/run.sh", Kind: "asset"},
		{Path: "build.py", Kind: "script"},
		{Path: "logo.png", Kind: "asset", Executable: true},
		{Path: "run", Kind: "script", Executable: true},
		{Path: "scripts", Kind: "other"},
	} {
		file := bundle.File{Path: want.Path}
		if want.Executable {
			file.Mode = bundle.ModeExecutable
		}
		if got := describe(file); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestPagesHoldEachFileOnce(t *testing.T) {
	files := []bundle.File{{Path: "a"}, {Path: "b"}, {Path: "c"}}
	for limit, want := range map[int][]string{0: {"abc"}, 1: {"a", "b", "c"}, 2: {"ab", "c"}, 3: {"abc"}, 4: {"abc"}} {
		var got []string
		for request := (control.PageRequest{Limit: limit}); len(got) <= len(files); {
			page, err := PageFiles(files, request)
			if err != nil {
				t.Fatal(err)
			}
			paths := ""
			for _, file := range page.Items {
				paths += file.Path
			}
			got = append(got, paths)
			request.Cursor = page.Next
			if page.Next == "" {
				break
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("limit %d: pages %q, want %q", limit, got, want)
		}
	}
	if _, err := PageFiles(files, control.PageRequest{Cursor: "made up"}); !fault.Is(err, fault.Invalid) {
		t.Errorf("a made-up cursor: got %v, want invalid", err)
	}
}
