package document

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/fault"
)

// Selector picks a passage of a document.
type Selector struct {
	Quote    Quote     `json:"quote"`
	Position *Position `json:"position,omitempty" doc:"Needed only to choose between equal quotes. An orphaned thread has none"`
}

// Quote is a passage as it stands in the Markdown, and the text around it.
type Quote struct {
	Exact  string `json:"exact" minLength:"1" maxLength:"4000"`
	Prefix string `json:"prefix" required:"false" maxLength:"1000" doc:"The text just before it"`
	Suffix string `json:"suffix" required:"false" maxLength:"1000" doc:"The text just after it"`
}

func (q Quote) withContext() string { return q.Prefix + q.Exact + q.Suffix }

// Position is a range in Unicode code points, counted from 0. Its end is exclusive.
type Position struct {
	MarkdownStart   int `json:"markdownStart" minimum:"0" doc:"In Unicode code points from 0"`
	MarkdownEnd     int `json:"markdownEnd" minimum:"0"`
	NormalizedStart int `json:"normalizedStart" required:"false" minimum:"0" doc:"The same with each run of white space counted as one; Belay works it out"`
	NormalizedEnd   int `json:"normalizedEnd" required:"false" minimum:"0"`
}

// span is a range of a text's bytes.
type span struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// locate finds the passage: at its position if the quote is there, or else at the only place that fits the quote.
func (s Selector) locate(text string) (span, error) {
	q := s.Quote
	if strings.TrimSpace(q.Exact) == "" {
		return span{}, fault.New(fault.Invalid, "selector.quote.exact is blank; quote some text")
	}
	if p := s.Position; p != nil {
		if p.MarkdownEnd < p.MarkdownStart || p.NormalizedEnd < p.NormalizedStart {
			return span{}, fault.New(fault.Invalid, "selector.position ends before it starts; count both from the document's start")
		}
		start := byteOffset(text, p.MarkdownStart)
		if strings.HasPrefix(text[start:], q.Exact) && strings.HasSuffix(text[:start], q.Prefix) &&
			strings.HasPrefix(text[start+len(q.Exact):], q.Suffix) {
			return span{start, start + len(q.Exact)}, nil
		}
	}
	if found := occurrences(text, q.withContext(), 2); len(found) == 1 {
		start := found[0] + len(q.Prefix)
		return span{start, start + len(q.Exact)}, nil
	}
	switch found := occurrences(text, q.Exact, 2); len(found) {
	case 0:
		return span{}, fault.New(fault.Invalid,
			"selector.quote.exact is not in the base revision; copy it from the Markdown, marks and line breaks included")
	case 1:
		return span{found[0], found[0] + len(q.Exact)}, nil
	}
	return span{}, fault.New(fault.Invalid,
		"selector.quote.exact occurs more than once, and position, prefix and suffix do not single one out; give a longer prefix or suffix")
}

func byteOffset(text string, codePoints int) int {
	for at := range text {
		if codePoints == 0 {
			return at
		}
		codePoints--
	}
	return len(text)
}

// occurrences lists where needle starts, overlaps included, up to a limit.
func occurrences(text, needle string, limit int) (found []int) {
	for from := 0; len(found) < limit && from < len(text); {
		at := strings.Index(text[from:], needle)
		if at < 0 {
			break
		}
		found, from = append(found, from+at), from+at+1
	}
	return found
}

// contextBytes is roughly how much text is kept on each side of a passage, to tell it from other occurrences.
const contextBytes = 48

func quoteAt(text string, at span) Quote {
	from, to := max(at.Start-contextBytes, 0), min(at.End+contextBytes, len(text))
	for !onBoundary(text, from) {
		from--
	}
	for !onBoundary(text, to) {
		to++
	}
	return Quote{Exact: text[at.Start:at.End], Prefix: text[from:at.Start], Suffix: text[at.End:to]}
}

func onBoundary(text string, at int) bool { return at == len(text) || utf8.RuneStart(text[at]) }

// setPositions fills in the positions of all the anchors in one pass over the text.
func setPositions(text string, anchors []anchor) {
	type mark struct {
		at                   int
		markdown, normalized *int
	}
	var marks []mark
	for i := range anchors {
		a, p := anchors[i], &anchors[i].Position
		marks = append(marks, mark{a.Span.Start, &p.MarkdownStart, &p.NormalizedStart}, mark{a.Span.End, &p.MarkdownEnd, &p.NormalizedEnd})
	}
	slices.SortFunc(marks, func(a, b mark) int { return a.at - b.at })
	var at, markdown, normalized int
	var inSpace bool
	for _, m := range marks {
		for _, r := range text[at:m.at] {
			space := unicode.IsSpace(r)
			if !space || !inSpace {
				normalized++
			}
			markdown, inSpace = markdown+1, space
		}
		at, *m.markdown, *m.normalized = m.at, markdown, normalized
	}
}
