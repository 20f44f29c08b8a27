package console

import (
	"strings"
	"testing"
)

func TestMarkdownMakesOnlyPlainElementsAndLosesNoText(t *testing.T) {
	for text, want := range map[string]string{
		"a **b** `<c>`":                     "<p>a <strong>b</strong> <code>&lt;c&gt;</code></p>",
		"<script>alert(1)</script>":         "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>",
		"Use List<String> here":             "<p>Use List&lt;String&gt; here</p>",
		"a\u200c `b\u202e`":                 "<p>a\u200c <code>b\\u202e</code></p>",
		"```sh\nrm \u202e<a\n```":           "<pre><code>rm \\u202e&lt;a\n</code></pre>",
		"[a](javascript:alert(1))":          "<p>a</p>",
		"[a](/send/DELETE/api/companies/x)": "<p>a</p>",
		"![a](data:image/png;base64,AA)":    "<p>image: a</p>",
		"![a](https://example.com/a.png)": `<p><a href="https://example.com/a.png" ` +
			`rel="nofollow noreferrer noopener" target="_blank">image: a</a></p>`,
	} {
		var got strings.Builder
		if err := markdown(text).Render(t.Context(), &got); err != nil || got.String() != `<div class="prose">`+want+"\n</div>" {
			t.Errorf("%s gives %s (%v)", text, got.String(), err)
		}
	}
}

func TestHiddenCharactersAreSpelledOut(t *testing.T) {
	if got := visible("rm\u202e a\u200bb\x00\r\n\té"); got != `rm\u202e a\u200bb\u0000`+"\n\té" {
		t.Errorf("got %q", got)
	}
	if got := visible("a\u3164\ufe00\U000e0100\U000e0041 ⚠\ufe0f"); got != `a\u3164\ufe00\U000e0100\U000e0041`+" ⚠\ufe0f" {
		t.Errorf("got %q", got)
	}
}

func TestAPatchIsSplitIntoFilesWhateverItsLinesHold(t *testing.T) {
	files := parsePatch(`diff --git a/a b/c.txt b/a b/c.txt
index 1..2 100644
--- a/a b/c.txt` + "\t\n+++ b/a b/c.txt\t" + `
@@ -7,2 +7,2 @@
 diff --git a/x b/x
--- old
+++ new
\ No newline at end of file
diff --git a/logo.png b/logo.png
deleted file mode 100644
Binary files a/logo.png and /dev/null differ
`)
	if len(files) != 2 || files[0].path != "a b/c.txt" || files[0].added != 1 ||
		files[0].removed != 1 || files[0].lines[3] != (patchLine{"add", "", "8", "+++ new"}) {
		t.Fatalf("the first of %d files is %+v", len(files), files[0])
	}
	if files[1].path != "logo.png" || len(files[1].notes) != 2 {
		t.Errorf("the second file is %+v", files[1])
	}
}
