// Package stringx prepares text for storing and showing.
package stringx

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// Storable replaces NUL and invalid UTF-8, which a database's text column cannot store, with U+FFFD.
func Storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// Clip truncates text to at most limit bytes, at a character boundary, and appends an ellipsis if it removed anything.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

// Fence quotes text as a Markdown code block. The fence is longer than any run of backticks in the text,
// so the text cannot end the block and pass for Belay's own words.
func Fence(text string) string {
	fence := backticksAround(text, 3)
	return fence + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

// Code quotes text as Markdown code within a line.
func Code(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	fence := backticksAround(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

func backticksAround(text string, count int) string {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		count = max(count, len(run)+1)
	}
	return strings.Repeat("`", count)
}

// Join is strings.Join for a named string type.
func Join[T ~string](items []T, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, separator)
}

var terminalCodes = regexp.MustCompile("\x1b\\[[0-9;:?]*[A-Za-z]|\x1b\\]8;[^\a\x1b]*(?:\a|\x1b\\\\)|\x1b\\(B")

// Uncoloured removes the escape codes with which programs colour their output, move the cursor and make links.
func Uncoloured(output string) string { return terminalCodes.ReplaceAllString(output, "") }
