package connector

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"
)

// The transports by which Belay reaches a connection's tools.
const (
	MCPRemote  = "mcp_remote"
	LocalStdio = "local_stdio"
	CLI        = "cli"
	RESTAPI    = "rest_api"
	// Twilio places phone calls, and has no tools of its own.
	Twilio = "twilio"
)

// The risks of a tool.
const (
	RiskRead        = "read"
	RiskWrite       = "write"
	RiskDestructive = "destructive"
)

// Route is everything needed to call a connection's tools with one credential.
type Route struct {
	ConnectionID string
	// Owner is the id of the user or agent that owns the credential. It is empty for a shared credential.
	Owner string
	// Since is when the owner's credential was stored, in Unix milliseconds.
	Since int64
	// Generation increases with each change to the connection or its connector, which makes older sessions stale.
	Generation int64
	Transport  string

	// Program and Settings are for the local transports. Settings have their secrets resolved.
	Program  Program
	Settings map[string]string
	// Run is set if the calling run has a process of its own.
	Run *Run

	// URL and Headers are for the remote transports. Headers hold the credential, which may change between calls.
	URL     string
	Headers map[string]string
	// HeaderNames are those that the connection sets, and those that a credential for it would.
	HeaderNames []string
	// OpenAPI loads a REST connection's stored document, whose digest is OpenAPIDigest. If it is nil, the document is
	// fetched from OpenAPIURL.
	OpenAPI       func(context.Context) ([]byte, error)
	OpenAPIDigest string
	OpenAPIURL    string

	// Timeout bounds one call.
	Timeout time.Duration
}

// Catalog is the list of a route's tools. It is shared and must not be modified; each new listing makes a new Catalog.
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
	// TakesFiles is true if InputSchema has a place for a FileArgument.
	TakesFiles bool `json:"-"`
}

// ObjectSchema is the input schema that Belay generates for a command or a REST operation.
type ObjectSchema[Property any] struct {
	Type                 string              `json:"type"`
	Properties           map[string]Property `json:"properties"`
	Required             []string            `json:"required,omitempty"`
	AdditionalProperties bool                `json:"additionalProperties"`
	Defs                 map[string]Property `json:"$defs,omitempty"`
}

// Call is one call of a tool. Tool is the name that the service itself uses for the tool.
type Call struct {
	Tool      string
	Arguments json.RawMessage
	// Files has the content of each FileArgument in Arguments, by its path.
	Files map[string][]byte
	// Notify, if set, gets the call's MCP progress and log notifications, in order and before Call returns.
	Notify func(method string, params json.RawMessage)
}

// Result is a service's answer.
type Result struct {
	// OK is false for an MCP isError result, a JSON-RPC error, a non-zero exit status, or an HTTP status of 300 or above. A
	// 303 in answer to a write counts as success.
	OK bool
	// Content is MCP's array of content blocks, and Structured its structuredContent, if any.
	Content, Structured json.RawMessage

	// Body, if set, replaces Content and Structured. It is a REST response or a command's output, and the caller closes it.
	Body        io.ReadCloser
	ContentType string
	// Length is Body's size, or at most 0 if that is not known.
	Length int64
	// Status is the HTTP status or exit status that goes with Body. Detail is the last part of a failed command's stderr.
	Status int
	Detail string
	// Headers are those of a REST response that an agent can use.
	Headers map[string]string
}

// ErrNotSent is wrapped by the error of a call that certainly did not take effect, and so is safe to retry. After any other
// error the outcome is unknown.
var ErrNotSent = errors.New("the call was not sent")
