package proc

import (
	"strings"
	"unicode/utf8"
)

// Tail is a writer that keeps the last Limit bytes of a program's output.
type Tail struct {
	Limit int
	kept  []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if len(t.kept) > 2*t.Limit {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-t.Limit:]...)
	}
	return len(p), nil
}

// String returns at most Limit bytes of valid UTF-8 with no NUL.
func (t *Tail) String() string {
	text := strings.ToValidUTF8(strings.ReplaceAll(string(t.kept), "\x00", "\uFFFD"), "\uFFFD")
	start := max(0, len(text)-t.Limit)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}
