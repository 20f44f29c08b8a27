package capture

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
)

// PreviewBytes is how much of a captured text is shown.
const PreviewBytes = 2 << 10

// IsText reports whether content of the given type can be shown as text. Many senders label anything unknown as
// application/octet-stream, so for that type it inspects the bytes.
func IsText(contentType string, content []byte) bool {
	kind, _, _ := strings.Cut(contentType, ";")
	if kind == "application/octet-stream" {
		return utf8.Valid(content) && !bytes.ContainsFunc(content, func(r rune) bool {
			return r < ' ' && !strings.ContainsRune("\t\n\f\r\x1b", r)
		})
	}
	format := kind[strings.LastIndexAny(kind, "/+")+1:]
	return (strings.HasPrefix(kind, "text/") || slices.Contains(textFormats, strings.TrimPrefix(format, "x-"))) && utf8.Valid(content)
}

var textFormats = []string{"json", "ndjson", "jsonl", "xml", "yaml", "toml", "javascript", "sql", "sh", "graphql", "www-form-urlencoded"}

func preview(contentType string, head []byte) string {
	if text := trimPartialRune(head[:min(len(head), PreviewBytes)]); IsText(contentType, text) {
		return string(text)
	}
	return ""
}

// trimPartialRune removes an incomplete UTF-8 sequence from the end of text.
func trimPartialRune(text []byte) []byte {
	for at := len(text) - 1; at >= max(0, len(text)-utf8.UTFMax); at-- {
		if utf8.RuneStart(text[at]) {
			if !utf8.FullRune(text[at:]) {
				return text[:at]
			}
			break
		}
	}
	return text
}

// Window asks for one page of a text.
type Window struct {
	OffsetBytes int64 `json:"offsetBytes,omitempty" minimum:"0" maximum:"9007199254740991" doc:"0, or nextOffsetBytes of the page before"`
	LimitBytes  int64 `json:"limitBytes,omitempty" minimum:"4" maximum:"24576" doc:"The page's size; 24576 by default"`
}

// Limit is the most that the page may hold.
func (w Window) Limit() int64 { return cmp.Or(w.LimitBytes, run.InlineBytes) }

// Position says where a page lies. NextOffsetBytes is nil on the last one.
type Position struct {
	OffsetBytes     int64  `json:"offsetBytes"`
	NextOffsetBytes *int64 `json:"nextOffsetBytes"`
	TotalBytes      int64  `json:"totalBytes"`
}

// Page returns the window's page of a text that is total bytes long. rest is the text from the window's offset on. Only the
// first Limit bytes of rest are read, so it may be truncated there.
func (w Window) Page(contentType string, rest []byte, total int64) (string, Position, error) {
	if w.OffsetBytes > total {
		return "", Position{}, fault.New(fault.Invalid, "responseText.offsetBytes is past the end; the text has %d bytes", total)
	}
	page := rest[:min(int64(len(rest)), w.Limit())]
	if w.OffsetBytes > 0 && len(page) > 0 && !utf8.RuneStart(page[0]) {
		return "", Position{}, fault.New(fault.Invalid, "responseText.offsetBytes is inside a character; use 0 or the nextOffsetBytes of a page")
	}
	position := Position{OffsetBytes: w.OffsetBytes, TotalBytes: total}
	if w.OffsetBytes+int64(len(page)) < total {
		page = trimPartialRune(page)
		position.NextOffsetBytes = new(w.OffsetBytes + int64(len(page)))
	}
	if !IsText(contentType, page) {
		return "", Position{}, fault.New(fault.Invalid,
			"responseText: the content is not UTF-8 text; leave responseText out to get a reference to it")
	}
	return string(page), position, nil
}
