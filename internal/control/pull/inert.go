package pull

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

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
	// lineEnds are made alike, since only some parsers end a line at a carriage return.
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// longRun is where a run of backticks or tildes is split. GitHub stops counting at 80 in a line and at 255 in a fence.
	longRun = regexp.MustCompile("`{79}|~{254}")
	// blockOpener starts a block that only a forge knows, and that may take in a later text's fence: mathematics or front matter.
	blockOpener = regexp.MustCompile(`(?m)^[\s>*+:.)\d-]*(\$\$|\\\[)|\A-+\s*$`)
	// backtickTaker may take a backtick on a forge, though not in CommonMark: mathematics, a wiki link, a bare address or a heading's
	// attributes.
	backtickTaker = regexp.MustCompile(`(?im)\$\$|\\[(\[]|\[\[|(://|www\.)\S*\x60|\}[ \t#]*$`)
	// dollarPair has a backtick between two dollar signs of one paragraph, or a bracket of a link that may hold one. It is
	// mathematics if the first sign is in prose.
	dollarPair = regexp.MustCompile(`\$(\n?.)*\n?[][\x60](\n?.)*\n?\$`)

	extendedParser = goldmark.New(
		goldmark.WithExtensions(extension.Table, extension.Footnote, extension.Linkify, extension.DefinitionList)).Parser()
)

// inert makes an agent's Markdown safe to post under a person's name. It reads the same, but has no HTML and does nothing.
func inert(markdown string) string {
	markdown = lineEnds.Replace(stringx.Clip(strings.TrimSpace(markdown), maxAgentTextBytes))
	markdown = longRun.ReplaceAllString(markdown, "${0}"+wordJoiner)
	safe := stringx.Clip(mapProse(markdown, defuse), 2*maxAgentTextBytes)
	// Its code is left as it is. It would act if it were taken for prose, which escaping a tag or the cut may also bring about.
	if leavesABlockOpen(safe) || defuse(safe) != safe && codeMayBeProse(safe) {
		return stringx.Fence(stringx.Clip(mapProse(markdown, inertLine), 2*maxAgentTextBytes))
	}
	return safe
}

func defuse(prose string) string { return strings.ReplaceAll(inertLine(prose), "<", "&lt;") }

// inertLine is inert for plain text, such as a title, which a squash makes a commit's subject.
func inertLine(plain string) string {
	for _, pattern := range actingText {
		plain = pattern.ReplaceAllString(plain, "${1}"+wordJoiner+"${2}")
	}
	return plain
}

// leavesABlockOpen reports whether the text could take in what follows it.
func leavesABlockOpen(markdown string) bool {
	blocks := codeIn(markdown + "\n\nafter")
	return len(blocks) > 0 && blocks[len(blocks)-1].Stop > len(markdown)+1 ||
		blockOpener.MatchString(outsideFences(goldmark.DefaultParser(), markdown)) ||
		blockOpener.MatchString(outsideFences(extendedParser, markdown))
}

// outsideFences returns the text with a placeholder for what each line of a fenced block holds.
func outsideFences(dialect parser.Parser, markdown string) string {
	source := []byte(markdown)
	_ = ast.Walk(dialect.Parse(text.NewReader(source)), func(node ast.Node, _ bool) (ast.WalkStatus, error) { // the function returns no error
		if node.Kind() == ast.KindFencedCodeBlock {
			for _, line := range node.Lines().Sliced(0, node.Lines().Len()) {
				copy(source[line.Start:], strings.Repeat("x", len(strings.TrimSuffix(markdown[line.Start:line.Stop], "\n"))))
			}
		}
		return ast.WalkContinue, nil
	})
	return string(source)
}

// codeMayBeProse reports whether a forge might not read as code all that defuse would change.
func codeMayBeProse(markdown string) (may bool) {
	hasPair := dollarPair.MatchString(markdown)
	defused := mapProse(markdown, func(prose string) string {
		may = may || backtickTaker.MatchString(prose) || hasPair && strings.Contains(prose, "$")
		return defuse(prose)
	})
	return may || defused != markdown || mapAround(parseCode(extendedParser, markdown), markdown, defuse) != markdown ||
		hasFragileCode(markdown)
}

// hasFragileCode reports whether the text has what parsers read in different ways: an indented block, a code span of several lines,
// or a backtick that is part of no code.
func hasFragileCode(markdown string) (found bool) {
	source := []byte(markdown)
	document := goldmark.DefaultParser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, _ bool) (ast.WalkStatus, error) { // the function returns no error
		switch node := node.(type) {
		case *ast.CodeBlock:
			found = true
		case *ast.CodeSpan:
			found = found || node.ChildCount() > 1
		case *ast.Text:
			if node.Parent().Kind() == ast.KindCodeSpan {
				found = found || strings.HasPrefix(markdown[node.Segment.Stop:], "\n") || bytes.ContainsRune(node.Value(source), '\n')
			} else {
				found = found || bytes.ContainsRune(node.Value(source), '`')
			}
		}
		return ast.WalkContinue, nil
	})
	return found
}
