package highlight

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func marked(line string, spans []Span) (parts []string) {
	for _, span := range spans {
		parts = append(parts, string(span.Class)+":"+line[span.Start:span.End])
	}
	return parts
}

func TestTheLastLineOfEachFileHasItsColour(t *testing.T) {
	for file, c := range map[string]struct{ text, want string }{
		"a/main.go":  {"x := `one\r\ntwo`", "s:two`"},
		"app.py":     {"def climb(): pass", "f:climb"},
		"app.ts":     {"/* one\ntwo */ const a = 1", "c:two */"},
		"Makefile":   {"# all", "c:# all"},
		"README.md":  {"# Title", "t:# Title"},
		"index.html": {"<script>\nreturn</script>", "k:return"},
		"lib.rs":     {"fn é() -> u8 { 12 }", "n:12"},
	} {
		texts := strings.Split(c.text, "\n")
		lines := Lines(file, c.text, len(texts), time.Now().Add(time.Minute))
		if len(lines) != len(texts) || !slices.Contains(marked(texts[len(texts)-1], lines[len(texts)-1]), c.want) {
			t.Errorf("%s has %v, which lacks %s", file, lines, c.want)
		}
	}
	if Lines("notes.unknown", "if", 1, time.Now().Add(time.Minute)) != nil || Lines("a.go", "if", 1, time.Now().Add(-time.Second)) != nil {
		t.Error("an unknown language or a passed deadline gave colours")
	}
}

func TestChangedWords(t *testing.T) {
	for _, c := range [][4]string{
		{"retry(3, slow)", "retry(5, slow, log)", ":3", ":5|:, log"},
		{"a b c d e f", "a x y d e f", ":b c", ":x y"},
		{"same", "same\r", "", ":\r"},
		{"one thing", "quite another", "", ""},
	} {
		removed, added := ChangedWords(c[0], c[1])
		if got := [4]string{c[0], c[1], strings.Join(marked(c[0], removed), "|"), strings.Join(marked(c[1], added), "|")}; got != c {
			t.Errorf("got %q, want %q", got, c)
		}
	}
}
