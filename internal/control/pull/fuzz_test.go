package pull

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay/internal/textfile"
)

func FuzzMarkdownForAndFromAForge(f *testing.F) {
	for _, seed := range []string{
		"@pat fixes #1 ![x](y) <img> `@code`\n\n```\nopen", "---\nname: x\n---\n## Summary\n<!-- say -->\n## Testing\n- [ ] done\n",
		"> @bot\n\n\t@bot\n[x]: # (hidden)\n<!-- belay:1 --> \u200b@bot.", "- a\n\n      code\n  `a\n  b`",
		"<a b='`'> `@pat <img>`",
	} {
		f.Add(seed)
	}
	for markdown := range fencedTexts {
		f.Add(markdown)
	}
	mentionOrTag := regexp.MustCompile(`\B@\w|<`)
	f.Fuzz(func(t *testing.T, markdown string) {
		if same := mapProse(markdown, func(prose string) string { return prose }); same != markdown {
			t.Errorf("its prose and its code add up to %q", same)
		}
		if shown := visible(markdown); !textfile.IsText(shown) {
			t.Errorf("%q cannot be stored", shown)
		}
		if !mentions("@bot\n\n"+markdown, "bot") {
			t.Error("it hides a mention that comes before it")
		}
		safe := inert(markdown)
		mapProse(safe, func(prose string) string {
			if mentionOrTag.MatchString(prose) {
				t.Errorf("%q still acts in %q", prose, safe)
			}
			return prose
		})
		if filled := fillTemplate(markdown, "The summary.", "The tests."); !strings.Contains(filled, "The summary.") {
			t.Errorf("the summary is not in %q", filled)
		}
	})
}

func FuzzADiffsLinesAreThoseOfItsFilesHunks(f *testing.F) {
	f.Add("a b.txt", "+++ b/other\n@@ -7 +7 @@\n", uint16(10), uint8(3))
	f.Add("é\t\"", "diff --git a/x b/x\n--- a/x\n", uint16(1), uint8(0))
	f.Fuzz(func(t *testing.T, path, content string, first uint16, count uint8) {
		linesInDiff(content, path, false)
		if path == "" || path == "other" {
			return
		}
		file := func(path string, first, count int) string {
			a, b := strconv.Quote("a/"+path), strconv.Quote("b/"+path)
			return fmt.Sprintf("diff --git %s %s\n--- %[1]s\n+++ %[2]s\n@@ -1,0 +%d,%d @@\n+%s\n", a, b, first, count,
				strings.ReplaceAll(content, "\n", "\n+"))
		}
		var want []lineRange
		if count > 0 {
			want = []lineRange{{int64(first), int64(first) + int64(count) - 1}}
		}
		if got := linesInDiff(file("other", 5, 5)+file(path, int(first), int(count)), path, false); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
