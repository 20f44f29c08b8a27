// Package mcpconfig reads the MCP server settings of Claude, Cursor and VS Code, comments and trailing commas included.
package mcpconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// Server is one entry. It has a URL or a Command, unless Problem is set.
type Server struct {
	Name     string
	Disabled bool

	URL     string
	Headers map[string]string

	Command string
	Args    []string
	Env     map[string]string
	// Dir is the entry's working directory, if it has one. Relative paths in Args start there.
	Dir string

	// Problem says why the entry cannot be used.
	Problem error
}

type lists struct {
	MCPServers map[string]json.RawMessage `json:"mcpServers"`
	Servers    map[string]json.RawMessage `json:"servers"`
}

type document struct {
	lists
	// MCP is the section in VS Code's settings.
	MCP lists `json:"mcp"`
	// Projects holds Claude Code's servers for each project, by the project's folder.
	Projects map[string]lists `json:"projects"`
}

// Parse returns a file's servers by name, with the variables in them filled in. One bad entry does not stop the others.
func Parse(text string, vars Variables) ([]Server, error) {
	// Normalize line endings, since the parser ends a // comment only at a line feed.
	data, err := hujson.Standardize([]byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) + "\n"))
	if err != nil {
		return nil, fmt.Errorf("it is not JSON, even with comments and trailing commas: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	var file document
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, errors.New("its mcpServers or servers must be an object with an entry for each server")
	}
	entries := map[string]json.RawMessage{}
	for _, l := range []lists{file.MCP, file.lists, file.Projects[vars.Workspace]} {
		maps.Copy(entries, l.Servers)
		maps.Copy(entries, l.MCPServers)
	}
	if len(entries) == 0 {
		return nil, errors.New("it lists no servers under mcpServers or servers")
	}
	var servers []Server
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		server, problem := readEntry(entries[name], vars)
		server.Name, server.Problem = name, problem
		servers = append(servers, server)
	}
	return servers, nil
}

type entry struct {
	Type      string            `json:"type"`
	Disabled  bool              `json:"disabled"`
	URL       string            `json:"url"`
	ServerURL string            `json:"serverUrl"`
	HTTPURL   string            `json:"httpUrl"`
	Headers   map[string]scalar `json:"headers"`
	Command   string            `json:"command"`
	Args      []scalar          `json:"args"`
	Env       map[string]scalar `json:"env"`
	EnvFile   string            `json:"envFile"`
	Dir       string            `json:"cwd"`
}

// scalar is text that may have been written as a number or a boolean.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '{' || data[0] == '[' {
		return errors.New("args, env and headers must hold plain values")
	}
	*s = scalar(data)
	if string(data) == "null" {
		*s = ""
	} else if data[0] == '"' {
		return json.Unmarshal(data, (*string)(s))
	}
	return nil
}

func readEntry(raw json.RawMessage, vars Variables) (s Server, problem error) {
	var e entry
	if err := json.Unmarshal(raw, &e); err != nil {
		if wrong, found := errors.AsType[*json.UnmarshalTypeError](err); found {
			return s, fmt.Errorf("%s cannot be a %s", cmp.Or(wrong.Field, "the entry"), wrong.Value)
		}
		return s, err
	}
	fill := func(text scalar) string {
		filled, err := vars.expand(string(text))
		problem = cmp.Or(problem, err)
		return filled
	}
	s = Server{Disabled: e.Disabled, Dir: fill(scalar(e.Dir)), Headers: map[string]string{}, Env: map[string]string{}}
	s.URL, s.Command = strings.TrimSpace(fill(scalar(cmp.Or(e.URL, e.ServerURL, e.HTTPURL)))), strings.TrimSpace(fill(scalar(e.Command)))
	for _, arg := range e.Args {
		s.Args = append(s.Args, fill(arg))
	}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		s.Env[name] = fill(e.Env[name])
	}
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		s.Headers[name] = fill(e.Headers[name])
	}
	switch {
	case (s.URL == "") == (s.Command == "") && problem == nil:
		problem = errors.New("it needs either a command or a url")
	case e.Type == "sse":
		problem = errors.New("it uses the old SSE transport; give it the service's streamable HTTP address and the type http")
	case e.EnvFile != "":
		problem = errors.New("it has an envFile; put those variables in env")
	}
	return s, problem
}
