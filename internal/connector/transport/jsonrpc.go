package transport

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/proc"
)

// maxMessageBytes bounds the memory that one message of a service can take.
const maxMessageBytes = 32 << 20

var errHugeMessage = fault.New(fault.ConnectionProtocol,
	"the service sent a message over the limit of %d MiB; ask it for less at a time", maxMessageBytes>>20)

// request is a request to a service or, without an ID, a notification.
type request struct {
	Version string `json:"jsonrpc"`
	ID      int64  `json:"id,omitempty"`
	Method  string `json:"method"`
	Params  params `json:"params"`

	// notify takes the request's progress and log notifications.
	notify func(method string, params json.RawMessage)
}

func (r request) encode() []byte {
	r.Version = "2.0"
	return jsonx.Line(r)
}

// message is anything that a service sends, or the answer to a request of its own.
type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *rpcError) Error() string {
	return fmt.Sprintf("%s (JSON-RPC error %d)", proc.OneLine(e.Message), e.Code)
}

func (m *message) isReply() bool   { return m.Method == "" && m.ID != nil }
func (m *message) isRequest() bool { return m.Method != "" && m.ID != nil }

// answer returns the reply to a request from the service. Every method but ping is refused.
func (m *message) answer() []byte {
	reply := message{Version: "2.0", ID: m.ID, Result: json.RawMessage("{}")}
	if m.Method != "ping" {
		reply.Result, reply.Error = nil, &rpcError{Code: -32601, Message: "Belay offers no sampling, elicitation or roots"}
	}
	return jsonx.Line(reply)
}

// number parses a request id or a progress token. Belay sends numbers, but some servers return them as strings.
func number(id json.RawMessage) int64 {
	n, _ := strconv.ParseInt(string(bytes.Trim(id, `"`)), 10, 64) // on error 0, which matches no request
	return n
}

// decodeMessages parses one JSON-RPC message or a batch. It returns nil for anything else.
func decodeMessages(data []byte) []message {
	if data = bytes.TrimSpace(data); len(data) == 0 {
		return nil
	}
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	batch := make([]message, 1)
	switch {
	case data[0] == '{' && json.Unmarshal(data, &batch[0]) == nil && batch[0].Version != "":
	case data[0] == '[' && len(data) > 1 && plausibleBatch(data) && json.Unmarshal(data, &batch) == nil:
	default:
		return nil
	}
	return batch
}

// plausibleBatch limits a batch to 1,000 items, since a long array of tiny items would take far more memory once decoded.
func plausibleBatch(data []byte) bool {
	var members []struct{}
	return json.Unmarshal(data, &members) == nil && len(members) <= 1000
}

// lineWriter calls handle for each line that is written to it. The slice is valid only during the call.
type lineWriter struct {
	handle  func(line []byte) error
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		line, after, whole := bytes.Cut(rest, []byte("\n"))
		if len(w.partial)+len(line) > maxMessageBytes {
			w.partial = nil
			return 0, errHugeMessage
		}
		if !whole || w.partial != nil {
			w.partial = append(w.partial, line...)
			line = w.partial
		}
		if whole {
			w.partial = nil
			if err := w.handle(bytes.TrimSuffix(line, []byte("\r"))); err != nil {
				return 0, err
			}
		}
		rest = after
	}
	return len(p), nil
}
