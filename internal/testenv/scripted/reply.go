package scripted

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
)

// Reply is the model's answer to one request. One with no calls ends the agent's turn.
type Reply struct {
	Reasoning string
	Text      string
	// Calls are made at once, where the agent allows that.
	Calls []Call
	// Usage is DefaultUsage if it is nil.
	Usage *Usage
	// Blocked says that a safety filter stopped the reply. Only the Gemini API reports it.
	Blocked bool
	// Failure, if set, is sent in place of all the above.
	Failure *Failure

	// Gate, if set, holds the reply back.
	Gate *Gate
	// Repeat keeps the step at the head of the script, so that it answers the next request too.
	Repeat bool
}

// Call is one action of the model's. Exactly one of Tool, Own, Shell and File is set.
type Call struct {
	// Tool is one of Belay's, and Own one of the agent's own. For Codex that may be NAMESPACE.NAME.
	Tool, Own string
	Arguments json.RawMessage
	// Shell is a command line.
	Shell string
	File  *File
}

// File is a text file to write whole.
type File struct{ Path, Text string }

// patch is in the format of Codex's apply_patch.
func (f *File) patch() string {
	lines := strings.ReplaceAll(strings.TrimSuffix(f.Text, "\n"), "\n", "\n+")
	return "*** Begin Patch\n*** Add File: " + f.Path + "\n+" + lines + "\n*** End Patch\n"
}

// arguments are those of Claude Code's and Gemini's tool for writing.
func (f *File) arguments() string {
	return `{"file_path":` + quote(f.Path) + `,"content":` + quote(f.Text) + `}`
}

// Usage counts one reply's tokens. Cached tokens are part of the input, and reasoning tokens part of the output.
type Usage struct {
	Input, CachedInput, Output, Reasoning int64
	// CacheWrite is part of the input too. Only the Messages API reports it.
	CacheWrite int64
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
