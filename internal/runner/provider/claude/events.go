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
	"github.com/belay/belay/internal/wire"
)

// maxOpenCalls bounds the memory of calls that never get a result.
const maxOpenCalls = 1000

var spareLine = regexp.MustCompile(`^\{"type":"(?:assistant|user|stream_event|system)"`)

func isNeeded(start []byte) bool {
	return bytes.HasPrefix(start, []byte("{")) && !spareLine.Match(start)
}

// handle takes each line. Types that it does not know are passed over, and so are fields that
// have another type than it expects.
func (s *session) handle(data []byte) bool {
	var l line
	if _, garbled := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &l)); garbled {
		return false
	}
	switch l.Type {
	case "system":
		s.noted(l)
	case "stream_event":
		s.run.Alive()
		s.meter.streamed(l)
	case "tool_progress":
		s.run.Alive()
	case "assistant":
		s.said(l)
	case "user":
		s.run.Alive()
		s.steering.Settle(l.UUID, nil)
		for _, part := range l.Message.Content {
			s.answered(part, l.ToolOutcome.Type == "create")
		}
	case "rate_limit_event":
		if s.refusal.resetAt = (time.Time{}); l.RateLimit.Status == "rejected" && l.RateLimit.ResetsAt > 0 {
			s.refusal.resetAt = time.Unix(l.RateLimit.ResetsAt, 0)
		}
	case "control_request":
		s.refuse(l.RequestID)
	case "result":
		s.meter.settle(l.Models)
		// A text that came too late for this result gets one of its own, in the same turn of Belay's.
		if l.IsError || l.Subtype != "success" {
			s.endTurn(s.explain(l))
		} else if s.steering.EndIfSettled() {
			s.endTurn(nil)
		}
	}
	return true
}

func (s *session) noted(l line) {
	switch l.Subtype {
	case "init":
		s.version.Store(l.Version)
		if err := s.checkContext(l.startUp); err != nil {
			s.endTurn(err)
			s.conn.Stop()
		}
	case "api_retry":
		s.run.Error(fmt.Sprintf("the model's request failed (%s, status %d) and is being retried", l.Error, l.ErrorStatus))
		// Claude Code would go on for minutes with a key that will never work.
		if l.ErrorStatus == 401 && s.signIn.APIKey != "" {
			s.endTurn(s.signIn.Refused(Program(), l.ErrorStatus))
			s.conn.Stop()
		}
	}
}

// checkContext is needed because Claude Code goes on without a skill or a server, and says nothing.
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

// said leaves out calls of Belay's tools, for which the runner emits the events.
func (s *session) said(l line) {
	if s.refusal.class = l.Error; l.Error != "" {
		return // Claude Code's own words, which the result repeats
	}
	for _, part := range l.Message.Content {
		switch {
		case part.Type == "text":
			s.run.Text(wire.EventMessage, part.Text)
		case part.Type == "thinking":
			s.run.Text(wire.EventReasoning, part.Thinking)
		case part.Name == "Bash":
			s.run.Emit(wire.Event{Kind: wire.EventCommand, CallID: part.ID, Text: []byte(part.Input.Command)})
			s.await(part.ID, call{shell: true})
		case part.Name == "Write", part.Name == "Edit":
			s.await(part.ID, call{path: proc.OneLine(part.Input.Path)})
		}
	}
}

// call is a shell command, or the change of a file.
type call struct {
	shell bool
	path  string
}

func (s *session) await(id string, c call) {
	if len(s.calls) < maxOpenCalls && len(id) < 1<<10 {
		s.calls[id] = c
	}
}

func (s *session) answered(result block, created bool) {
	c, awaited := s.calls[result.CallID]
	delete(s.calls, result.CallID)
	switch {
	case !awaited:
	case c.shell:
		s.run.Emit(wire.Event{Kind: wire.EventCommandResult, CallID: result.CallID, Failed: result.IsError, Text: []byte(result.Content.text())})
	case result.IsError:
		s.run.Error("could not change " + s.run.InWorkspace(c.path) + ": " + result.Content.text())
	case created:
		s.run.FileChanged("add", c.path)
	default:
		s.run.FileChanged("update", c.path)
	}
}

// refuse answers a request, or Claude Code would wait for ever.
func (s *session) refuse(requestID string) {
	refusal := controlRefusal{Type: "control_response"}
	refusal.Response.Subtype, refusal.Response.RequestID, refusal.Response.Error = "error", requestID, "nobody attends this run"
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if s.conn.Send(ctx, refusal) != nil {
		s.conn.Stop() // it asks, and does not read
	}
}
