package mcpconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/belay/belay/internal/textfile"
)

const (
	itIsDisabled      = "it is disabled"
	maxTimeoutSeconds = 3600
)

// remarks are the keys that change nothing about how a server runs.
var remarks = []string{"description", "comment", "name", "title", "note", "gallery", "version", "source", "transport", "transportType"}

// entry is a server's entry that is being read. Each key that is read is marked, so that the rest can be named.
type entry struct {
	*file
	node   node
	server Server
	read   map[string]bool
}

func (f *file) readEntry(n node) Server {
	if !n.isObject() {
		return Server{Problem: errors.New("it must be an object with a command or a url")}
	}
	e := &entry{file: f, node: n, read: map[string]bool{}, server: Server{Headers: map[string]string{}, Env: map[string]string{}}}
	if string(e.take("disabled").raw) == "true" || string(e.take("enabled").raw) == "false" {
		return Server{Skipped: itIsDisabled}
	}
	kind, hasCommand := e.text(e.take("type")), isGiven(n.get("command"))
	hasURL := slices.ContainsFunc([]string{"httpUrl", "url", "serverUrl"}, func(key string) bool { return isGiven(n.get(key)) })
	switch {
	case hasURL && (!hasCommand || kind == "sse" || strings.Contains(strings.ToLower(kind), "http")):
		e.readRemote()
	case hasCommand:
		e.readLocal()
	}
	if e.server.URL == "" && e.server.Command == "" { // one that is given may still be blank, or expand to nothing
		e.fail(errors.New("it needs either a command or a url"))
	}
	e.readLimits()
	for _, member := range n.members {
		if !e.read[member.key] && isGiven(member) && !slices.Contains(remarks, member.key) && strings.IndexAny(member.key, "$_/") != 0 {
			e.note(member, "is not carried over")
		}
	}
	return e.server
}

func isGiven(n node) bool {
	return !slices.Contains([]string{"", "null", `""`, "[]", "{}"}, strings.Join(strings.Fields(string(n.raw)), ""))
}

func (e *entry) fail(err error) { e.server.Problem = cmp.Or(e.server.Problem, err) }

func (e *entry) note(n node, what string) {
	e.server.Notes = append(e.server.Notes, fmt.Sprintf("%s, at line %d, %s", n.key, n.line, what))
}

// take returns the first of these keys that is given.
func (e *entry) take(keys ...string) node {
	for _, key := range keys {
		if n := e.node.get(key); isGiven(n) {
			e.read[key] = true
			return n
		}
	}
	return node{}
}

// text returns a string with its variables expanded, or a number or a boolean as it is written.
func (e *entry) text(n node) (text string) {
	switch {
	case !isGiven(n):
	case n.raw[0] == '{' || n.raw[0] == '[':
		e.fail(fmt.Errorf("%s, at line %d, must hold plain values", n.key, n.line))
	case json.Unmarshal(n.raw, &text) != nil:
		text = string(n.raw)
	}
	return e.expand(text)
}

func (e *entry) items(n node) (items []node) {
	var list []json.RawMessage
	if isGiven(n) && json.Unmarshal(n.raw, &list) != nil {
		e.fail(fmt.Errorf("%s, at line %d, must be a list", n.key, n.line))
	}
	for _, raw := range list {
		items = append(items, node{key: n.key, line: n.line, raw: raw})
	}
	return items
}

func (e *entry) list(n node) (texts []string) {
	for _, item := range e.items(n) {
		texts = append(texts, e.text(item))
	}
	return texts
}

func (e *entry) table(n node) []node {
	if isGiven(n) && !n.isObject() {
		e.fail(fmt.Errorf("%s, at line %d, must be an object", n.key, n.line))
	}
	return n.members
}

func (e *entry) readRemote() {
	s := &e.server
	s.URL = strings.TrimSpace(e.text(e.take("httpUrl", "url", "serverUrl")))
	for _, header := range e.table(e.take("headers", "http_headers")) {
		s.Headers[header.key] = e.text(header)
	}
	for _, header := range e.table(e.take("env_http_headers")) {
		if value := e.getenv(e.text(header)); value != "" {
			s.Headers[header.key], s.keys = value, append(s.keys, value)
		} else {
			e.note(header, "is left out, since its variable is not set")
		}
	}
	if variable := e.text(e.take("bearer_token_env_var")); variable != "" {
		s.Headers["Authorization"] = "Bearer " + e.expand("${"+variable+"}")
	}
	client, scopes := e.take("oauth", "auth"), e.take("scopes")
	if !client.isObject() && !isGiven(scopes) || string(client.get("enabled").raw) == "false" {
		return
	}
	field := func(keys ...string) node {
		at := slices.IndexFunc(keys, func(key string) bool { return isGiven(client.get(key)) })
		return client.get(keys[max(at, 0)])
	}
	if own := field("scopes", "scope"); isGiven(own) {
		scopes = own
	}
	s.OAuth = &OAuth{
		ClientID: e.text(field("clientId", "client_id", "CLIENT_ID")), ClientSecret: e.text(field("clientSecret", "CLIENT_SECRET")),
		AuthorizationURL: e.text(field("authorizationUrl")), TokenURL: e.text(field("tokenUrl")), Scopes: scopes.texts(),
	}
	if s.OAuth.Scopes == nil {
		s.OAuth.Scopes = strings.Fields(e.text(scopes))
	}
	if s.OAuth.ClientID != "" {
		e.note(client, "names a client, which must accept Belay's redirect address; `belay connection login` shows it")
	}
}

func (e *entry) readLocal() {
	s := &e.server
	s.Dir = e.absolute(e.workspace, e.text(e.take("cwd")))
	if path := e.take("envFile"); isGiven(path) {
		e.fail(addEnvFile(s.Env, e.absolute(e.workspace, e.text(path))))
	}
	for _, item := range e.items(e.take("env_vars")) {
		var named struct{ Name string }
		if json.Unmarshal(item.raw, &named) != nil {
			named.Name = e.text(item)
		}
		if value, set := e.Lookup(named.Name); set {
			s.Env[named.Name] = value
		} else {
			e.note(item, "names "+named.Name+", which is not set")
		}
	}
	env := map[string]string{}
	for _, variable := range e.table(e.take("env", "environment")) {
		env[variable.key] = e.text(variable)
	}
	maps.Copy(s.Env, env)
	if command := e.take("command"); command.raw[0] == '[' {
		words := e.list(command)
		s.Command, s.Args = words[0], words[1:]
	} else {
		s.Command = strings.TrimSpace(e.text(command))
	}
	s.Args = append(s.Args, e.list(e.take("args"))...)
}

// addEnvFile adds the variables of a .env file that env does not have yet.
func addEnvFile(env map[string]string, path string) error {
	text, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf("its file of variables cannot be read: %w; create it, or put the variables in env", err)
	}
	values, err := godotenv.Unmarshal(text)
	if err != nil { // the parser's message quotes the file
		return fmt.Errorf("%s is not a file of NAME=VALUE lines; mend it", path)
	}
	for name, value := range values {
		env[name] = cmp.Or(env[name], value)
	}
	return nil
}

func (e *entry) readLimits() {
	e.server.DeniedTools = e.list(e.take("disabled_tools", "excludeTools", "disabledTools"))
	if only := e.take("enabled_tools", "includeTools", "tools"); isGiven(only) && !slices.Contains(only.texts(), "*") {
		e.note(only, "is for a grant to say: give only "+strings.Join(only.texts(), ", ")+" with `belay agent grant`")
	}
	var seconds float64
	if json.Unmarshal(e.node.get("tool_timeout_sec").raw, &seconds) == nil && seconds > 0 {
		e.read["tool_timeout_sec"], e.server.TimeoutSeconds = true, int(math.Ceil(min(seconds, maxTimeoutSeconds)))
	}
}
