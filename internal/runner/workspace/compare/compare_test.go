package compare

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/wire"
)

// comparing compares two sets of files.
func comparing(t *testing.T, before, after map[string]string) Comparison {
	t.Helper()
	repo := git.Repo{Dir: t.TempDir()}.WithEnv("GIT_CONFIG_GLOBAL=" + os.DevNull).WithConfig("core.compression=0")
	run := func(args ...string) string {
		output, err := repo.Output(t.Context(), args...)
		if err != nil {
			t.Fatal(err)
		}
		return output
	}
	run("init", "--quiet")
	var trees []string
	for _, files := range []map[string]string{before, after} {
		run("rm", "-rfq", "--ignore-unmatch", ".")
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(repo.Dir, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		run("add", ".")
		trees = append(trees, run("write-tree"))
	}
	c, err := Open(t.Context(), repo, wire.Trees{From: trees[0], To: trees[1], Target: trees[0]})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func readLines(t *testing.T, c Comparison, want wire.LinesToRead) wire.FileDiff {
	t.Helper()
	want.Count = 1
	diffs, err := c.lines(t.Context(), want)
	if err != nil {
		t.Fatal(err)
	}
	return diffs[0]
}

func TestTheRowsOfAChangeHaveTheirContextAndNoAttributeHidesThem(t *testing.T) {
	c := comparing(t,
		map[string]string{".gitattributes": "* -diff\n", "a": "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n13\n"},
		map[string]string{".gitattributes": "* -diff\n", "a": "0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n\xff"})
	var rows []string
	for _, line := range readLines(t, c, wire.LinesToRead{}).Lines {
		rows = append(rows, fmt.Sprint(line.Old, "/", line.New, ":", line.Text))
	}
	if got := strings.Join(rows, " "); got != `0/1:0 1/2:1 2/3:2 3/4:3 10/11:10 11/12:11 12/13:12 13/0:13 0/14:\xff` {
		t.Errorf("the rows are %s", got)
	}
	if gap := readLines(t, c, wire.LinesToRead{Row: 4, EndRow: 10, Unchanged: true}).Lines; len(gap) != 6 || gap[0].Text != "4" {
		t.Errorf("the gap has %v", gap)
	}
}

func TestALargeFileWithALongLineIsReadWholeInPieces(t *testing.T) {
	text := strings.Repeat("a line\n", 5000) + "x" + strings.Repeat("é", 300_000) + "\n"
	c := comparing(t, nil, map[string]string{"big": text})
	var read strings.Builder
	for want := (wire.LinesToRead{}); ; {
		diff := readLines(t, c, want)
		for _, line := range diff.Lines {
			if line.Row > 0 && !line.Continued {
				read.WriteString("\n")
			}
			read.WriteString(line.Text)
		}
		if want.Row = diff.NextRow; want.Row == 0 {
			break
		}
	}
	if read.String()+"\n" != text {
		t.Errorf("%d of %d bytes were read", read.Len(), len(text))
	}
}

func TestTheLastLineOfFiftyMiBCanBeRead(t *testing.T) {
	const lines = 50 << 20 / 64
	c := comparing(t, nil, map[string]string{"big": strings.Repeat(strings.Repeat("x", 63)+"\n", lines) + "the end"})
	diff := readLines(t, c, wire.LinesToRead{Row: lines})
	if diff.LinesAdded != lines+1 || len(diff.Lines) != 1 || diff.Lines[0].Text != "the end" || !diff.Lines[0].NoNewline {
		t.Errorf("%d lines end with %v", diff.LinesAdded, diff.Lines)
	}
}

func TestOnlyWhatIsAnImageIsReadAsOne(t *testing.T) {
	c := comparing(t, nil, map[string]string{
		"a.png": "\x89PNG\r\n\x1a\n\x00", "b.png": "<html><script>", "c.svg": "<svg/>", "d\n.html": "<svg/>",
	})
	for i, want := range []string{"image/png", "", "image/svg+xml", ""} {
		if image, err := c.image(t.Context(), wire.FileSide{File: i}); (err == nil) != (want != "") || err == nil && image.MediaType != want {
			t.Errorf("%s gives %v, %v", c.files[i].Path, image, err)
		}
	}
	if path := c.files[3].Path; path != `d\x0a.html` {
		t.Errorf("the path is %q", path)
	}
}

func TestLinesFollowTheEditsAroundThem(t *testing.T) {
	for _, c := range []struct {
		edit edit
		by   int
		kept bool
	}{
		{edit{at: 4, added: 2}, 2, true},
		{edit{at: 1, removed: 3}, -3, true},
		{edit{at: 6, removed: 1}, 0, true},
		{edit{at: 6, added: 1}, 0, true},
		{edit{at: 5, added: 1}, 0, false},
		{edit{at: 3, removed: 2}, 0, false},
		{edit{at: 5, removed: 1, added: 1}, 0, false},
	} {
		if by, kept := follow([]edit{c.edit}, 5, 6); by != c.by || kept != c.kept {
			t.Errorf("%+v moves lines 5 and 6 by %d, and keeps them: %t", c.edit, by, kept)
		}
	}
}
