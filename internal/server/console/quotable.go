package console

import (
	"html"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// quotable lets the script turn a selection in rendered Markdown into a passage of its source.
type quotable struct {
	Source string `json:"source"`
	// Runs are pairs of a start and a length, in code points of Source. Apart from white space, their characters correspond one
	// to one, in order, to those of the rendered text.
	Runs []int `json:"runs"`

	// codePoints has the number of code points before each byte of Source.
	codePoints []int
	// last is the byte that follows the last one added.
	last int
}

func quotableOf(source string) *quotable {
	q := &quotable{Source: source, Runs: []int{}, codePoints: make([]int, len(source)+1)}
	n := 0
	for at := range source {
		q.codePoints[at], n = n, n+1
	}
	q.codePoints[len(source)] = n
	if len(source) > maxMarkdownBytes {
		q.addCode(0, len(source))
		return q
	}
	document := converter().Parser().Parse(text.NewReader([]byte(source)))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // this walker never fails
		if entering {
			q.addNode(node)
		}
		return ast.WalkContinue, nil
	})
	return q
}

func (q *quotable) addNode(node ast.Node) {
	switch node := node.(type) {
	case *ast.Text:
		if node.IsRaw() {
			q.addCode(node.Segment.Start, node.Segment.Stop)
		} else {
			q.addProse(node.Segment.Start, node.Segment.Stop)
		}
	case *ast.CodeBlock, *ast.FencedCodeBlock:
		for i := range node.Lines().Len() {
			line := node.Lines().At(i)
			q.addCode(line.Start, line.Stop)
		}
	case *ast.AutoLink:
		label := string(node.Label([]byte(q.Source)))
		if at := strings.Index(q.Source[q.last:], label); at >= 0 {
			q.addProse(q.last+at, q.last+at+len(label))
		}
	case *ast.Image:
		if at := strings.Index(q.Source[q.last:], "!["); at >= 0 {
			q.repeat(q.last+at, len(strings.TrimSpace(imageLabel)))
		}
	}
}

// repeat maps several rendered characters to the one at a byte of the source.
func (q *quotable) repeat(at, times int) {
	for range times {
		if end := len(q.Runs); end > 0 && q.Runs[end-2]+q.Runs[end-1] == q.codePoints[at] {
			q.Runs[end-1]++
		} else {
			q.Runs = append(q.Runs, q.codePoints[at], 1)
		}
	}
}

// addCode adds text in which hidden characters are spelled out.
func (q *quotable) addCode(start, stop int) {
	for at, r := range q.Source[start:stop] {
		if hides(r) && r != '\r' {
			q.repeat(start+at, len(visible(string(r))))
		} else {
			q.repeat(start+at, 1)
		}
	}
	q.last = stop
}

var htmlEntity = regexp.MustCompile(`^&#?\w{1,32};`)

// addProse adds text in which an escape's backslash is not shown, and an entity shows as what it stands for.
func (q *quotable) addProse(start, stop int) {
	for at := start; at < stop; {
		rest := q.Source[at:stop]
		_, size := utf8.DecodeRuneInString(rest)
		written := htmlEntity.FindString(rest)
		switch meant := html.UnescapeString(written); {
		case len(rest) > 1 && rest[0] == '\\' && util.IsPunct(rest[1]):
			q.repeat(at+1, 1)
			size = 2
		case meant != written:
			q.repeat(at, utf8.RuneCountInString(strings.Trim(meant, " \t\r\n")))
			size = len(written)
		default:
			q.repeat(at, 1)
		}
		at += size
	}
	q.last = stop
}
