package scripted

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
)

// Reply is the model's answer to one request. One with no calls ends the agent's turn.
type Reply struct {
	Reasoning string
	Text      string
	// Calls are made at once, where the agent allows that.
	Calls []Call
	// Usage is DefaultUsage if it is nil.
	Usage *Usage
	// Failure, if set, is sent in place of all the above.
	Failure *Failure

	// Gate, if set, holds the reply back.
	Gate *Gate
	// Repeat keeps the step at the head of the script.
	Repeat bool
}

// Call is one action of the model's. Exactly one of Tool, Shell and Patch is set.
type Call struct {
	Tool      string
	Arguments json.RawMessage
	// Shell is a command line.
	Shell string
	// Patch is in the format of Codex's apply_patch.
	Patch string
}

// Usage counts one reply's tokens. Cached tokens are part of the input, and reasoning tokens part of the output.
type Usage struct {
	Input, CachedInput, Output, Reasoning int64
}

// DefaultUsage is what a reply reports unless its step says otherwise.
func DefaultUsage() Usage { return Usage{Input: 100, CachedInput: 40, Output: 20, Reasoning: 5} }

// Failure is an HTTP error with a JSON body.
type Failure struct {
	Status int
	Header http.Header
	Body   string
}

func (f *Failure) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	maps.Copy(w.Header(), f.Header)
	w.WriteHeader(f.Status)
	_, _ = io.WriteString(w, f.Body)
}
