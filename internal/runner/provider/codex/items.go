package codex

import (
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/wire"
)

func (s *session) itemStarted(it item) {
	if it.Type == "commandExecution" {
		s.run.Emit(wire.Event{Kind: wire.EventCommand, CallID: it.ID, Text: []byte(it.commandLine())})
	}
}

// itemCompleted leaves out calls of Belay's tools, for which CallTool emits the events.
func (s *session) itemCompleted(it item) {
	switch it.Type {
	case "agentMessage", "plan":
		s.emitText(wire.EventMessage, it.Text)
	case "reasoning":
		s.emitText(wire.EventReasoning, strings.Join(it.Summary, "\n\n"))
	case "commandExecution":
		failed := it.Status != "completed" || it.ExitCode != 0
		s.run.Emit(wire.Event{Kind: wire.EventCommandResult, CallID: it.ID, Failed: failed, Text: []byte(it.Output)})
	case "fileChange":
		for _, change := range it.Changes {
			s.fileChanged(change, it.Status == "completed")
		}
	}
}

func (s *session) fileChanged(change fileChange, applied bool) {
	emit := func(name, path string) {
		s.run.Emit(wire.Event{Kind: wire.EventFileChange, Name: name, Text: []byte(s.inWorkspace(path))})
	}
	switch {
	case !applied:
		s.emitError("could not " + change.Kind.Type + " " + s.inWorkspace(change.Path))
	case change.Kind.MovePath != "":
		emit("delete", change.Path)
		emit("add", change.Kind.MovePath)
	default:
		emit(change.Kind.Type, change.Path)
	}
}

func (s *session) emitText(kind wire.EventKind, text string) {
	if text != "" {
		s.run.Emit(wire.Event{Kind: kind, Text: []byte(text)})
	}
}

// inWorkspace shortens a path inside the workspace, and leaves any other whole.
func (s *session) inWorkspace(path string) string {
	if relative, err := filepath.Rel(s.run.Workspace, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

// commandLine prefers the line as the model wrote it to its quoted form after `bash -c`.
// Codex gives that only for a line that it did not take apart.
func (it item) commandLine() string {
	if len(it.Actions) == 1 && it.Actions[0].Type == "unknown" {
		return it.Actions[0].Command
	}
	return it.Command
}
