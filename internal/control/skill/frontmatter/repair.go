package frontmatter

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

var (
	// fieldLine splits a line into its indentation, its key and its value.
	fieldLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([ \t]*)([\pL_][\pL\pN_.-]*|"[\w.-]+"|'[\w.-]+')[ \t]*:(?:[ \t]+(.*))?$`)
	})
	// blockHeader matches the | or > that starts a YAML block scalar.
	blockHeader  = regexp.MustCompile(`^[|>][-+0-9]*(\s+#.*)?$`)
	spacedHash   = regexp.MustCompile(`\s#(\s|$)`)
	unspacedHash = regexp.MustCompile(`(^|\s)#\S`)
	windowsPath  = regexp.MustCompile(`\b[A-Za-z]:\\[^\\]`)

	specifiedKeys = []string{"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
)

// entry is a top-level field with its continuation lines. entry.lines is a subslice of the front matter's lines, so
// assigning to its elements edits the front matter.
type entry struct {
	// key is empty for lines before the first field.
	key, value string
	line       int
	lines      []string
}

func (r *reader) entriesOf(lines []string) (entries []entry) {
	start, margin := 0, -1
	for i, line := range lines {
		match := fieldLine().FindStringSubmatch(line)
		if match != nil && margin < 0 {
			margin = len(match[1])
		}
		if match != nil && len(match[1]) <= margin {
			entries, start = append(entries, entry{key: strings.Trim(match[2], `"'`), value: trim(match[3]), line: r.openingLine + 1 + i}), i
		} else if entries == nil {
			entries = append(entries, entry{line: r.openingLine + 1})
		}
		entries[len(entries)-1].lines = lines[start : i+1]
	}
	return entries
}

// repairEntry repairs one field in place. broken says that the front matter as a whole failed to parse. If it did parse,
// only the description can need repair.
func (r *reader) repairEntry(e entry, broken bool) error {
	isDescription := strings.EqualFold(e.key, "description")
	if !broken && !isDescription {
		return nil
	}
	fields, err := parseFields(e.lines)
	if err == nil {
		if isDescription && len(fields.Content) == 2 {
			r.keepWholeDescription(e, fields.Content[1])
		}
		return nil
	}
	if !broken || strings.Contains(err.Error(), "unknown anchor") && r.usesAnchor(e) {
		return nil // it cannot be parsed alone, because it depends on another field (an anchor, for example)
	}
	if err := e.checkLinesBelow(); err != nil {
		return err
	}
	if e.key == "" || strings.HasPrefix(e.value, "|") || strings.HasPrefix(e.value, ">") || e.value == "" && !isDescription {
		return notYAML(e.line, len(e.lines), err)
	}
	text, err := e.plainText()
	if err == nil {
		r.warnRepaired(e.line, "the value of %s is not valid YAML, so it was read as plain text; put it in double quotes", e.key)
		e.set(text)
	}
	return err
}

// usesAnchor reports whether a value really refers to a YAML anchor, and is not just text or a glob that contains an asterisk.
func (r *reader) usesAnchor(e entry) bool {
	name, isAlias := strings.CutPrefix(e.value, "*")
	return !isAlias && !strings.Contains(e.value, " ") || isAlias && strings.Contains(r.original, "&"+name)
}

// keepWholeDescription handles a description that is valid YAML but would silently lose text when parsed, such as the text
// after a #. It either repairs the description or adds a warning.
func (r *reader) keepWholeDescription(e entry, value *yaml.Node) {
	written := e.joined()
	switch {
	case value.Style == yaml.DoubleQuotedStyle && windowsPath.MatchString(written):
		r.warn(e.line, `in double quotes a backslash starts an escape, so the path is not read as written; use single quotes, or write \\`)
	case value.Kind != yaml.ScalarNode || value.Style&^yaml.TaggedStyle != 0 || written == "" || strings.HasPrefix(written, "!!"):
	case written[0] == '!' || written[0] == '&':
		r.warnRepaired(e.line, "the description starts with %c, which has a meaning in YAML, and was read as plain text; put it in double quotes",
			written[0])
		e.set(written)
	case unspacedHash.MatchString(written) && !spacedHash.MatchString(written):
		r.warnRepaired(e.line, "YAML would end the description at its #, so it was read as plain text; put it in double quotes")
		e.set(written)
	case spacedHash.MatchString(written):
		r.warn(e.line, "what follows # is a comment, and not part of the description; to keep it, put the description in double quotes")
	}
}

// checkLinesBelow checks the lines that follow a field's first line. It rejects any line that is ambiguous, because it could
// be either a continuation of the value or a separate field.
func (e entry) checkLinesBelow() error {
	for i, line := range e.lines {
		text := trim(line)
		if i == 0 && e.key != "" || text == "" || text[0] == '#' {
			continue
		}
		if strings.Contains(line[:indentOf(line)], "\t") {
			return problem(e.line+i, "this line is indented with a tab, which YAML does not allow; use spaces")
		}
		if indentOf(line) == 0 && strings.Contains(line, "\u00A0") {
			return problem(e.line+i, "this line has a no-break space, which YAML does not take for a space; type an ordinary one")
		}
		if e.key == "" || indentOf(line) == 0 && (e.value != "" || text[0] != '-') {
			return problem(e.line+i,
				"this line is neither a field nor indented; write it as key: value, indent it, or end the front matter above it with ---")
		}
		match := fieldLine().FindStringSubmatch(line)
		if match != nil && e.value != "" && !blockHeader.MatchString(e.value) &&
			(slices.Contains(specifiedKeys, match[2]) || e.key != "description") {
			return problem(e.line+i,
				"%s is indented under %s, which has a value already; start it at the margin, or put the whole value in double quotes", match[2], e.key)
		}
	}
	return nil
}

// joined returns the value as it was written, with its lines joined as YAML joins those of a plain scalar.
func (e entry) joined() string {
	var text strings.Builder
	text.WriteString(e.value)
	gap := " "
	for _, line := range e.lines[1:] {
		switch words := trim(line); {
		case words == "":
			gap = "\n"
		case line[0] != '#' && !strings.HasPrefix(words+" ", "# "):
			text.WriteString(gap + words)
			gap = " "
		}
	}
	return trim(text.String())
}

// plainText returns a value that is not valid YAML as the text that was written, if its author evidently meant no YAML by it.
func (e entry) plainText() (string, error) {
	text := e.joined()
	if text == "" {
		return "", problem(e.line, "%s is not YAML; write it as %[1]s: VALUE", e.key)
	}
	first, rest := text[0], text[1:]
	closer := map[byte]string{'"': `"`, '\'': `'`, '[': "]", '{': "}"}[first]
	switch {
	case !strings.Contains(rest, closer):
		return "", problem(e.line, "the value of %s opens with %c and never closes; add the %s", e.key, first, closer)
	case (first == '"' || first == '\'') && strings.HasSuffix(rest, closer):
		return "", problem(e.line, "the value of %s has a quote or a backslash inside its quotes; write %[1]s: |- and indent the text below it",
			e.key)
	}
	return text, nil
}

// set replaces the entry's value with a quoted string. strconv.Quote is safe here, since every Go escape is also valid in YAML.
func (e entry) set(text string) {
	first := e.lines[0][:indentOf(e.lines[0])] + e.key + ": " + strconv.Quote(text)
	clear(e.lines)
	e.lines[0] = first
}
