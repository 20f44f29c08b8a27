package frontmatter

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	// fieldLine splits a line into its indentation, its key and its value.
	fieldLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([ \t]*)([\pL_][\pL\pN_.-]*|"[\w.-]+"|'[\w.-]+')[ \t]*:(?:[ \t]+(.*))?$`)
	})
	// unspacedField matches a field whose colon is full-width, or is not followed by an ordinary space.
	unspacedField = regexp.MustCompile(`^([A-Za-z][\w-]*)[ \t]*(?::[\x{A0}\x{3000}]+|：\s*|:)([^\s/].*)$`)
	// blockHeader matches the | or > that starts a YAML block scalar.
	blockHeader  = regexp.MustCompile(`^[|>][-+0-9]*(\s+#.*)?$`)
	spacedHash   = regexp.MustCompile(`\s#(\s|$)`)
	unspacedHash = regexp.MustCompile(`(^|\s)#\S`)
	windowsPath  = regexp.MustCompile(`\b[A-Za-z]:\\[^\\]`)

	specifiedKeys = []string{"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
)

// repairWhitespace fixes, in place, the indentation and the spaces after colons, which YAML is strict about. It also blanks
// code fences.
func (r *reader) repairWhitespace(lines []string) {
	margin, spaces := -1, strings.NewReplacer("\t", indentStep(lines), "\u00A0", " ")
	for i, line := range lines {
		rest := strings.TrimLeft(line, " \t\u00A0")
		indent := line[:len(line)-len(rest)]
		if rest == "" || codeFence.MatchString(line) {
			lines[i] = ""
			continue
		}
		if strings.Trim(indent, " ") != "" {
			r.warn(r.openingLine+1+i, "YAML is indented only with spaces, so this line was read as if it were; use spaces")
			indent = spaces.Replace(indent)
		}
		if margin < 0 && rest[0] != '#' {
			margin = len(indent)
		}
		lines[i] = indent[min(max(margin, 0), len(indent)):] + rest
		if match := unspacedField.FindStringSubmatch(lines[i]); match != nil {
			r.warn(r.openingLine+1+i, "%s has no plain colon and space after it; write %[1]s: VALUE", match[1])
			lines[i] = match[1] + ": " + match[2]
		}
	}
}

// indentStep returns the spaces that replace a tab: the first indentation in the lines that has only spaces, or else a default.
func indentStep(lines []string) string {
	for _, line := range lines {
		if indent := line[:indentOf(line)]; indent != "" && !strings.Contains(indent, "\t") {
			return indent
		}
	}
	return "  "
}

// entry is a top-level field with its continuation lines. lines is a subslice of the front matter's lines, so changing it
// edits them.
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
	if e.key == "" || blockHeader.MatchString(e.value) {
		return notYAML(e.line, len(e.lines), err)
	}
	if e.value == "" && !isDescription {
		return r.repairNested(e)
	}
	text, err := e.intendedText()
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

// keepWholeDescription handles a description that is valid YAML but would silently lose text, such as what follows a #. It
// repairs the description or warns.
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

// checkLinesBelow rejects an ambiguous line, which could be either a continuation of the value or a separate field.
func (e entry) checkLinesBelow() error {
	for i, line := range e.lines {
		text := trim(line)
		if i == 0 && e.key != "" || text == "" || text[0] == '#' {
			continue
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

// repairNested puts quotes around each value of a nested mapping that is not valid YAML.
func (r *reader) repairNested(e entry) error {
	for i, line := range e.lines {
		match := fieldLine().FindStringSubmatch(line)
		if _, err := parseFields([]string{line}); err == nil || match == nil {
			continue
		}
		inner := entry{key: match[2], value: trim(match[3]), line: e.line + i, lines: e.lines[i : i+1]}
		if text, err := inner.intendedText(); err == nil {
			r.warnRepaired(inner.line, "the value of %s is not valid YAML, so it was read as plain text; put it in double quotes", inner.key)
			inner.set(text)
		}
	}
	if _, err := parseFields(e.lines); err != nil {
		return notYAML(e.line, len(e.lines), err)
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

// intendedText returns the text that the author evidently meant by a value that is not valid YAML.
func (e entry) intendedText() (string, error) {
	text := e.joined()
	if text == "" {
		return "", problem(e.line, "%s is not YAML; write it as %[1]s: VALUE", e.key)
	}
	first, rest := text[0], text[1:]
	closer := map[byte]string{'"': `"`, '\'': `'`, '[': "]", '{': "}"}[first]
	switch {
	case !strings.Contains(rest, closer):
		return "", problem(e.line, "the value of %s opens with %c and never closes; add the %s", e.key, first, closer)
	case (first == '"' || first == '\'') && strings.HasSuffix(rest, closer) && quotesEnclose(rest[:len(rest)-1], closer):
		return strings.ReplaceAll(rest[:len(rest)-1], `\"`, `"`), nil
	case (first == '>' || first == '|') && strings.HasPrefix(strings.TrimLeft(rest, "-+"), " "):
		return trim(strings.TrimLeft(rest, "-+")), nil
	}
	return text, nil
}

// quotesEnclose reports whether a value's first and last quotes enclose all of it, as in "Say "hi" twice", or belong to
// separate quotations, as in "this" or "that". inside is the text between them.
func quotesEnclose(inside, quote string) bool {
	_, after, found := strings.Cut(inside, quote)
	next, _ := utf8.DecodeRuneInString(after)
	return !found || strings.Count(inside, quote)%2 == 1 || unicode.IsLetter(next) || unicode.IsDigit(next)
}

// set replaces the entry's value with a quoted string. strconv.Quote is safe here, since every Go escape is also valid in YAML.
func (e entry) set(text string) {
	first := e.lines[0][:indentOf(e.lines[0])] + e.key + ": " + strconv.Quote(text)
	clear(e.lines)
	e.lines[0] = first
}
