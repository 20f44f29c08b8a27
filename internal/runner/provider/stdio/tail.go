package stdio

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

const (
	tailBytes = 4 << 10
	// reasonBytes is the most of a program's own words that go into a run's one-line reason.
	reasonBytes = 600
)

// Tail keeps the end of what is written to it.
type Tail struct {
	mu   sync.Mutex
	last []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = append(t.last, p[max(0, len(p)-tailBytes):]...)
	t.last = t.last[max(0, len(t.last)-tailBytes):]
	return len(p), nil
}

// String is the last words, on one line. It cuts between words, since a secret cut in two
// would escape masking.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := plain(string(t.last))
	if len(text) <= reasonBytes {
		return text
	}
	_, rest, _ := strings.Cut(text[len(text)-reasonBytes:], " ")
	return "… " + rest
}

// OneLine is the first words of text, on one line.
func OneLine(text string) string {
	text = plain(text[:min(len(text), tailBytes)])
	if len(text) <= reasonBytes {
		return text
	}
	return text[:strings.LastIndexByte(text[:reasonBytes], ' ')+1] + "…"
}

var colour = regexp.MustCompile(`\x1b\[[0-9;]*m`)

func plain(text string) string {
	text = strings.ToValidUTF8(colour.ReplaceAllString(text, ""), "\uFFFD")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
