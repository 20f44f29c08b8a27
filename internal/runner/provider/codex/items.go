package codex

import (
	"strings"

	"github.com/belay/belay/internal/runner/provider"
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
		s.run.Text(wire.EventMessage, it.Text)
	case "userMessage":
		s.steering.Resolve(it.ClientID, nil)
	case "reasoning":
		s.run.Text(wire.EventReasoning, strings.Join(it.Summary, "\n\n"))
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
	switch {
	case !applied:
		s.run.Error("could not " + change.Kind.Type + " " + s.run.InWorkspace(change.Path))
	case change.Kind.MovePath != "":
		s.run.FileChanged(provider.FileDeleted, change.Path)
		s.run.FileChanged(provider.FileAdded, change.Kind.MovePath)
	default:
		s.run.FileChanged(change.Kind.Type, change.Path)
	}
}

// commandLine returns the command as the model wrote it, if possible, and otherwise its quoted `bash -c` form. Codex
// reports the original only for a command that it did not parse into actions.
func (it item) commandLine() string {
	if len(it.Actions) == 1 && it.Actions[0].Type == "unknown" {
		return it.Actions[0].Command
	}
	return it.Command
}
