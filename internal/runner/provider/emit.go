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

// Error records trouble that does not by itself end the run.
func (r *Run) Error(text string) { r.Text(wire.EventError, text) }

// Text records an event that is only a text, unless that is empty.
func (r *Run) Text(kind wire.EventKind, text string) {
	if text != "" {
		r.Emit(wire.Event{Kind: kind, Text: []byte(text)})
	}
}

// FileChanged records a change, which is add, update or delete.
func (r *Run) FileChanged(change, path string) {
	r.Emit(wire.Event{Kind: wire.EventFileChange, Name: change, Text: []byte(r.InWorkspace(path))})
}

// InWorkspace shortens a path inside the workspace, and leaves any other whole.
func (r *Run) InWorkspace(path string) string {
	if relative, err := filepath.Rel(r.Workspace, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

// NameSystemSettings says so if there are settings in an administrator's folder, which no
// vendor's program can be told to pass over.
func (r *Run) NameSystemSettings(program Program, dir string) {
	// What the runner cannot list, the program that it starts is unlikely to read.
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if len(names) > 0 {
		r.Status("not pinned: %s also reads an administrator's settings in %s (%s)", program.Title, dir, strings.Join(names, ", "))
	}
}

// NamePreconfigured says that the program uses the host's own settings.
func (r *Run) NamePreconfigured(program Program, dir string) {
	r.Status("not pinned: the agent is preconfigured, so %s uses the settings, skills, hooks and MCP servers in %s", program.Title, dir)
}
