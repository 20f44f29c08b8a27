package frontmatter

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	errNotFields = errors.New("it is not a set of fields, each written as key: value")
	yamlError    = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

// parseFields reads lines as one strict YAML mapping.
func parseFields(lines []string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(strings.Join(lines, "\n") + "\n"))
	var document, more yaml.Node
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	case err != nil:
		return nil, err
	case len(document.Content) != 1 || document.Content[0].Kind != yaml.MappingNode || !errors.Is(decoder.Decode(&more), io.EOF):
		return nil, errNotFields
	}
	return document.Content[0], nil
}

// parse parses the front matter, repairing it if needed. Repairs never add or remove lines, so the nodes' line numbers stay
// correct.
func (r *reader) parse(lines []string) (*yaml.Node, error) {
	lines = slices.Clone(lines)
	for i, line := range lines {
		if strings.ContainsFunc(line, func(c rune) bool { return c < ' ' && c != '\t' }) {
			return nil, problem(r.openingLine+1+i, "the line holds a control character, such as a terminal's colour code; remove it")
		}
		// Strip trailing white space, which is invisible but would be kept in a block scalar.
		lines[i] = strings.TrimRight(line, " \t")
		r.repaired = r.repaired || lines[i] != line
	}
	fields, err := parseFields(lines)
	broken := err != nil
	r.repaired = r.repaired || broken
	if !broken && fields.Style&yaml.FlowStyle != 0 {
		r.repaired = true // some providers read only one field to a line
		return fields, nil
	}
	for _, e := range r.entriesOf(lines) {
		if err := r.repairEntry(e, broken); err != nil {
			return nil, err
		}
	}
	if fields, err = parseFields(lines); err != nil {
		return nil, notYAML(r.openingLine+1, len(lines), err)
	}
	return fields, nil
}

// notYAML converts the YAML library's error to a Problem with a line number in the file. The library parsed count lines, and
// first is the line number of the first of them.
func notYAML(first, count int, err error) error {
	line, cause := first, err.Error()
	if match := yamlError.FindStringSubmatch(cause); match != nil {
		offset, _ := strconv.Atoi(match[1])
		line, cause = first+max(min(offset, count)-1, 0), cause[len(match[0]):]
	}
	return problem(line, "the front matter is not YAML: %s; check the quotes, brackets and indentation", cause)
}

// render encodes fields as front matter, including the --- lines, and checks that the result can be parsed again.
func render(fields *yaml.Node) (string, error) {
	simplify(fields)
	fields.Style, fields.Tag, fields.Anchor = 0, "", ""
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(fields), encoder.Close()); err != nil {
		return "", err
	}
	_, err := parseFields([]string{text.String()})
	return fence + "\n" + text.String() + fence + "\n", err
}

// simplify drops comments and writes each multi-line string as one double-quoted line, which every provider's parser reads
// correctly.
func simplify(node *yaml.Node) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	if node.Kind == yaml.ScalarNode && (node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 || strings.ContainsAny(node.Value, lineBreaks)) {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, inner := range node.Content {
		simplify(inner)
	}
}

// lineBreaks are the characters that YAML 1.1 treats as line breaks. The providers' YAML libraries follow that version.
const lineBreaks = "\n\r\u0085\u2028\u2029"
