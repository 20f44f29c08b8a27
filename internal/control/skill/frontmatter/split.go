package frontmatter

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const fence = "---"

// maxHeaderBytes is far larger than any real front matter. It limits the work spent on repairs.
const maxHeaderBytes = 64 << 10

// dashes matches a front matter delimiter.
var dashes = regexp.MustCompile(`^-{3,}$`)

// parts is a file split into its front matter and its body.
type parts struct {
	yaml []string
	// body starts with whatever came before the front matter.
	body string
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' }

func trim(text string) string { return strings.TrimFunc(text, isBlank) }

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

func (r *reader) split(text string) (parts, error) {
	lines := strings.Split(text, "\n")
	open, err := findOpener(lines)
	if err != nil {
		return parts{}, err
	}
	r.openingLine = open + 1
	size := 0
	for i := open + 1; i < len(lines); i++ {
		size += len(lines[i]) + 1
		if size > maxHeaderBytes {
			return parts{}, problem(r.openingLine, "the front matter is longer than 64 KiB; end it with a line of ---")
		}
		// Indented dashes are part of a multi-line value, not the closing delimiter.
		if line := trim(lines[i]); indentOf(lines[i]) > indentOf(lines[open]) || !dashes.MatchString(line) && line != "..." {
			continue
		}
		before := slices.DeleteFunc(slices.Clone(lines[:open]), func(line string) bool { return trim(line) == "" })
		return parts{yaml: lines[open+1 : i], body: strings.Join(slices.Concat(before, lines[i+1:]), "\n")}, nil
	}
	return parts{}, problem(r.openingLine, "the front matter that starts here never ends; add a line of --- after it")
}

// warnOfSwallowedBody warns if the front matter's closing --- seems to be missing, so that a horizontal rule in the body was
// mistaken for it. It detects this by a Markdown heading that comes after a blank line, and is followed by more text but by
// no field that the Agent Skills specification defines.
func (r *reader) warnOfSwallowedBody(lines []string) {
	specified := func(line string) bool {
		key, _, _ := strings.Cut(line, ":")
		return slices.Contains(specifiedKeys, strings.ToLower(key))
	}
	for i := 1; i < len(lines); i++ {
		if trim(lines[i-1]) == "" && strings.HasPrefix(strings.TrimLeft(lines[i], "#"), " ") && lines[i][0] == '#' {
			rest := lines[i+1:]
			if !slices.ContainsFunc(rest, specified) && slices.ContainsFunc(rest, func(line string) bool { return trim(line) != "" }) {
				r.warn(r.openingLine+1+i,
					"this and the lines down to the next --- were read as front matter; if they are the skill's text, add a line of --- above them")
				return
			}
		}
	}
}

// findOpener returns the index of the opening dashes. Only blank lines, HTML comments and headings may come before them.
func findOpener(lines []string) (int, error) {
	comment := -1
	for i, line := range lines {
		line = trim(line)
		if comment < 0 && strings.HasPrefix(line, "<!--") {
			comment = i
		}
		switch {
		case comment >= 0:
			if strings.Contains(line, "-->") {
				comment = -1
			}
		case dashes.MatchString(line):
			return i, nil
		case line != "" && line[0] != '#':
			return 0, noFrontMatter(i + 1)
		}
	}
	if comment >= 0 {
		return 0, problem(comment+1, "the comment that starts here never ends; close it with -->")
	}
	return 0, noFrontMatter(1)
}

func noFrontMatter(line int) error {
	return problem(line, "the file does not start with front matter; put name and description between two lines of --- at its top")
}
