package pull

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/forge/forgetest"
)

func TestAnAgentsTextDoesNothingOnAForge(t *testing.T) {
	for text, want := range map[string]string{
		"Ask @pat or @acme/core, not me@example.com": "Ask @·pat or @·acme/core, not me@example.com",
		"&#64;pat and &commat;pat":                   "&·#64;pat and &·commat;pat",
		"Fixes #7, closes: acme/app#8, fixed a bug":  "Fixes· #7, closes·: acme/app#8, fixed a bug",
		"Resolves https://example.com/a/b/issues/1":  "Resolves· https://example.com/a/b/issues/1",
		"Done.\n/approve":                            "Done.\n·/approve",
		"![](https://example.com/?secret)":           "!·[](https://example.com/?secret)",
		"<!-- belay:1 --><img src=x>":                "&lt;!-- belay:1 -->&lt;img src=x>",
		"Use `@pat <T>`:\n\n```\n/bin <T> @a\n```":   "Use `@pat <T>`:\n\n```\n/bin <T> @a\n```",
		"Left open:\n\n```go\nx":                     "````\nLeft open:\n\n```go\nx\n````",
		"If n < 3, ask @pat:\n```":                   "````\nIf n < 3, ask @·pat:\n```\n````",
		"`a\r\r<img src=y>`":                         "`a\n\n&lt;img src=y>`",
		"    indented":                               "indented",
	} {
		if got := strings.ReplaceAll(inert(text), wordJoiner, "·"); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

const table = "| a | b |\n|---|---|\n"

// fencedTexts says which texts must be fenced whole, since a forge could take their code for prose.
var fencedTexts = map[string]bool{
	table + "| `x | @pat <img src=y>` |":                            true,
	"See[^1].\n\n[^1]: a b\n\n    @pat":                             true,
	"Cost $a`b$ @pat <img src=y> `":                                 true,
	"Term\n: a b\n\n    @pat <img src=y>":                           true,
	"See http://example.com/`a @pat <img src=y>`":                   true,
	"$$\n```\n$$\n<img src=y>\n```":                                 true,
	": a\n\n    <img src=y>":                                        true,
	"`a <img src=y>\n$$`":                                           true,
	"- \nx\n\n```\n---\n<img src=y>\n```":                           true,
	"a` <img src=y> \n`":                                            true,
	"$$\nx":                                                         true,
	"---\na: |\n  ```\n---\n<img src=y>\n```":                       true,
	"`` `a` `<img src=y>`":                                          true,
	"$[a$ ](`) `<img src=y> @pat`":                                  true,
	"[a $]$ ](`) <img src=y> `":                                     true,
	"# `a <img src=y> {a=\"`\"}":                                    true,
	"`a <img src=y> {a=\"`\"}\n" + table + "-":                      true,
	"Cost $a `b$ <img src=y>`":                                      true,
	"[^a]: $$\n    ```\n\n    $$\n    <img src=y>\n    ```\n\n[^a]": true,
	"a\n: ```\n  ```\n$$\n```":                                      true,

	table + "| `@pat` | `<b> \\| <i>` |":                        false,
	"Added `@Override`. The price shows as $10.":                false,
	"- Changed `List<T>`.\n- Saves $5 to $6 a month.":           false,
	"Run:\n\n```sh\ncat <<EOF\n$A\n```\n\nIt shows $10.":        false,
	"Run:\n\n```sql\nAS $$\n$$ LANGUAGE plpgsql;\n\\[a\\]\n```": false,
	"- `$$HOME` is now escaped":                                 false,
	"已修复脚本中的 `$$` 转义":                                           false,
	"It costs $5 to run `make`.":                                false,
	"See http://example.com/a and `List<T>`/`@Override`.":       false,
	"Run:\n\n```sh\n$ echo $$ <in\n```":                         false,
}

func TestCodeThatAForgeMayTakeForProseIsFenced(t *testing.T) {
	for markdown, fenced := range fencedTexts {
		if got := inert(markdown); strings.HasPrefix(got, "```") != fenced {
			t.Errorf("%q gives %q", markdown, got)
		}
	}
}

func TestNoRunOfBackticksOrTildesIsTooLongForGitHubToCount(t *testing.T) {
	tooLong := regexp.MustCompile("`{81}|~{256}")
	for _, run := range []string{strings.Repeat("`", 81), strings.Repeat("`", 300), strings.Repeat("~", 300)} {
		if got := inert(run + "\n<img src=y>\n" + run); tooLong.MatchString(got) {
			t.Errorf("got %q", got)
		}
	}
}

func TestGiteaShowsNoPictureForAnAgentsTexts(t *testing.T) {
	gitea := forgetest.Gitea(t)
	user := gitea.User("pat")
	showsPicture := func(markdown string) bool {
		body, _ := json.Marshal(map[string]string{"Text": markdown, "Mode": "comment"})
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, gitea.URL+"/api/v1/markdown", bytes.NewReader(body))
		request.Header.Set("Authorization", "token "+user.Token)
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s, %v", response.Status, page, err)
		}
		return bytes.Contains(page, []byte("<img"))
	}
	if !showsPicture("<img src=y>") {
		t.Fatal("Gitea shows no picture at all")
	}
	for markdown := range fencedTexts {
		if showsPicture(inert(markdown)) {
			t.Errorf("%q shows a picture", markdown)
		}
	}

	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{
		"`", "`", "``", "```", "~~~", "\n", "\n", "\n\n", "    ", "\t", "\r", " ", "a", "$", "$$", `\`, `\(`, `\)`, `\[`, `\]`,
		"[", "]", "(", ")", "[[", "]]", "[^1]", ": ", "|", table, "- ", "- [ ] ", "> ", "> [!NOTE]",
		"# ", "{a=\"", "\"}", "---", "*", "http://a.example/", "a@b.example", "$[a$ ", "[a $]$ ", "](`) ",
	}
	noise := func() (text string) {
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	code := [][2]string{{"`", "`"}, {"\n```\n", "\n```"}, {"\n\n    ", "\n"}}
	text := func() string {
		around := code[random.IntN(len(code))]
		return noise() + around[0] + noise() + " <img src=y> " + noise() + around[1] + noise()
	}
	for range 500 {
		if first, second := text(), text(); showsPicture(paragraphs(inert(first), inert(second))) {
			t.Errorf("%q shows a picture", paragraphs(inert(first), inert(second)))
		}
	}
}
