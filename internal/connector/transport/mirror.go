package transport

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// mirror is a tool argument that must also be sent as an HTTP header, because its schema has x-mcp-header.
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
		_ = json.Unmarshal(value, &members) // stays nil unless the value is an object
		value = members[name]
	}
	if text, ok := scalar(value); ok {
		header.Set(m.header, headerValue(text))
	}
}

// headerValue base64-encodes text that a header cannot carry, in the form that MCP specifies.
func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	if strings.TrimSpace(text) == text && !strings.HasPrefix(text, prefix) && !strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' || r > '~'
	}) {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}
