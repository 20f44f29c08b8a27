package mcpconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"
)

// node is a value of a JSON or TOML file, with its key and its line.
type node struct {
	key  string
	line int
	// raw is the value as JSON.
	raw     json.RawMessage
	members []node
}

func (n node) isObject() bool { return bytes.HasPrefix(n.raw, []byte("{")) }

func (n node) get(key string) node {
	if at := slices.IndexFunc(n.members, func(m node) bool { return m.key == key }); at >= 0 {
		return n.members[at]
	}
	return node{}
}

// texts returns the value if it is a list of strings.
func (n node) texts() (list []string) {
	_ = json.Unmarshal(n.raw, &list) // anything else is an empty list
	return list
}

// jsonSyntax splits the parser's message, and leaves out a misspelt value, which may be a key.
var jsonSyntax = regexp.MustCompile(`(?s)^hujson: line (\d+), column \d+: (invalid literal|.*)`)

// parseJSON takes comments and trailing commas. Its error starts with the line's number, as does that of parseTOML.
func parseJSON(text string) (node, error) {
	if strings.TrimSpace(text) == "" {
		return node{}, nil
	}
	value, err := hujson.Parse([]byte(text))
	if err != nil {
		return node{}, errors.New(jsonProblem(err))
	}
	value.Standardize()
	var lineEnds []int
	for at := range len(text) {
		if text[at] == '\n' {
			lineEnds = append(lineEnds, at)
		}
	}
	return jsonNode(value, lineEnds), nil
}

func jsonProblem(err error) string {
	found := jsonSyntax.FindStringSubmatch(err.Error())
	if found == nil {
		return "1: it is not JSON; mend it"
	}
	return fmt.Sprintf("%s: it is not JSON, even with comments and trailing commas (%s); mend that line", found[1], found[2])
}

func jsonNode(value hujson.Value, lineEnds []int) node {
	n := node{raw: bytes.TrimSpace(value.Pack())}
	if object, isObject := value.Value.(*hujson.Object); isObject {
		for _, member := range object.Members {
			child := jsonNode(member.Value, lineEnds)
			before, _ := slices.BinarySearch(lineEnds, member.Name.StartOffset)
			child.key, child.line = member.Name.Value.(hujson.Literal).String(), before+1
			n.members = append(n.members, child)
		}
	}
	return n
}

func parseTOML(text string) (node, error) {
	var top map[string]any
	if err := toml.Unmarshal([]byte(text), &top); err != nil {
		line := 1
		if syntax, found := errors.AsType[*toml.DecodeError](err); found {
			line, _ = syntax.Position()
		}
		return node{}, fmt.Errorf("%d: it is not TOML (%s); mend that line", line, strings.TrimPrefix(err.Error(), "toml: "))
	}
	return tomlNode(top, "", 1, tomlLines(text)), nil
}

func tomlNode(value any, path string, line int, lines map[string]int) node {
	if own, known := lines[path]; known {
		line = own
	}
	n := node{line: line}
	n.raw, _ = json.Marshal(value) // only inf and nan fail, which no setting of a server is
	table, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(table)) {
		child := tomlNode(table[key], path+"\n"+key, line, lines)
		child.key = key
		n.members = append(n.members, child)
	}
	return n
}

// tomlLines maps each key's path, with a line feed before each of its parts, to the line that first names it.
func tomlLines(text string) map[string]int {
	lines, table := map[string]int{}, ""
	var parser unstable.Parser
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		expression, path := parser.Expression(), ""
		if expression.Kind == unstable.KeyValue {
			path = table
		}
		for key := expression.Key(); key.Next(); {
			path += "\n" + string(key.Node().Data)
			if lines[path] == 0 {
				lines[path] = parser.Shape(key.Node().Raw).Start.Line
			}
		}
		if expression.Kind != unstable.KeyValue {
			table = path
		}
	}
	return lines
}
