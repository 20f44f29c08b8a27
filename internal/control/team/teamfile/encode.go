package teamfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/jsonx"
)

// Encode writes a Team or a Lock as YAML, with its fields in their order.
func Encode(v any, comment string) ([]byte, error) {
	decoder := json.NewDecoder(strings.NewReader(jsonx.Encode(v)))
	decoder.UseNumber()
	top, err := nodeOf(decoder)
	if err != nil {
		return nil, err
	}
	top.HeadComment = comment
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(top); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return out.Bytes(), err
}

func nodeOf(decoder *json.Decoder) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	case string:
		return textNode(token), nil
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for decoder.More() {
			child, err := nodeOf(decoder)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		if token == '{' {
			node.Kind = yaml.MappingNode
		} else if !slices.ContainsFunc(node.Content, func(n *yaml.Node) bool { return n.Kind != yaml.ScalarNode || len(n.Value) > 30 }) {
			node.Style = yaml.FlowStyle
		}
		_, err = decoder.Token()
		return node, err
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
	}
}

// textNode returns the node for a string. It uses double quotes if the plain and block styles would not round-trip the
// string exactly.
func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if text == "<<" || strings.TrimLeft(text, " \n") != text || strings.HasSuffix(text, "\n\n") ||
		strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
