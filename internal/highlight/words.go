package highlight

import (
	"regexp"
	"strings"
)

var word = regexp.MustCompile(`(?s)[\pL\pN_]+|[ \t]+|.`)

// maxComparedWords bounds the table for one pair of lines.
const maxComparedWords = 300

// ChangedWords returns the parts of each line that the other lacks. It returns none if the lines have too little in common
// for that to help a reader.
func ChangedWords(old, now string) (removed, added []Span) {
	a, b := word.FindAllString(old, -1), word.FindAllString(now, -1)
	start := 0
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		start, a, b = start+len(a[0]), a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	keptA, keptB := commonWords(a, b)
	removed, added = unkept(a, keptA, start), unkept(b, keptB, start)
	changed := 0
	for _, span := range removed {
		changed += len(strings.TrimSpace(old[span.Start:span.End]))
	}
	for _, span := range added {
		changed += len(strings.TrimSpace(now[span.Start:span.End]))
	}
	if 10*changed > 7*(len(strings.TrimSpace(old))+len(strings.TrimSpace(now))) {
		return nil, nil
	}
	return removed, added
}

// commonWords marks a longest common subsequence.
func commonWords(a, b []string) (keptA, keptB []bool) {
	keptA, keptB = make([]bool, len(a)), make([]bool, len(b))
	if max(len(a), len(b)) > maxComparedWords {
		return keptA, keptB
	}
	width := len(b) + 1
	longest := make([]uint16, (len(a)+1)*width)
	for i := len(a) - 1; i >= 0; i-- {
		for j := len(b) - 1; j >= 0; j-- {
			if at := i*width + j; a[i] == b[j] {
				longest[at] = longest[at+width+1] + 1
			} else {
				longest[at] = max(longest[at+width], longest[at+1])
			}
		}
	}
	for i, j := 0, 0; i < len(a) && j < len(b); {
		switch at := i*width + j; {
		case a[i] == b[j]:
			keptA[i], keptB[j], i, j = true, true, i+1, j+1
		case longest[at+width] >= longest[at+1]:
			i++
		default:
			j++
		}
	}
	return keptA, keptB
}

// unkept joins the words that are not kept into spans, across the spaces between them. The first word is at the byte at.
func unkept(words []string, kept []bool, at int) (spans []Span) {
	joins := false
	for i, text := range words {
		switch {
		case kept[i]:
			joins = joins && strings.TrimSpace(text) == ""
		case joins:
			spans[len(spans)-1].End = at + len(text)
		default:
			spans, joins = append(spans, Span{Start: at, End: at + len(text)}), true
		}
		at += len(text)
	}
	return spans
}
