package claude

import (
	"encoding/json"
	"strings"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

const (
	// maxOpenCalls bounds the memory of calls that never get a result.
	maxOpenCalls = 1000
	shellTool    = "Bash"
)

// call is a call of one of Claude Code's own tools. path is set if it changes a file.
type call struct{ tool, path string }

// handleAssistant emits the events for an assistant message. It skips calls to Belay's tools, whose events the runner emits.
func (s *session) handleAssistant(l line) {
	bySubAgent := l.ParentCallID != ""
	if !bySubAgent {
		s.failure.class = l.Error
	}
	if l.Error != "" {
		return // the text is Claude Code's error message, which the result repeats
	}
	for _, part := range l.Message.Content {
		switch {
		case part.Type == "text":
			s.run.Said(wire.EventMessage, part.Text, bySubAgent)
		case part.Type == "thinking":
			s.run.Said(wire.EventReasoning, part.Thinking, bySubAgent)
		case part.Type == "tool_use" && part.Name != questionTool && !strings.HasPrefix(part.Name, toolPrefix):
			s.beginCall(part)
		}
	}
}

func (s *session) beginCall(part block) {
	var input struct {
		Command string `json:"command"`
		Path    string `json:"file_path"`
	}
	_ = json.Unmarshal(part.Input, &input) // another tool's fields of those names can have any type
	c := call{tool: proc.OneLine(part.Name)}
	switch {
	case part.Name == shellTool:
		s.run.Emit(wire.Event{Kind: wire.EventCommand, CallID: part.ID, Text: []byte(input.Command)})
	case (part.Name == "Write" || part.Name == "Edit") && input.Path != "":
		c.path = proc.OneLine(input.Path)
	default:
		s.run.OwnCall(part.ID, c.tool, part.Input)
	}
	if len(s.calls) < maxOpenCalls && len(part.ID) < 1<<10 {
		s.calls[part.ID] = c
	}
}

func (s *session) handleToolResult(result block, created bool) {
	c, awaited := s.calls[result.CallID]
	delete(s.calls, result.CallID)
	switch {
	case !awaited:
	case c.tool == shellTool:
		s.run.Emit(wire.Event{Kind: wire.EventCommandResult, CallID: result.CallID, Failed: result.IsError, Text: []byte(result.Content.text())})
	case c.path == "":
		s.run.OwnResult(result.CallID, c.tool, result.Content.text(), result.IsError)
	case result.IsError:
		s.run.Error("could not change " + s.run.InWorkspace(c.path) + ": " + result.Content.text())
	case created:
		s.run.FileChanged(provider.FileAdded, c.path)
	default:
		s.run.FileChanged(provider.FileUpdated, c.path)
	}
}
