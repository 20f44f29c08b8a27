package claude

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/belay/belay/internal/proc"
)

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
		if l.ParentCallID == "" {
			s.meter.streamed(l)
		}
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
		s.answer(l)
	case "result":
		s.meter.reconcile(l.Models)
		s.background.update(func() { s.background.busy = false })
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
		s.background.update(func() { s.background.busy = true })
		s.reportFailedServers(l.startUp)
		if err := s.checkContext(l.startUp); err != nil {
			s.endTurn(err)
			s.conn.Stop()
		}
	case "background_tasks_changed":
		s.background.update(func() {
			s.background.tasks = slices.DeleteFunc(l.Tasks, func(task backgroundTask) bool { return task.Ambient })
		})
	case "task_progress":
		s.run.Alive()
	case "hook_response":
		// Status 2 is how a hook refuses something, which the model is told.
		if l.HookOutcome != "success" && l.HookStatus != 2 {
			s.run.Error(fmt.Sprintf("the hook %s failed (%s, status %d): %s", l.Hook, l.HookOutcome, l.HookStatus, proc.OneLine(l.HookErrors)))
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

func (s *session) reportFailedServers(loaded startUp) {
	for _, server := range loaded.Servers {
		if server.Name != ownName && server.Status != "connected" && server.Status != "pending" && !s.failedServers[server.Name] {
			s.failedServers[server.Name] = true
			s.run.Error(fmt.Sprintf("the MCP server %s is not available (%s), so the run goes on without it", server.Name, server.Status))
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
