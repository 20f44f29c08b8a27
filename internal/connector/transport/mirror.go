package transport

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// mirror is an argument that its schema, by x-mcp-header, wants repeated in a header.
type mirror struct {
	path   []string
	header string
}

const maxMirrorDepth = 16

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

func mirrorsIn(schema json.RawMessage, path []string) (found []mirror) {
	var node struct {
		Header     string                     `json:"x-mcp-header"`
		Properties map[string]json.RawMessage `json:"properties"`
	}
	if len(path) > maxMirrorDepth || json.Unmarshal(schema, &node) != nil {
		return nil
	}
	if len(path) > 0 && headerName.MatchString(node.Header) {
		found = append(found, mirror{path: path, header: "Mcp-Param-" + node.Header})
	}
	for name, property := range node.Properties {
		found = append(found, mirrorsIn(property, append(slices.Clip(path), name))...)
	}
	return found
}

func (m mirror) set(header http.Header, value json.RawMessage) {
	for _, name := range m.path {
		var members map[string]json.RawMessage
		_ = json.Unmarshal(value, &members) // what is no object has no members
		value = members[name]
	}
	if text, ok := scalar(value); ok {
		header.Set(m.header, headerValue(text))
	}
}

// headerValue wraps, as MCP prescribes, text that a header cannot carry as it is.
func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	if strings.TrimSpace(text) == text && !strings.HasPrefix(text, prefix) && !strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' || r > '~'
	}) {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}
