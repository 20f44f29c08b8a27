package document

import (
	"slices"
	"strings"
)

// An anchor's states.
const (
	anchorActive   = "active"
	anchorStale    = "stale"
	anchorOrphaned = "orphaned"
)

// anchor is a thread's position in the latest revision. If it is active, its span holds the quoted text. If stale, the span
// holds what replaced that text. If orphaned, it has no span.
type anchor struct {
	State string `json:"state"`
	// Quote is the quoted text and its surroundings, as they were when the anchor was last active.
	Quote    Quote    `json:"quote"`
	Span     span     `json:"span"`
	Position Position `json:"position"`
}

func newAnchor(text string, at span) anchor {
	anchors := []anchor{{State: anchorActive, Quote: quoteAt(text, at), Span: at}}
	setPositions(text, anchors)
	return anchors[0]
}

const (
	// searchBudget limits the bytes that one edit may search to move its anchors, since it runs under the company's lock.
	searchBudget = 1 << 30
	// maxOccurrences is the most occurrences of the same passage that can still be told apart by their order.
	maxOccurrences = 64
	// maxRewrite is how many bytes longer than a passage its replacement may be, and still count as a rewrite of it.
	maxRewrite = 2000
)

// edit is the change from one text to the next. head and tail are the lengths of their common prefix and suffix.
type edit struct {
	before, after string
	head, tail    int
	budget        int
}

func newEdit(before, after string) *edit {
	e := &edit{before: before, after: after, budget: searchBudget}
	shared := min(len(before), len(after))
	for e.head < shared && before[e.head] == after[e.head] {
		e.head++
	}
	for !onBoundary(before, e.head) {
		e.head--
	}
	for e.head+e.tail < shared && before[len(before)-e.tail-1] == after[len(after)-e.tail-1] {
		e.tail++
	}
	for !onBoundary(before, len(before)-e.tail) {
		e.tail--
	}
	return e
}

// anchorsAfterEdit returns the anchors as they are after an edit.
func anchorsAfterEdit(before, after string, anchors []anchor) []anchor {
	e := newEdit(before, after)
	moved := make([]anchor, len(anchors))
	for i, a := range anchors {
		moved[i] = e.moveAnchor(a)
	}
	setPositions(after, moved)
	return moved
}

func (e *edit) moveAnchor(a anchor) anchor {
	at, found := span{}, false
	if a.State != anchorActive {
		at, found = e.findRestored(a.Quote)
	}
	if !found && a.State != anchorOrphaned {
		if at, found = e.findUnchanged(a.Span); !found {
			at, found = e.findRewritten(a.Span)
		}
	}
	switch {
	case !found:
		return anchor{State: anchorOrphaned, Quote: a.Quote}
	case e.after[at.Start:at.End] != a.Quote.Exact:
		return anchor{State: anchorStale, Quote: a.Quote, Span: at}
	}
	return anchor{State: anchorActive, Quote: quoteAt(e.after, at), Span: at}
}

// findUnchanged finds a passage whose text has not changed in the new revision, trying the most reliable match first.
func (e *edit) findUnchanged(at span) (span, bool) {
	q := quoteAt(e.before, at)
	within := func(prefix, suffix string) (span, bool) {
		wide, ok := e.counterpart(span{at.Start - len(prefix), at.End + len(suffix)})
		return span{wide.Start + len(prefix), wide.End - len(suffix)}, ok
	}
	// Matching by position comes only second, since text inserted before a passage may begin with the same words.
	if to, ok := within(q.Prefix, q.Suffix); ok {
		return to, true
	}
	if to, ok := e.untouched(at); ok {
		return to, true
	}
	if to, ok := within(q.Prefix, ""); ok {
		return to, true
	}
	if to, ok := within("", q.Suffix); ok {
		return to, true
	}
	return within("", "")
}

// findRewritten finds the text that has replaced a passage.
func (e *edit) findRewritten(at span) (to span, found bool) {
	q := quoteAt(e.before, at)
	prefix, hasPrefix := e.counterpart(span{at.Start - len(q.Prefix), at.Start})
	suffix, hasSuffix := e.counterpart(span{at.End, at.End + len(q.Suffix)})
	switch {
	case hasPrefix && hasSuffix:
		to = span{prefix.End, suffix.Start}
	case at.Start < e.head || at.End > len(e.before)-e.tail:
		// One end of the passage is outside the change.
		to = span{min(at.Start, e.head), len(e.after) - min(len(e.before)-at.End, e.tail)}
	default:
		return to, false
	}
	return to, to.Start < to.End && to.End-to.Start <= len(q.Exact)+maxRewrite && strings.TrimSpace(e.after[to.Start:to.End]) != ""
}

// findRestored finds a quote that was missing from the old revision and is back in the new one.
func (e *edit) findRestored(q Quote) (span, bool) {
	for _, candidate := range []Quote{q, {Exact: q.Exact}} {
		if is := e.search(e.after, candidate.withContext()); len(is) == 1 && len(e.search(e.before, candidate.withContext())) == 0 {
			start := is[0] + len(candidate.Prefix)
			// A match without the surrounding text counts only if it is the only one in the document.
			if candidate == q || e.spendBudget(len(e.after)) && len(occurrences(e.after, q.Exact, 2)) == 1 {
				return span{start, start + len(q.Exact)}, true
			}
		}
	}
	return span{}, false
}

// untouched maps a span in the common prefix or suffix to its place in the new revision.
func (e *edit) untouched(at span) (span, bool) {
	if at.End <= e.head && (at.Start < len(e.before) || e.before == e.after) {
		return at, true
	}
	growth := len(e.after) - len(e.before)
	return span{at.Start + growth, at.End + growth}, at.Start >= len(e.before)-e.tail
}

// counterpart finds a span's text in the new revision. If the text occurs several times in the changed region, the nth old
// occurrence maps to the nth new one, provided that their number is unchanged.
func (e *edit) counterpart(at span) (span, bool) {
	if to, ok := e.untouched(at); ok {
		return to, true
	}
	needle := e.before[at.Start:at.End]
	is := e.search(e.after, needle)
	if len(is) == 0 || len(is) > maxOccurrences {
		return span{}, false
	}
	was := e.search(e.before, needle)
	nth := slices.Index(was, at.Start)
	if nth < 0 || len(was) != len(is) {
		return span{}, false
	}
	return span{is[nth], is[nth] + len(needle)}, true
}

// search lists the occurrences of needle, in the old or the new text, that overlap the changed region. It finds none once
// searchBudget is spent.
func (e *edit) search(text, needle string) []int {
	if needle == "" {
		return nil
	}
	from, to := max(e.head-len(needle)+1, 0), min(len(text)-e.tail+len(needle)-1, len(text))
	if from >= to || !e.spendBudget(to-from+maxOccurrences*len(needle)) {
		return nil
	}
	found := occurrences(text[from:to], needle, maxOccurrences+1)
	for i := range found {
		found[i] += from
	}
	return found
}

func (e *edit) spendBudget(bytes int) bool {
	if bytes > e.budget {
		return false
	}
	e.budget -= bytes
	return true
}
