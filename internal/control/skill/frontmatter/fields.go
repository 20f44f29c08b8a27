package frontmatter

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The limits of the Agent Skills specification, in characters.
const (
	maxName        = 64
	maxDescription = 1024
	// maxNameBytes is what a file system allows for the skill's folder.
	maxNameBytes = 255
)

var (
	usualName   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\p{Ll}\p{Lo}\pN]+(-[\p{Ll}\p{Lo}\pN]+)*$`) })
	curlyQuoted = regexp.MustCompile(`^(?:“([^“”]*)”|‘([^‘’]*)’)$`)
)

func (r *reader) lineOf(node *yaml.Node) int { return r.openingLine + node.Line }

// readFields sets the document's name and description, and repairs fields in place so that a provider can read them.
func (r *reader) readFields(d *Document, fields *yaml.Node, folder string) (err error) {
	for pair := range slices.Chunk(fields.Content, 2) {
		if key := strings.ToLower(pair[0].Value); key != pair[0].Value && slices.Contains(specifiedKeys, key) {
			r.warnRepaired(r.lineOf(pair[0]), "%s was read as %s; write it in lower case", pair[0].Value, key)
			pair[0].Value = key
		}
	}
	if err := r.dropDuplicateKeys(fields); err != nil {
		return err
	}
	if d.Description, err = r.readDescription(fields); err != nil {
		return err
	}
	if d.Name, err = r.readName(fields, folder); err != nil {
		return err
	}
	if at := indexOf(fields, "metadata"); at >= 0 && resolved(fields.Content[at+1]).Kind != yaml.MappingNode {
		r.warnRepaired(r.lineOf(fields.Content[at]), "metadata is not a set of fields, so it was left out; indent key: value lines below it")
		fields.Content = slices.Delete(fields.Content, at, at+2)
	}
	return nil
}

// dropDuplicateKeys removes a repeated key whose scalar value is the same, at any depth. A repeat with another value is an error.
func (r *reader) dropDuplicateKeys(node *yaml.Node) error {
	if node.Kind == yaml.MappingNode {
		earlier := map[string]*yaml.Node{}
		var kept []*yaml.Node
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := pair[0], pair[1]
			switch first := earlier[key.Value]; {
			case key.Kind != yaml.ScalarNode:
				return problem(r.lineOf(key), "a field's key is not plain text; put the value that holds it in double quotes")
			case first == nil:
				earlier[key.Value], kept = value, append(kept, key, value)
			case first.Kind == yaml.ScalarNode && value.Kind == yaml.ScalarNode && first.Value == value.Value:
				r.warnRepaired(r.lineOf(key), "%.80q is given twice; remove one", key.Value)
			default:
				return problem(r.lineOf(key), "%.80q is given again, with another value than on line %d; remove one", key.Value, r.lineOf(first))
			}
		}
		node.Content = kept
	}
	for _, inner := range node.Content {
		if err := r.dropDuplicateKeys(inner); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readDescription(fields *yaml.Node) (string, error) {
	text, line, err := r.text(fields, "description")
	switch {
	case err != nil:
		return "", err
	case text == "":
		return "", problem(line, "the front matter has no description; add one that says what the skill does and when to use it")
	case utf8.RuneCountInString(text) > maxDescription:
		r.warnRepaired(line, "the description is longer than 1,024 characters, so it was cut there; shorten it")
		text = string([]rune(text)[:maxDescription-1]) + "…"
	}
	setText(fields, "description", text)
	return text, nil
}

func (r *reader) readName(fields *yaml.Node, folder string) (string, error) {
	name, line, err := r.text(fields, "name")
	if err != nil {
		return "", err
	}
	if name == "" {
		if name = trim(strings.ToValidUTF8(folder, "")); name == "" {
			return "", problem(line, "the front matter has no name; add one, such as name: deploy")
		}
		r.warnRepaired(line, "the front matter has no name, so the folder's was taken; add name: %s", name)
	}
	switch {
	case utf8.RuneCountInString(name) > maxName || len(name) > maxNameBytes:
		return "", problem(line, "the name is longer than 64 characters; shorten it")
	case name[0] == '.' || strings.ContainsAny(name, `/\`+lineBreaks) || strings.ContainsFunc(name, unicode.IsControl):
		return "", problem(line, "the name %q cannot be a folder's name; use lower-case letters, digits and hyphens", name)
	case !usualName().MatchString(name):
		r.warn(line, "the name %q is not lower-case letters, digits and hyphens, which some agents ask for", name)
	}
	if folder != "" && name != folder {
		r.warn(line, "the name %q differs from its folder's, %q; agents see the name", name, folder)
	}
	setText(fields, "name", name)
	return name, nil
}

// text returns a field's value as it was written, so that 1.10 or no is not read as a number or a boolean. It returns "" for
// a missing field.
func (r *reader) text(fields *yaml.Node, key string) (text string, line int, err error) {
	at := indexOf(fields, key)
	if at < 0 {
		return "", r.openingLine, nil
	}
	line, value := r.lineOf(fields.Content[at]), resolved(fields.Content[at+1])
	switch {
	case value.Kind == yaml.SequenceNode:
		return "", line, problem(line, "the %s is a YAML list, not a text; put it in double quotes, or start it with |", key)
	case value.Kind == yaml.MappingNode:
		return "", line, problem(line, "the %s is a set of YAML fields, not a text; put it in double quotes, or start it with |", key)
	case value.ShortTag() == "!!null":
		return "", line, nil
	case strings.ContainsFunc(value.Value, func(c rune) bool { return unicode.IsControl(c) && c != '\n' && c != '\t' }):
		return "", line, problem(line, `the %s holds a control character; remove it, or write a backslash as \\`, key)
	}
	text = trim(value.Value)
	if match := curlyQuoted.FindStringSubmatch(text); match != nil && value.Style == 0 {
		r.warnRepaired(line, "the %s is in curly quotes, which were taken off; use straight ones", key)
		text = trim(match[1] + match[2])
	}
	// The header must be rewritten if the value is not a plain string, since a strict parser rejects a number where it
	// expects text. The same goes for an alias, and for a name that was trimmed.
	r.repaired = r.repaired || value.ShortTag() != "!!str" || value != fields.Content[at+1] || key == "name" && text != value.Value
	return text, line, nil
}

func indexOf(fields *yaml.Node, key string) int {
	for i := 0; i < len(fields.Content); i += 2 {
		if fields.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func setText(fields *yaml.Node, key, text string) {
	value := &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
	if at := indexOf(fields, key); at >= 0 {
		value.Anchor, fields.Content[at+1] = fields.Content[at+1].Anchor, value
	} else {
		fields.Content = slices.Insert(fields.Content, 0, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	}
}
