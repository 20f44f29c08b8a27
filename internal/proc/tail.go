package proc

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/stringx"
)

const (
	// QuoteBytes is how much of its input OneLine reads. It is also the default Limit of a Tail.
	QuoteBytes = 4 << 10
	// reasonBytes limits how much program output is quoted in a one-line error message.
	reasonBytes = 600
)

// Tail is a writer that keeps the last Limit bytes of a program's output. It may be read while the program runs.
type Tail struct {
	Limit int

	mu   sync.Mutex
	kept []byte
}

func (t *Tail) limit() int { return cmp.Or(t.Limit, QuoteBytes) }

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	if len(t.kept) > 2*t.limit() {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-t.limit():]...)
	}
	return len(p), nil
}

func (t *Tail) raw() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept)
}

// String returns at most Limit bytes of valid UTF-8 with no NUL.
func (t *Tail) String() string {
	text := stringx.Storable(t.raw())
	start := max(0, len(text)-t.limit())
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

// LastLine is the end of the output, on one line. It cuts between words, since a secret cut in two
// would escape masking.
func (t *Tail) LastLine() string {
	text := plainText(t.raw())
	if len(text) <= reasonBytes {
		return text
	}
	_, rest, _ := strings.Cut(text[len(text)-reasonBytes:], " ")
	return "… " + rest
}

// OneLine returns the start of text on one line, cut between words.
func OneLine(text string) string {
	text = plainText(text[:min(len(text), QuoteBytes)])
	if len(text) <= reasonBytes {
		return text
	}
	return text[:strings.LastIndexByte(text[:reasonBytes], ' ')+1] + "…"
}

var colour = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// plainText removes colour codes and invalid UTF-8, and collapses white space and control characters to single spaces.
func plainText(text string) string {
	text = strings.ToValidUTF8(colour.ReplaceAllString(text, ""), "\uFFFD")
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
