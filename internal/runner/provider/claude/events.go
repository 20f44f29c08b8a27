package claude

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// maxOpenCalls bounds the memory of calls that never get a result.
const maxOpenCalls = 1000

// optionalLine matches the start of the messages that a run can do without.
var optionalLine = regexp.MustCompile(`^\{"type":"(?:assistant|user|stream_event|system)"`)

// isNeeded reports whether an oversized line, given its start, may be a message that the run would wait for.
func isNeeded(start []byte) bool {
	return bytes.HasPrefix(start, []byte("{")) && !optionalLine.Match(start)
}

// handle processes one line of output, and returns false if it is not JSON. Unknown message types and fields of an
// unexpected type are ignored.
func (s *session) handle(data []byte) bool {
	var l line
	if _, garbled := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &l)); garbled {
		return false
	}
	switch l.Type {
	case "system":
		s.handleSystem(l)
	case "stream_event":
		s.run.Alive()
		s.meter.streamed(l)
	case "tool_progress":
		s.run.Alive()
	case "assistant":
		s.handleAssistant(l)
	case "user":
		s.run.Alive()
		s.steering.Resolve(l.UUID, nil)
		for _, part := range l.Message.Content {
			s.handleToolResult(part, l.ToolOutcome.Type == "create")
		}
	case "rate_limit_event":
		s.failure.resetAt = time.Time{}
		if l.RateLimit.Status == "rejected" && l.RateLimit.ResetsAt > 0 {
			s.failure.resetAt = time.Unix(l.RateLimit.ResetsAt, 0)
		}
	case "control_request":
		s.refuse(l.RequestID)
	case "result":
		s.meter.reconcile(l.Models)
		// If a steered message is still unconfirmed, Claude Code will produce another result for it. Belay's turn lasts
		// until then.
		if l.IsError || l.Subtype != "success" {
			s.endTurn(s.explain(l))
		} else if s.steering.EndIfNonePending() {
			s.endTurn(nil)
		}
	}
	return true
}

func (s *session) handleSystem(l line) {
	switch l.Subtype {
	case "init":
		s.version.Store(l.Version)
		if err := s.checkContext(l.startUp); err != nil {
			s.endTurn(err)
			s.conn.Stop()
		}
	case "api_retry":
		s.run.Error(fmt.Sprintf("the model's request failed (%s, status %d) and is being retried", l.Error, l.ErrorStatus))
		// Claude Code would keep retrying for minutes with a key that will never work.
		if l.ErrorStatus == 401 && s.signIn.APIKey != "" {
			s.endTurn(s.signIn.Refused(Program(), l.ErrorStatus))
			s.conn.Stop()
		}
	}
}

// checkContext verifies that the pinned skills and Belay's MCP server were loaded. Claude Code silently continues without them.
func (s *session) checkContext(loaded startUp) error {
	for _, name := range s.skills {
		if !slices.Contains(loaded.Skills, ownName+":"+name) {
			return fmt.Errorf("the skill %s does not load in Claude Code: fix its SKILL.md and import it again", name)
		}
	}
	status := "absent"
	for _, server := range loaded.Servers {
		if server.Name == ownName {
			status = server.Status
		}
	}
	if status != "connected" {
		return fmt.Errorf("the run's tools did not reach Claude Code (their MCP server is %s): "+
			"check that no administrator's setting or proxy blocks it", proc.OneLine(status))
	}
	return nil
}

// handleAssistant emits the events for an assistant message. It skips calls to Belay's tools, whose events the runner emits.
func (s *session) handleAssistant(l line) {
	s.failure.class = l.Error
	if l.Error != "" {
		return // the text is Claude Code's error message, which the result repeats
	}
	for _, part := range l.Message.Content {
		switch {
		case part.Type == "text":
			s.run.Text(wire.EventMessage, part.Text)
		case part.Type == "thinking":
			s.run.Text(wire.EventReasoning, part.Thinking)
		case part.Name == "Bash":
			s.run.Emit(wire.Event{Kind: wire.EventCommand, CallID: part.ID, Text: []byte(part.Input.Command)})
			s.trackCall(part.ID, call{shell: true})
		case part.Name == "Write", part.Name == "Edit":
			s.trackCall(part.ID, call{path: proc.OneLine(part.Input.Path)})
		}
	}
}

// call is a shell command, or the change of a file.
type call struct {
	shell bool
	path  string
}

func (s *session) trackCall(id string, c call) {
	if len(s.calls) < maxOpenCalls && len(id) < 1<<10 {
		s.calls[id] = c
	}
}

func (s *session) handleToolResult(result block, created bool) {
	c, awaited := s.calls[result.CallID]
	delete(s.calls, result.CallID)
	switch {
	case !awaited:
	case c.shell:
		s.run.Emit(wire.Event{Kind: wire.EventCommandResult, CallID: result.CallID, Failed: result.IsError, Text: []byte(result.Content.text())})
	case result.IsError:
		s.run.Error("could not change " + s.run.InWorkspace(c.path) + ": " + result.Content.text())
	case created:
		s.run.FileChanged(provider.FileAdded, c.path)
	default:
		s.run.FileChanged(provider.FileUpdated, c.path)
	}
}

// refuse replies to a control request with an error. Without a reply, Claude Code would wait for ever.
func (s *session) refuse(requestID string) {
	refusal := controlRefusal{Type: "control_response"}
	refusal.Response.Subtype = "error"
	refusal.Response.RequestID = requestID
	refusal.Response.Error = "nobody attends this run"
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if s.conn.Send(ctx, refusal) != nil {
		s.conn.Stop() // it is not reading its input
	}
}
