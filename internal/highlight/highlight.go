// Package highlight finds the syntax colours of code, with chroma, and the words in which two lines differ. It returns only
// positions, so it can never change the text that is shown.
package highlight

import (
	"strings"
	"time"

	"github.com/alecthomas/chroma/v2"
)

// Class is a kind of token, as a style sheet names it.
type Class string

// The classes.
const (
	Plain    Class = ""
	Keyword  Class = "k"
	String   Class = "s"
	Constant Class = "n"
	Comment  Class = "c"
	Function Class = "f"
	Type     Class = "t"
)

// Span is a part of a line, in bytes.
type Span struct {
	Start, End int
	Class      Class
}

// Lines returns the coloured spans of the first count lines of a file's text. It returns fewer lines, or none, if the language
// is unknown or the deadline passes.
func Lines(file, text string, count int, deadline time.Time) (lines [][]Span) {
	lexer := lexerFor(file)
	if lexer == nil || count <= 0 || time.Now().After(deadline) {
		return nil
	}
	defer func() { _ = recover() }() // a lexer reports its errors by panicking, and the lines so far are right
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, text)
	if err != nil {
		return nil
	}
	var line []Span
	column := 0
	for token := next(); token != chroma.EOF && len(lines) < count && time.Now().Before(deadline); token = next() {
		var matches bool
		if text, matches = strings.CutPrefix(text, token.Value); !matches {
			break
		}
		for part := range strings.Lines(token.Value) {
			part, endsLine := strings.CutSuffix(part, "\n")
			line = addSpan(line, Span{column, column + len(part), classOf(token.Type)})
			if column += len(part); endsLine {
				lines, line, column = append(lines, line), nil, 0
			}
		}
	}
	return lines
}

func addSpan(line []Span, span Span) []Span {
	switch last := len(line) - 1; {
	case span.Class == Plain || span.Start == span.End:
	case last >= 0 && line[last].Class == span.Class && line[last].End == span.Start:
		line[last].End = span.End
	default:
		line = append(line, span)
	}
	return line
}

func classOf(t chroma.TokenType) Class {
	switch {
	case t == chroma.KeywordType, t == chroma.NameClass, t == chroma.NameTag, t == chroma.GenericHeading, t == chroma.GenericSubheading:
		return Type
	case t == chroma.KeywordConstant, t == chroma.NameConstant, t == chroma.NameAttribute, t.InSubCategory(chroma.NameBuiltin),
		t.InSubCategory(chroma.LiteralNumber), t.InSubCategory(chroma.NameVariable):
		return Constant
	case t.InCategory(chroma.Keyword), t == chroma.OperatorWord, t == chroma.CommentPreproc:
		return Keyword
	case t.InCategory(chroma.Literal):
		return String
	case t.InCategory(chroma.Comment):
		return Comment
	case t.InSubCategory(chroma.NameFunction), t == chroma.NameDecorator:
		return Function
	}
	return Plain
}
