package provider

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/wire"
)

// Status records a line from Belay about the run.
func (r *Run) Status(format string, args ...any) {
	r.Emit(wire.Event{Kind: wire.EventStatus, Text: fmt.Appendf(nil, format, args...)})
}

// Error records an error event. It does not end the run.
func (r *Run) Error(text string) { r.Text(wire.EventError, text) }

// Text records an event that has only a kind and a text. It does nothing if the text is empty.
func (r *Run) Text(kind wire.EventKind, text string) {
	if text != "" {
		r.Emit(wire.Event{Kind: kind, Text: []byte(text)})
	}
}

// SubAgent is the name of a message or of reasoning that comes from a sub-agent.
const SubAgent = "sub-agent"

// Said is like Text, for what the model or one of its sub-agents has said or thought.
func (r *Run) Said(kind wire.EventKind, text string, bySubAgent bool) {
	if bySubAgent && text != "" {
		r.Emit(wire.Event{Kind: kind, Name: SubAgent, Text: []byte(text)})
	} else {
		r.Text(kind, text)
	}
}

// OwnCall records the call of a tool that is not Belay's.
func (r *Run) OwnCall(id, name string, arguments []byte) {
	r.Emit(wire.Event{Kind: wire.EventToolCall, CallID: id, Name: name, Text: arguments})
}

// OwnResult records the result of such a call.
func (r *Run) OwnResult(id, name, text string, failed bool) {
	r.Emit(wire.Event{Kind: wire.EventToolResult, CallID: id, Name: name, Failed: failed, Text: []byte(text)})
}

// The kinds of change that FileChanged records.
const (
	FileAdded   = "add"
	FileUpdated = "update"
	FileDeleted = "delete"
)

// FileChanged records that the agent changed a file. change is FileAdded, FileUpdated or FileDeleted.
func (r *Run) FileChanged(change, path string) {
	r.Emit(wire.Event{Kind: wire.EventFileChange, Name: change, Text: []byte(r.InWorkspace(path))})
}

// InWorkspace makes a path relative to the workspace if it is inside it, and returns any other path whole.
func (r *Run) InWorkspace(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.StartDir(), path)
	}
	if relative, err := filepath.Rel(r.Workspace, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

// ReportSystemSettings records a status event if dir, the program's system-wide settings folder, is not empty. None of
// the vendors' programs can be told to ignore those settings.
func (r *Run) ReportSystemSettings(program Program, dir string) {
	// If the runner cannot list the folder, the program is unlikely to be able to read it either.
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if len(names) > 0 {
		r.Status("not pinned: %s also reads an administrator's settings in %s (%s)", program.Title, dir, strings.Join(names, ", "))
	}
}

// ReportPreconfigured records a status event saying that the program uses the host's own settings in dir.
func (r *Run) ReportPreconfigured(program Program, dir string) {
	r.Status("not pinned: the agent is preconfigured, so %s uses the settings, skills, hooks and MCP servers in %s", program.Title, dir)
}
