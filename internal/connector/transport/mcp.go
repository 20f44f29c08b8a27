package transport

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

// statelessRevision is the MCP revision that has no handshake and no sessions. Each request identifies the client.
const statelessRevision = "2026-07-28"

// handshakeRevisions are the MCP revisions that begin with initialize, newest first.
var handshakeRevisions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

const (
	methodCall     = "tools/call"
	methodListen   = "subscriptions/listen"
	noteProgress   = "notifications/progress"
	noteLog        = "notifications/message"
	noteCancelled  = "notifications/cancelled"
	noteNewTools   = "notifications/tools/list_changed"
	lowestLogLevel = "debug"
)

var (
	clientInfo     = json.RawMessage(`{"name":"belay","version":"1"}`)
	emptyObject    = json.RawMessage(`{}`)
	newToolsFilter = json.RawMessage(`{"toolsListChanged":true}`)
)

// params holds the parameters of every method that Belay sends.
type params struct {
	Meta            meta            `json:"_meta,omitzero"`
	ProtocolVersion string          `json:"protocolVersion,omitempty"`
	ClientInfo      json.RawMessage `json:"clientInfo,omitempty"`
	Capabilities    json.RawMessage `json:"capabilities,omitempty"`
	Level           string          `json:"level,omitempty"`
	Cursor          string          `json:"cursor,omitempty"`
	Name            string          `json:"name,omitempty"`
	Arguments       json.RawMessage `json:"arguments,omitempty"`
	RequestID       int64           `json:"requestId,omitempty"`
	Notifications   json.RawMessage `json:"notifications,omitempty"`
}

type meta struct {
	ProgressToken   int64           `json:"progressToken,omitempty"`
	ProtocolVersion string          `json:"io.modelcontextprotocol/protocolVersion,omitempty"`
	ClientInfo      json.RawMessage `json:"io.modelcontextprotocol/clientInfo,omitempty"`
	Capabilities    json.RawMessage `json:"io.modelcontextprotocol/clientCapabilities,omitempty"`
	LogLevel        string          `json:"io.modelcontextprotocol/logLevel,omitempty"`
}

// greeting is the result of initialize or of server/discover.
type greeting struct {
	ProtocolVersion   string   `json:"protocolVersion"`
	SupportedVersions []string `json:"supportedVersions"`
	Capabilities      struct {
		Logging json.RawMessage `json:"logging"`
		Tools   *struct {
			ListChanged bool `json:"listChanged"`
		} `json:"tools"`
	} `json:"capabilities"`
}

// client implements MCP's methods, over stdio or HTTP.
type client struct {
	// exchange sends a request once and returns its reply. For a notification it returns none.
	exchange func(ctx context.Context, headers map[string]string, r request) (message, error)
	lastID   atomic.Int64
	// revision and greeting do not change after the handshake.
	revision string
	greeting greeting
}

func (c *client) newRequest(method string, p params) request {
	if c.revision == statelessRevision {
		p.Meta.ProtocolVersion, p.Meta.ClientInfo, p.Meta.Capabilities = c.revision, clientInfo, emptyObject
	}
	return request{ID: c.lastID.Add(1), Method: method, Params: p}
}

// ask sends a request and decodes its result. It treats a JSON-RPC error as a protocol failure, whereas call returns such an
// error as the tool's result.
func (c *client) ask(ctx context.Context, route connector.Route, method string, p params, result any) error {
	reply, err := c.exchange(ctx, route.Headers, c.newRequest(method, p))
	switch {
	case err != nil:
		return err
	case reply.Error != nil:
		return fault.New(fault.ConnectionProtocol, "the service refused %s: %w", method, reply.Error)
	}
	if err := json.Unmarshal(reply.Result, result); err != nil {
		return fault.New(fault.ConnectionProtocol, "the service's answer to %s is not MCP: %w", method, err)
	}
	return nil
}

func (c *client) initialize(ctx context.Context, route connector.Route) error {
	c.revision, c.greeting = "", greeting{}
	hello := params{ProtocolVersion: handshakeRevisions[0], ClientInfo: clientInfo, Capabilities: emptyObject}
	if err := c.ask(ctx, route, "initialize", hello, &c.greeting); err != nil {
		return err
	}
	if !slices.Contains(handshakeRevisions, c.greeting.ProtocolVersion) {
		return fault.New(fault.ConnectionProtocol, "the service speaks the MCP revision %.40q, which Belay does not", c.greeting.ProtocolVersion)
	}
	c.revision = c.greeting.ProtocolVersion
	if _, err := c.exchange(ctx, route.Headers, request{Method: "notifications/initialized"}); err != nil {
		return err
	}
	if c.greeting.Capabilities.Logging != nil {
		// Ignore an error, since the tools work without logging.
		_, _ = c.exchange(ctx, route.Headers, c.newRequest("logging/setLevel", params{Level: lowestLogLevel}))
	}
	return nil
}

func (c *client) discover(ctx context.Context, route connector.Route) error {
	c.revision, c.greeting = statelessRevision, greeting{}
	if err := c.ask(ctx, route, "server/discover", params{}, &c.greeting); err != nil {
		return err
	}
	if !slices.Contains(c.greeting.SupportedVersions, statelessRevision) {
		return fault.New(fault.ConnectionProtocol, "the service does not speak the MCP revision %s", statelessRevision)
	}
	return nil
}

func (c *client) announcesChanges() bool {
	return c.greeting.Capabilities.Tools != nil && c.greeting.Capabilities.Tools.ListChanged
}

const maxPages = 1000

func (c *client) list(ctx context.Context, route connector.Route) (*connector.Catalog, error) {
	var built catalogBuilder
	cursor := ""
	for range maxPages {
		var page struct {
			Tools      []json.RawMessage `json:"tools"`
			NextCursor string            `json:"nextCursor"`
		}
		err := c.ask(ctx, route, "tools/list", params{Cursor: cursor}, &page)
		if _, declined := errors.AsType[*rpcError](err); declined && c.greeting.Capabilities.Tools == nil {
			return &connector.Catalog{}, nil
		} else if err != nil {
			return nil, err
		}
		for _, tool := range page.Tools {
			addListed(&built, tool)
			if err := built.checkSize(); err != nil {
				return nil, err
			}
		}
		if page.NextCursor == "" {
			return &built.catalog, nil
		}
		if page.NextCursor == cursor {
			break
		}
		cursor = page.NextCursor
	}
	return nil, fault.New(fault.ConnectionProtocol, "the service's list of tools does not end within %d pages", maxPages)
}

func addListed(built *catalogBuilder, raw json.RawMessage) {
	var listed struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		InputSchema json.RawMessage `json:"inputSchema"`
		Annotations struct {
			ReadOnly bool `json:"readOnlyHint"`
			// Destructive is true unless the server says otherwise, as the specification has it.
			Destructive *bool `json:"destructiveHint"`
		} `json:"annotations"`
	}
	if err := json.Unmarshal(raw, &listed); err != nil {
		built.leaveOut(listed.Name, "its name, description or annotations have the wrong type")
		return
	}
	tool := connector.Tool{Name: listed.Name, Description: listed.Description, InputSchema: listed.InputSchema, Risk: connector.RiskWrite}
	if listed.Annotations.ReadOnly {
		tool.Risk = connector.RiskRead
	} else if hint := listed.Annotations.Destructive; hint == nil || *hint {
		tool.Risk = connector.RiskDestructive
	}
	switch schema := tool.InputSchema; {
	case absent(schema):
		tool.InputSchema = json.RawMessage(`{"type":"object"}`)
	case schema[0] != '{' && schema[0] != 't' && schema[0] != 'f':
		built.leaveOut(tool.Name, "its inputSchema is not a JSON Schema")
		return
	}
	built.add(tool)
}

func absent(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

func (c *client) call(ctx context.Context, route connector.Route, call connector.Call) (connector.Result, error) {
	if absent(call.Arguments) {
		call.Arguments = emptyObject
	} else if !json.Valid(call.Arguments) {
		return connector.Result{}, refused("the arguments are not valid JSON")
	}
	r := c.newRequest(methodCall, params{Name: call.Tool, Arguments: call.Arguments})
	if r.notify = call.Notify; r.notify != nil {
		r.Params.Meta.ProgressToken = r.ID
		if c.revision == statelessRevision {
			r.Params.Meta.LogLevel = lowestLogLevel
		}
	}
	reply, err := c.exchange(ctx, route.Headers, r)
	if err != nil {
		return connector.Result{}, err
	}
	if reply.Error != nil {
		return failedWith(reply.Error.Error()), nil
	}
	var result struct {
		Type       string          `json:"resultType"`
		Content    json.RawMessage `json:"content"`
		Structured json.RawMessage `json:"structuredContent"`
		IsError    bool            `json:"isError"`
	}
	err = json.Unmarshal(reply.Result, &result)
	if absent(result.Content) {
		result.Content = json.RawMessage("[]")
	}
	if absent(result.Structured) {
		result.Structured = nil
	}
	switch {
	case err != nil, absent(reply.Result), result.Content[0] != '[':
		return connector.Result{}, fault.New(fault.ConnectionProtocol, "the service's answer is not an MCP tool result")
	case result.Type == "input_required":
		return failedWith("the tool asks for sampling, elicitation or roots, which Belay does not offer"), nil
	}
	return connector.Result{OK: !result.IsError, Content: result.Content, Structured: result.Structured}, nil
}

func failedWith(text string) connector.Result {
	type block struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	content, _ := json.Marshal([]block{{"text", text}}) // a value of strings always encodes
	return connector.Result{Content: content}
}

// progressOf returns the id of the request that a progress notification is about.
func progressOf(note message) int64 {
	var p struct {
		Token json.RawMessage `json:"progressToken"`
	}
	_ = json.Unmarshal(note.Params, &p) // a missing token matches no request
	return number(p.Token)
}
