package compare

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/textfile"
	"github.com/belay/belay/internal/wire"
)

func FuzzAListingGivesPathsThatCanBeShown(f *testing.F) {
	f.Add(":100644 100755 1 2 M\x00a\n\xff\x00:100644 100644 1 1 R100\x00old\x00new\x00:100644 000000 1 0 D\x00gone\x00")
	f.Add(":100644 100644 1 1 R100\x00cut short\x00")
	f.Fuzz(func(t *testing.T, listing string) {
		for i, file := range parseListing(listing) {
			if paths := file.Path + file.OldPath; file.Index != i || file.Path == "" || !textfile.IsText(paths) || strings.Contains(paths, "\n") {
				t.Errorf("got %+v", file)
			}
		}
	})
}

// Each line of the script is in both versions, unless it starts with - (only in the old one) or + (only in the new one).
func FuzzADiffsRowsAddUpToBothVersions(f *testing.F) {
	f.Add("package a\n-var b\n+var c\n+var d\n\n1\n2\n3\n4\n5\n6\n7\n-end", uint8(1))
	f.Add("+first\n@@ -1 +1 @@\n-@@ -9,9 +9,9 @@\n\r\n+no line feed", uint8(3))
	f.Add("-"+strings.Repeat("€", rowBytes/2)+"\n+\n", uint8(0))
	f.Fuzz(func(t *testing.T, script string, row uint8) {
		script = strings.ToValidUTF8(script, "?")
		oldText, newText, patch := versionsOf(script)
		edits := parseEdits(patch)
		var whole wire.FileDiff
		layOut(&whole, oldText, newText, edits, wire.LinesToRead{Unchanged: true})
		if whole.NextRow > 0 {
			return
		}
		var old, now string
		for i, line := range whole.Lines {
			text := line.Text
			if !line.NoNewline && (i+1 == len(whole.Lines) || !whole.Lines[i+1].Continued) {
				text += "\n"
			}
			if line.Row != i || line.Old > 0 && line.Old != strings.Count(old, "\n")+1 || line.New > 0 && line.New != strings.Count(now, "\n")+1 {
				t.Fatalf("row %d is %+v", i, line)
			}
			if line.Old > 0 {
				old += text
			}
			if line.New > 0 {
				now += text
			}
		}
		if old != oldText || now != newText {
			t.Fatalf("%q: the rows give %q and %q", patch, old, now)
		}

		var page wire.FileDiff
		layOut(&page, oldText, newText, edits, wire.LinesToRead{Row: int(row)})
		shown := map[int]wire.DiffLine{}
		for _, line := range page.Lines {
			shown[line.Row] = line
		}
		for i, line := range whole.Lines {
			got, isShown := shown[i]
			isDue := (line.Old == 0 || line.New == 0) && i >= int(row) && (page.NextRow == 0 || i < page.NextRow)
			if (isShown || isDue) && got != line {
				t.Errorf("from row %d: got %+v, want %+v", row, got, line)
			}
		}
	})
}

// versionsOf returns a script's two versions, and the patch between them as git diff --unified=0 writes it.
func versionsOf(script string) (oldText, newText, patch string) {
	span := func(before, hunk string) string {
		switch start, count := countLines(before), countLines(hunk); count {
		case 0:
			return fmt.Sprintf("%d,0", start)
		case 1:
			return fmt.Sprint(start + 1)
		default:
			return fmt.Sprintf("%d,%d", start+1, count)
		}
	}
	var removed, added, body string
	endHunk := func() {
		if removed+added != "" {
			patch += fmt.Sprintf("@@ -%s +%s @@ func a()\n%s", span(oldText, removed), span(newText, added), body)
		}
		oldText, newText, removed, added, body = oldText+removed, newText+added, "", "", ""
	}
	for line := range strings.Lines(script) {
		switch line[0] {
		case '-':
			removed, body = removed+line[1:], body+line
		case '+':
			added, body = added+line[1:], body+line
		default:
			endHunk()
			oldText, newText = oldText+line, newText+line
		}
	}
	endHunk()
	return oldText, newText, "--- a/1\n+++ b/2\n" + patch
}
