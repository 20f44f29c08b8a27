package pull

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/stringx"
)

const (
	// maxAgentTextBytes leaves room in a comment for inert to make the text longer, and for what Belay adds.
	maxAgentTextBytes = 24 << 10
	// wordJoiner has no width, and breaks the patterns that forges and their bots act on.
	wordJoiner = "\u2060"
)

var (
	// actingText matches what does something on a forge, up to where a wordJoiner stops that: a mention, a picture, a keyword that
	// closes an issue, and a command for a bot.
	actingText = []*regexp.Regexp{
		regexp.MustCompile(`(\B@)(\w)`),
		regexp.MustCompile(`(&)(#|commat;)`),
		regexp.MustCompile(`(!)(\[)`),
		regexp.MustCompile(`(?i)(\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?))([:*_\s]+(?:[\w./-]*[#!]\d|\[|https?:))`),
		regexp.MustCompile(`(?m)(^\s*)(/\w)`),
	}
	htmlComment = regexp.MustCompile(`(?s)<!--.*?(-->|\z)`)
	// hiddenText is a comment, in HTML or as a link definition that leads nowhere.
	hiddenText = regexp.MustCompile(htmlComment.String() + `|(?m:^ {0,3}\[[^\]\n]+\]: *(#|<>)[^\n]*\n?)`)
	quotedLine = regexp.MustCompile(`(?m)^ {0,3}>.*$`)
)

// inert makes an agent's Markdown safe to post under a person's name. It reads the same, but has no HTML and does nothing.
func inert(markdown string) string {
	defuse := func(prose string) string { return strings.ReplaceAll(inertLine(prose), "<", "&lt;") }
	safe := stringx.Clip(mapProse(stringx.Clip(strings.TrimSpace(markdown), maxAgentTextBytes), defuse), 2*maxAgentTextBytes)
	// Escaping a tag, or the cut, may have turned some of its code into prose. So may a forge's tables and footnotes.
	if mapProse(safe, defuse) != safe || mapAround(parseCode(withTables, safe), safe, defuse) != safe {
		return stringx.Fence(safe)
	}
	const after = "\n\nafter"
	if blocks := codeIn(safe + after); len(blocks) > 0 && blocks[len(blocks)-1].Stop > len(safe)+1 {
		return stringx.Fence(safe) // it leaves a fence open, which would take in what follows
	}
	return safe
}

// inertLine is inert for plain text, such as a title, which a squash makes a commit's subject.
func inertLine(plain string) string {
	for _, pattern := range actingText {
		plain = pattern.ReplaceAllString(plain, "${1}"+wordJoiner+"${2}")
	}
	return plain
}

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

var withTables = goldmark.New(goldmark.WithExtensions(extension.Table, extension.Footnote)).Parser()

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
