package console

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/net/html"
)

func FuzzAPatchShowsEachOfItsLines(f *testing.F) {
	f.Add("diff --git a/a b/b\nrename from a\n--- a/a\n+++ b/b\t\n@@ -1,2 +1 @@\n-a\n+b\n c\n\\ No newline at end of file\n")
	f.Fuzz(func(t *testing.T, patch string) {
		for _, file := range parsePatch(patch) {
			counts := map[string]int{}
			for _, line := range file.lines {
				counts[line.kind]++
				if !strings.Contains(patch, line.text) {
					t.Errorf("%q is not of the patch", line.text)
				}
			}
			if counts["add"] != file.added || counts["del"] != file.removed {
				t.Errorf("%+v has the lines %v", file, counts)
			}
		}
	})
}

func FuzzAQuotablesRunsStayInItsSource(f *testing.F) {
	f.Add("# é &amp; \\* `a\u200b`\n\n```go\nb\r\n```\n\n<https://a.test> www.b.test ![c](d)\n\n| e |\n|---|\n| `f\\|g` |\n\n- [x] h\n\n\ti")
	f.Fuzz(func(t *testing.T, source string) {
		q, length := quotableOf(source), utf8.RuneCountInString(source)
		for run := range slices.Chunk(q.Runs, 2) {
			if run[0] < 0 || run[1] < 1 || run[0]+run[1] > length {
				t.Errorf("the run %v is not within %d code points", run, length)
			}
		}
	})
}

func FuzzMarkdownGivesNoScriptAndLoadsNothing(f *testing.F) {
	f.Add("[a](javascript:b) ![c](https://d.test/\"e) <script>f</script> <https://g.test>\n\n3. `h\u202e`\n\n- [x] i")
	f.Fuzz(func(t *testing.T, text string) {
		var page strings.Builder
		if err := markdown(text).Render(t.Context(), &page); err != nil {
			t.Fatal(err)
		}
		for tokens := html.NewTokenizer(strings.NewReader(page.String())); tokens.Next() != html.ErrorToken; {
			token := tokens.Token()
			if token.Type != html.TextToken && slices.Contains(strings.Fields("script style img iframe object svg link form"), token.Data) {
				t.Errorf("%s is in %s", token, &page)
			}
			for _, a := range token.Attr {
				scheme, _, _ := strings.Cut(strings.ToLower(a.Val), ":")
				isSafe := slices.Contains([]string{"http", "https", "mailto"}, scheme)
				if strings.HasPrefix(a.Key, "on") || a.Key == "src" || a.Key == "href" && !isSafe {
					t.Errorf("%s is in %s", token, &page)
				}
			}
		}
	})
}
