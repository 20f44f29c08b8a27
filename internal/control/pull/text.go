package pull

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/stringx"
)

var (
	htmlComment = regexp.MustCompile(`(?s)<!--.*?(-->|\z)`)
	// hiddenText is a comment, in HTML or as a link definition that leads nowhere.
	hiddenText = regexp.MustCompile(htmlComment.String() + `|(?m:^ {0,3}\[[^\]\n]+\]: *(#|<>)[^\n]*\n?)`)
	quotedLine = regexp.MustCompile(`(?m)^ {0,3}>.*$`)
)

// visible removes what a person who read the text on the forge did not see.
func visible(markdown string) string {
	shown := mapProse(stringx.Storable(markdown), func(prose string) string { return hiddenText.ReplaceAllString(prose, "") })
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) && r != '\u200c' && r != '\u200d' { // the joiners shape words and emoji
			return -1
		}
		return r
	}, shown)
}

// mentions reports whether the text has @name outside code and quotations.
func mentions(markdown, name string) bool {
	pattern := regexp.MustCompile(`(?i)(^|[^\w/.-])@` + regexp.QuoteMeta(name) + `($|[^\w/.-]|\.($|\W))`)
	var found bool
	mapProse(quotedLine.ReplaceAllString(markdown, ""), func(prose string) string {
		found = found || pattern.MatchString(htmlComment.ReplaceAllString(prose, ""))
		return prose
	})
	return found
}

// mapProse changes the parts of a Markdown text that are not code.
func mapProse(markdown string, change func(string) string) string {
	return mapAround(codeIn(markdown), markdown, change)
}

func mapAround(codeParts []text.Segment, markdown string, change func(string) string) string {
	var out strings.Builder
	var done int
	for _, code := range codeParts {
		out.WriteString(change(markdown[done:code.Start]) + markdown[code.Start:code.Stop])
		done = code.Stop
	}
	return out.String() + change(markdown[done:])
}

// codeIn returns where a Markdown text has code, in order.
func codeIn(markdown string) []text.Segment { return parseCode(goldmark.DefaultParser(), markdown) }

func parseCode(dialect parser.Parser, markdown string) (code []text.Segment) {
	document := dialect.Parse(text.NewReader([]byte(markdown)))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // the function returns no error
		if part, isText := node.(*ast.Text); entering && isText && node.Parent().Kind() == ast.KindCodeSpan {
			code = append(code, part.Segment)
		} else if entering && (node.Kind() == ast.KindFencedCodeBlock || node.Kind() == ast.KindCodeBlock) {
			code = append(code, node.Lines().Sliced(0, node.Lines().Len())...)
		}
		return ast.WalkContinue, nil
	})
	slices.SortFunc(code, func(a, b text.Segment) int { return a.Start - b.Start }) // footnotes come last in the tree
	return code
}

// digestOf identifies a text, whatever a forge does to its line ends and its edges.
func digestOf(body string) string {
	return manifest.Digest([]byte(strings.TrimSpace(strings.ReplaceAll(body, "\r\n", "\n"))))[:24]
}

// paragraphs joins the parts that are not empty.
func paragraphs(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part = strings.Trim(part, "\r\n"); strings.TrimSpace(part) != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}
