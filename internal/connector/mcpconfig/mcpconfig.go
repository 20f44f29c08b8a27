// Package mcpconfig finds and reads the MCP server settings of other programs, and plans how each server is imported. It starts no
// program and uses no network.
package mcpconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/textfile"
)

// Server is one MCP server from a settings file. It has a URL or a Command, unless Problem or Skipped is set.
type Server struct {
	Name string
	File string
	Line int

	URL     string
	Headers map[string]string
	OAuth   *OAuth

	Command string
	Args    []string
	Env     map[string]string
	// Dir is the server's working directory. Relative paths in Args are relative to Dir.
	Dir string

	DeniedTools    []string
	TimeoutSeconds int

	// Skipped says why the server is not meant to run here. Problem says why the entry cannot be used.
	Skipped string
	Problem error
	// Notes name the parts of the entry that are not carried over.
	Notes []string

	// keys are the values of the variables whose names suggest a credential.
	keys []string
	// unset are the variables that the entry needs and that are not set. Each stays in its text as ${NAME}.
	unset []string
}

// OAuth is the client that an entry signs in with. Empty fields are discovered.
type OAuth struct {
	ClientID, ClientSecret     string
	Scopes                     []string
	AuthorizationURL, TokenURL string
}

// Machine is what a settings file is read against.
type Machine struct {
	// Dir is the working directory, and Home the user's home folder.
	Dir, Home string
	// BelayHome is BELAY_HOME, as an absolute path.
	BelayHome string
	Lookup    func(name string) (string, bool)
}

func (m Machine) getenv(name string) string {
	value, _ := m.Lookup(name)
	return value
}

// ErrNoServers is Read's error for a file that is in order but lists no server.
var ErrNoServers = errors.New("it lists no servers")

// listKeys are the keys under which programs list their servers, at any depth.
var listKeys = []string{"mcpServers", "mcp_servers", "mcp.servers", "context_servers"}

// Read returns the servers of a JSON or TOML settings file in the file's order, with their variables expanded. An invalid entry gets a
// Problem and does not affect the others.
func (m Machine) Read(path string) ([]Server, error) {
	top, err := readSettings(path)
	if err != nil {
		return nil, err
	}
	f := &file{Machine: m, path: m.absolute(m.Dir, path), top: top}
	f.workspace = f.findWorkspace()
	f.walk(top, "")
	if len(f.servers) == 0 && f.isBareList() {
		f.readList(top, "", nil)
	}
	if len(f.servers) == 0 {
		return nil, fmt.Errorf("%s: %w", path, ErrNoServers)
	}
	f.skipDeclined()
	slices.SortStableFunc(f.servers, func(a, b Server) int { return a.Line - b.Line })
	return f.servers, nil
}

func readSettings(path string) (node, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return node{}, err
	}
	// Both parsers end a comment only at a line feed.
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) + "\n"
	parse := parseJSON
	if strings.EqualFold(filepath.Ext(path), ".toml") {
		parse = parseTOML
	}
	top, err := parse(text)
	if err != nil {
		return node{}, fmt.Errorf("%s:%w", path, err)
	}
	return top, nil
}

// file is a settings file that is being read.
type file struct {
	Machine
	path, workspace string
	top             node
	servers         []Server
}

// findWorkspace returns the project that the file belongs to. For a user's own settings that is the working directory.
func (f *file) findWorkspace() string {
	dir := filepath.Dir(f.path)
	if strings.HasPrefix(filepath.Base(dir), ".") {
		dir = filepath.Dir(dir)
	} else if filepath.Base(f.path) != ".mcp.json" {
		return f.Dir
	}
	if dir == f.Home {
		return f.Dir
	}
	return dir
}

// walk reads every list of servers in and below an object. skipped is why those are not for this folder, if they are not.
func (f *file) walk(object node, skipped string) {
	for _, member := range object.members {
		switch {
		case slices.Contains(listKeys, member.key), member.key == "servers" && (object.key == "" || object.key == "mcp"):
			f.readList(member, skipped, slices.Concat(object.get("disabledMcpServers").texts(), object.get("mcp").get("excluded").texts()))
		case member.key == "mcp" && slices.ContainsFunc(member.members, isServer):
			f.readList(member, skipped, nil)
		case object.key == "projects" && !slices.Contains(projectFolders(f.Dir), member.key):
			f.walk(member, fmt.Sprintf("it belongs to the project %s; import it from that folder", member.key))
		default:
			f.walk(member, skipped)
		}
	}
}

// isBareList reports whether the file is only a list of servers, as a plugin's is. A program's general settings never are.
func (f *file) isBareList() bool {
	return !slices.Contains([]string{"settings.json", ".claude.json", "config.toml"}, filepath.Base(f.path)) &&
		slices.ContainsFunc(f.top.members, isServer)
}

func isServer(n node) bool {
	return slices.ContainsFunc(n.members, func(m node) bool {
		return slices.Contains([]string{"command", "url", "httpUrl", "serverUrl"}, m.key)
	})
}

func (f *file) readList(list node, skipped string, disabled []string) {
	if !list.isObject() && string(list.raw) != "null" {
		f.servers = append(f.servers, Server{
			Name: list.key, File: f.path, Line: list.line, Problem: errors.New("it must be an object with an entry for each server"),
		})
	}
	for _, member := range list.members {
		if !member.isObject() && (strings.IndexAny(member.key, "$_/") == 0 || slices.Contains(remarks, member.key)) {
			continue // a comment, or the address of a schema
		}
		s := f.readEntry(member)
		s.Name, s.File, s.Line = member.key, f.path, member.line
		if slices.Contains(disabled, s.Name) {
			s.Skipped = itIsDisabled
		} else if skipped != "" {
			s.Skipped = skipped
		}
		f.servers = append(f.servers, s)
	}
}
