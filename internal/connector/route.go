package connector

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"
)

// The transports.
const (
	MCPRemote  = "mcp_remote"
	LocalStdio = "local_stdio"
	CLI        = "cli"
	RESTAPI    = "rest_api"
)

// The risks of a tool.
const (
	RiskRead        = "read"
	RiskWrite       = "write"
	RiskDestructive = "destructive"
)

// Route is a connection with one credential: all that is needed to reach its tools.
type Route struct {
	ConnectionID string
	// Owner is whose credential this is: a user's id, an agent's, or empty for a shared one.
	Owner string
	// Since is when an owner's credential was given.
	Since int64
	// Generation grows with each change to the connection or its connector.
	Generation int64
	Transport  string

	// Program and Settings are for the local transports. Settings have their secrets resolved.
	Program  Program
	Settings map[string]string

	// URL and Headers are for the remote ones. Headers hold the credential, and may differ from call to call.
	URL     string
	Headers map[string]string
	// OpenAPI reads a REST connection's document, which OpenAPIDigest names. If it is nil, the document is at OpenAPIURL.
	OpenAPI       func(context.Context) ([]byte, error)
	OpenAPIDigest string
	OpenAPIURL    string

	// Timeout bounds one call.
	Timeout time.Duration
}

// Catalog is what a route offers. It is shared, so nobody changes it; a new listing is a new Catalog.
type Catalog struct {
	Tools []Tool
	// Warnings name the tools that were left out, and why.
	Warnings []string
}

// Tool is a tool as its service describes it. Names are unique within a Catalog.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Risk        string          `json:"risk"`
}

// Call is one call of a tool, by the service's own name for it.
type Call struct {
	Tool      string
	Arguments json.RawMessage
	// Notify, if set, gets the call's MCP progress and log notifications, in order and before Call returns.
	Notify func(method string, params json.RawMessage)
}

// Result is a service's answer.
type Result struct {
	// OK is false for MCP's isError or a JSON-RPC error, an HTTP status from 300 on (but a change's 303), or an exit status but 0.
	OK bool
	// Content is MCP's array of content blocks, and Structured its structuredContent, if any.
	Content, Structured json.RawMessage

	// Body, if set, takes the place of both: a REST response, or a command's output. The caller closes it.
	Body        io.ReadCloser
	ContentType string
	// Length is Body's size, or at most 0 if that is not known.
	Length int64
	// Status is the HTTP or exit status that goes with Body, and Detail the end of a failed command's stderr.
	Status int
	Detail string
}

// ErrNotSent is wrapped by the failure of a call that the service has certainly not acted on.
// After any other failure its fate is unknown.
var ErrNotSent = errors.New("the call was not sent")
