package codex

import (
	"cmp"
	"strings"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

func (s *session) itemStarted(it item) {
	switch it.Type {
	case "commandExecution":
		s.run.Emit(wire.Event{Kind: wire.EventCommand, CallID: it.ID, Text: []byte(it.commandLine())})
	case "mcpToolCall", "sleep", "collabAgentToolCall":
		s.run.OwnCall(it.ID, it.toolName(), it.arguments())
	}
}

// itemCompleted leaves out calls of Belay's tools, for which CallTool emits the events.
func (s *session) itemCompleted(it item, bySubAgent bool) {
	switch it.Type {
	case "agentMessage", "plan":
		s.run.Said(wire.EventMessage, it.Text, bySubAgent)
		s.askAsync(it)
	case "userMessage":
		s.steering.Resolve(it.ClientID, nil)
	case "reasoning":
		s.run.Said(wire.EventReasoning, strings.Join(it.Summary, "\n\n"), bySubAgent)
	case "webSearch", "imageView":
		// Only the completed item says what the call was about.
		s.run.OwnCall(it.ID, it.toolName(), it.arguments())
		s.run.OwnResult(it.ID, it.toolName(), "", false)
	case "mcpToolCall", "sleep", "collabAgentToolCall":
		result := strings.TrimPrefix(string(it.Result), "null")
		s.run.OwnResult(it.ID, it.toolName(), cmp.Or(it.Error.Message, result), it.Status == "failed")
	case "subAgentActivity":
		s.run.Status("the sub-agent %s has %s", it.AgentPath, it.Activity)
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
	case change.Kind.Type == provider.FileAdded, change.Kind.Type == provider.FileDeleted:
		s.run.FileChanged(change.Kind.Type, change.Path)
	default:
		s.run.FileChanged(provider.FileUpdated, change.Path)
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

func (it item) toolName() string {
	if it.Server != "" {
		return "mcp__" + it.Server + "__" + it.Tool
	}
	return cmp.Or(it.Tool, it.Type)
}

func (it item) arguments() []byte {
	if it.Arguments != nil {
		return it.Arguments
	}
	return jsonx.Bytes(struct {
		Query  string `json:"query,omitempty"`
		Path   string `json:"path,omitempty"`
		Millis int64  `json:"durationMs,omitempty"`
	}{it.Query, it.Path, it.Millis})
}
