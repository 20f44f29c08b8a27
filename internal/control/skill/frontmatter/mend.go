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
	// crampedField has no ordinary space after its colon.
	crampedField = regexp.MustCompile(`^([A-Za-z][\w-]*)[ \t]*(?::[\x{A0}\x{3000}]+|：\s*|:)([^\s/].*)$`)
	// blockHeader starts a folded or literal text on the lines below.
	blockHeader = regexp.MustCompile(`^[|>][-+0-9]*(\s+#.*)?$`)
	spacedHash  = regexp.MustCompile(`\s#(\s|$)`)
	crampedHash = regexp.MustCompile(`(^|\s)#\S`)
	windowsPath = regexp.MustCompile(`\b[A-Za-z]:\\[^\\]`)

	specifiedKeys = []string{"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
)

// mendLayout mends, in place, the white space that YAML is strict about.
func (r *reader) mendLayout(lines []string) {
	margin, spaces := -1, strings.NewReplacer("\t", indentStep(lines), "\u00A0", " ")
	for i, line := range lines {
		rest := strings.TrimLeft(line, " \t\u00A0")
		indent := line[:len(line)-len(rest)]
		if rest == "" || codeFence.MatchString(line) {
			lines[i] = ""
			continue
		}
		if strings.Trim(indent, " ") != "" {
			r.warn(r.opener+1+i, "YAML is indented only with spaces, so this line was read as if it were; use spaces")
			indent = spaces.Replace(indent)
		}
		if margin < 0 && rest[0] != '#' {
			margin = len(indent)
		}
		lines[i] = indent[min(max(margin, 0), len(indent)):] + rest
		if match := crampedField.FindStringSubmatch(lines[i]); match != nil {
			r.warn(r.opener+1+i, "%s has no plain colon and space after it; write %[1]s: VALUE", match[1])
			lines[i] = match[1] + ": " + match[2]
		}
	}
}

// indentStep is what a tab stands for: the first indentation that is made of spaces.
func indentStep(lines []string) string {
	for _, line := range lines {
		if indent := line[:indentOf(line)]; indent != "" && !strings.Contains(indent, "\t") {
			return indent
		}
	}
	return "  "
}

// entry is a top-level field, with the lines below it. They alias the front matter's.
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
			entries, start = append(entries, entry{key: strings.Trim(match[2], `"'`), value: trim(match[3]), line: r.opener + 1 + i}), i
		} else if entries == nil {
			entries = append(entries, entry{line: r.opener + 1})
		}
		entries[len(entries)-1].lines = lines[start : i+1]
	}
	return entries
}

// mendEntry mends one field in place. Where the whole was valid, only a description can need it.
func (r *reader) mendEntry(e entry, broken bool) error {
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
	if !broken || strings.Contains(err.Error(), "unknown anchor") && r.namesAnchor(e) {
		return nil // it leans on another field's lines
	}
	if err := e.checkLinesBelow(); err != nil {
		return err
	}
	if e.key == "" || blockHeader.MatchString(e.value) {
		return notYAML(e.line, len(e.lines), err)
	}
	if e.value == "" && !isDescription {
		return r.mendNested(e)
	}
	text, err := e.meaning()
	if err == nil {
		r.mend(e.line, "the value of %s is not valid YAML, so it was read as plain text; put it in double quotes", e.key)
		e.set(text)
	}
	return err
}

// namesAnchor tells an alias from a text or a glob that starts with an asterisk.
func (r *reader) namesAnchor(e entry) bool {
	name, isAlias := strings.CutPrefix(e.value, "*")
	return !isAlias && !strings.Contains(e.value, " ") || isAlias && strings.Contains(r.written, "&"+name)
}

// keepWholeDescription guards against valid YAML that silently loses words.
func (r *reader) keepWholeDescription(e entry, value *yaml.Node) {
	written := e.joined()
	switch {
	case value.Style == yaml.DoubleQuotedStyle && windowsPath.MatchString(written):
		r.warn(e.line, `in double quotes a backslash starts an escape, so the path is not read as written; use single quotes, or write \\`)
	case value.Kind != yaml.ScalarNode || value.Style&^yaml.TaggedStyle != 0 || written == "" || strings.HasPrefix(written, "!!"):
	case written[0] == '!' || written[0] == '&':
		r.mend(e.line, "the description starts with %c, which has a meaning in YAML, and was read as plain text; put it in double quotes",
			written[0])
		e.set(written)
	case crampedHash.MatchString(written) && !spacedHash.MatchString(written):
		r.mend(e.line, "YAML would end the description at its #, so it was read as plain text; put it in double quotes")
		e.set(written)
	case spacedHash.MatchString(written):
		r.warn(e.line, "what follows # is a comment, and not part of the description; to keep it, put the description in double quotes")
	}
}

// checkLinesBelow refuses a line that could be either more of the value or something of its own.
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

// mendNested quotes the values, inside a mapping, that are not YAML.
func (r *reader) mendNested(e entry) error {
	for i, line := range e.lines {
		match := fieldLine().FindStringSubmatch(line)
		if _, err := parseFields([]string{line}); err == nil || match == nil {
			continue
		}
		inner := entry{key: match[2], value: trim(match[3]), line: e.line + i, lines: e.lines[i : i+1]}
		if text, err := inner.meaning(); err == nil {
			r.mend(inner.line, "the value of %s is not valid YAML, so it was read as plain text; put it in double quotes", inner.key)
			inner.set(text)
		}
	}
	if _, err := parseFields(e.lines); err != nil {
		return notYAML(e.line, len(e.lines), err)
	}
	return nil
}

// joined is the value as it was written, folded as YAML folds plain text.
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

// meaning is the text that a value which is not YAML plainly stands for.
func (e entry) meaning() (string, error) {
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

// quotesEnclose tells "Say "hi" twice" from "this" or "that", given what is between the outer quotes.
func quotesEnclose(inside, quote string) bool {
	_, after, found := strings.Cut(inside, quote)
	next, _ := utf8.DecodeRuneInString(after)
	return !found || strings.Count(inside, quote)%2 == 1 || unicode.IsLetter(next) || unicode.IsDigit(next)
}

// set replaces the entry's value with a quoted text. Go's escapes are all YAML's too.
func (e entry) set(text string) {
	first := e.lines[0][:indentOf(e.lines[0])] + e.key + ": " + strconv.Quote(text)
	clear(e.lines)
	e.lines[0] = first
}
