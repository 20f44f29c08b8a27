package teamfile

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"go.yaml.in/yaml/v3"
)

// These limits stop YAML aliases from expanding without bound. Each node that is visited counts as nodeBytes plus the length
// of its text, and the total may not exceed maxExpandedBytes.
const (
	maxExpandedBytes = 2 * maxFileBytes
	nodeBytes        = 128
	maxMergeDepth    = 32
)

// walker converts YAML nodes to maps, slices and scalars, and validates them against a schema. The schema is not recursive,
// which limits the depth of the walk.
type walker struct {
	*Report
	expandedBytes, lastLine int
}

// follow returns the node, or its target if the node is an alias, and counts it against maxExpandedBytes. It returns nil
// once that limit is exceeded.
func (w *walker) follow(node *yaml.Node) *yaml.Node {
	if w.expandedBytes > maxExpandedBytes {
		return nil
	}
	if node.Kind == yaml.AliasNode {
		w.lastLine, node = node.Line, node.Alias
	}
	w.expandedBytes += nodeBytes + len(node.Value)
	return node
}

var typeDescriptions = map[string]string{
	huma.TypeObject: "a mapping of keys to values", huma.TypeArray: "a list", huma.TypeString: "text",
	huma.TypeInteger: "a whole number", huma.TypeBoolean: "true or false",
}

// value converts a node. If the node does not fit the schema, it reports a problem and returns nil.
func (w *walker) value(node *yaml.Node, schema *huma.Schema, at Place, name string) any {
	line := node.Line
	if node = w.follow(node); node == nil || w.full() {
		return nil
	}
	if choices := schema.OneOf; len(choices) > 0 {
		schema = choices[max(slices.IndexFunc(choices, func(s *huma.Schema) bool {
			return (s.Type == huma.TypeObject) == (node.Kind == yaml.MappingNode)
		}), 0)]
	}
	switch {
	case strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!"):
		w.addAtLine(line, "%s has the tag %.50s, which means nothing here; put a text that starts with ! in quotes", name, node.Tag)
		return nil
	case node.Kind == yaml.MappingNode && schema.Type == huma.TypeObject:
		return w.object(node, schema, at, name)
	case node.Kind == yaml.SequenceNode && schema.Type == huma.TypeArray:
		return w.list(node, schema, at, name)
	}
	if value, fits := scalar(node, schema.Type); fits {
		return w.validateScalar(value, schema, line, name)
	}
	w.addAtLine(line, "%s must be %s%s", name, typeDescriptions[schema.Type], advice(node, schema))
	return nil
}

// plainNumber matches an unambiguous number. It rejects 010, which is octal in only some YAML versions, and 1.000, which
// some people read as a thousand.
var plainNumber = regexp.MustCompile(`^[-+]?(0|[1-9][0-9_]*(\.0|(\.[0-9]+)?[eE]\+?[0-9]+)?)$`)

func scalar(node *yaml.Node, wanted string) (value any, fits bool) {
	switch tag := node.ShortTag(); {
	case node.Kind != yaml.ScalarNode:
	case wanted == huma.TypeString:
		return node.Value, tag == "!!str" || tag == "!!timestamp"
	case wanted == huma.TypeBoolean:
		return strings.EqualFold(node.Value, "true"), tag == "!!bool"
	case wanted == huma.TypeInteger && plainNumber.MatchString(node.Value):
		var number float64
		err := node.Decode(&number)
		return int64(number), err == nil && number == math.Trunc(number) && math.Abs(number) < 1<<53
	}
	return nil, false
}

// advice returns a hint for a value of the wrong type. It never quotes the value, which may be a pasted credential.
func advice(node *yaml.Node, schema *huma.Schema) string {
	switch isScalar := node.Kind == yaml.ScalarNode; {
	case isNull(node):
		return ", but it has no value"
	case schema.Type == huma.TypeString && isScalar:
		return "; put it in quotes"
	case schema.Type == huma.TypeInteger && isScalar:
		return "; write plain digits, with no quotes, unit, separator or leading zero"
	case schema.Type == huma.TypeArray && schema.Items.Type == huma.TypeObject:
		return `; start each entry with "- "` + keysOf(schema.Items)
	case schema.Type == huma.TypeArray:
		return ", as in [a, b]"
	}
	return keysOf(schema)
}

func keysOf(schema *huma.Schema) string {
	keys := schema.Required
	if len(keys) == 0 {
		keys = slices.Sorted(maps.Keys(schema.Properties))
	}
	if len(keys) == 0 {
		return ""
	}
	return ", with keys such as " + strings.Join(keys[:min(len(keys), 4)], ", ")
}

// validateScalar checks a scalar against the API's limits for the field. It returns the value, or nil after reporting a problem.
func (w *walker) validateScalar(value any, schema *huma.Schema, line int, name string) any {
	text, isText := value.(string)
	var result huma.ValidateResult
	choices := make([]string, len(schema.Enum))
	for i, choice := range schema.Enum {
		choices[i] = fmt.Sprint(choice)
	}
	switch {
	case strings.ContainsRune(text, 0):
		w.addAtLine(line, "%s holds a NUL character; remove it", name)
	case slices.Contains(choices, fmt.Sprint(value)):
		return value
	case len(choices) > 0 && isText:
		w.addAtLine(line, "%s must be one of %s%s", name, strings.Join(choices, ", "), Hint(text, choices))
	case len(choices) > 0:
		w.addAtLine(line, "%s must be %s; a file of a later format needs a newer Belay", name, strings.Join(choices, " or "))
	default:
		huma.Validate(nil, schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, value, &result)
		if len(result.Errors) == 0 {
			return value
		}
		w.addAtLine(line, "%s: %s", name, result.Errors[0].(huma.ErrorDetailer).ErrorDetail().Message)
	}
	return nil
}

func (w *walker) list(node *yaml.Node, schema *huma.Schema, at Place, name string) any {
	if schema.MaxItems != nil && len(node.Content) > *schema.MaxItems {
		w.addAtLine(node.Line, "%s has more than its limit of %d entries", name, *schema.MaxItems)
		return nil
	}
	items := make([]any, len(node.Content))
	for i, item := range node.Content {
		w.lines[at.At(i)] = item.Line
		items[i] = w.value(item, schema.Items, at.At(i), "an entry of "+name)
	}
	return items
}

func (w *walker) object(node *yaml.Node, schema *huma.Schema, at Place, name string) any {
	values, given := map[string]any{}, map[string]bool{}
	free, _ := schema.AdditionalProperties.(*huma.Schema)
	known, strays := slices.Collect(maps.Keys(schema.Properties)), ""
	for _, p := range w.pairs(node, 0) {
		key := p.key.Value
		w.lines[at.At(key)] = p.key.Line
		switch field, value := schema.Properties[key], w.follow(p.value); {
		case value == nil || w.full() || at == "" && strings.HasPrefix(key, anchorPrefix):
		case strings.ContainsRune(key, 0):
			w.addAtLine(p.key.Line, "a key holds a NUL character; remove it")
		case free != nil:
			values[key] = w.value(p.value, free, at.At(key), fmt.Sprintf("%s.%.100s", name, key))
		case field == nil:
			hint := Hint(key, known)
			strays += hint
			w.addAtLine(p.key.Line, "unknown key %.100q in %s%s", key, name, hint)
		case !isNull(value):
			given[key], values[key] = true, w.value(p.value, field, at.At(key), key)
		case field.Nullable && field.Type == huma.TypeInteger && value.Value != "":
			// A null that is written out removes a limit. Any other null, and a key with no value, count as omitted.
			values[key] = nil
		}
	}
	for _, key := range schema.Required {
		if !given[key] && !strings.Contains(strays, `"`+key+`"`) { // skip a key that was already suggested for a misspelled one
			w.addAtLine(node.Line, "%s lacks the key %q", name, key)
		}
	}
	return values
}

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's own entries, followed by the entries merged into it with <<. A merged entry is skipped if its
// key is already present.
func (w *walker) pairs(node *yaml.Node, depth int) (all []pair) {
	if depth > maxMergeDepth {
		w.expandedBytes = maxExpandedBytes + 1
	}
	lines := map[string]int{}
	var merged []*yaml.Node
	for entry := range slices.Chunk(node.Content, 2) {
		switch key, value := w.follow(entry[0]), w.follow(entry[1]); {
		case value == nil:
			return nil
		case key.Kind != yaml.ScalarNode:
			w.addAtLine(key.Line, "a key must be text; put a value that starts with { or [ in quotes")
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, entry[1])
		case lines[key.Value] > 0:
			w.addAtLine(key.Line, "the key %.100q is at line %d already; give it once", key.Value, lines[key.Value])
		default:
			lines[key.Value], all = key.Line, append(all, pair{key, entry[1]})
		}
	}
	for _, source := range merged {
		mapping := w.follow(source)
		if mapping == nil {
			return nil
		}
		if mapping.Kind != yaml.MappingNode {
			w.addAtLine(source.Line, "<< takes a mapping, or a list of them")
			continue
		}
		for _, p := range w.pairs(mapping, depth+1) {
			if lines[p.key.Value] == 0 {
				lines[p.key.Value], all = p.key.Line, append(all, p)
			}
		}
	}
	return all
}
