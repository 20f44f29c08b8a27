package claude

import (
	"context"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/runner/provider"
)

const (
	questionTool = "AskUserQuestion"
	// answerLimit is how long Claude Code may take to read an answer.
	answerLimit = 10 * time.Second
)

type askedQuestions struct {
	Questions []struct {
		Question string `json:"question"`
		Multiple bool   `json:"multiSelect"`
		Options  []struct {
			Label       string `json:"label"`
			Description string `json:"description"`
		} `json:"options"`
	} `json:"questions"`
}

// answer replies to a control request. Without a reply, Claude Code would wait for ever. It has applied the deny rules
// before it asks.
func (s *session) answer(l line) {
	request, reply := l.Request, controlReply{Subtype: "success", RequestID: l.RequestID}
	switch {
	case request.Subtype != "can_use_tool":
		reply.Subtype, reply.Error = "error", "nobody attends this run"
	case request.Tool == questionTool:
		reply.Decision = &decision{Behavior: "deny", Message: s.ask(request)}
	case s.run.Sandboxed:
		reply.Decision = &decision{Behavior: "allow", Input: request.Input}
	default:
		reply.Decision = &decision{Behavior: "deny", Message: "Nobody attends this run, and Belay has no sandbox on this machine."}
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerLimit)
	defer cancel()
	if s.conn.Send(ctx, controlResponse{Type: "control_response", Response: reply}) != nil {
		s.conn.Stop() // it is not reading its input
	}
}

func (s *session) ask(request controlRequest) string {
	var asked askedQuestions
	_ = json.Unmarshal(request.Input, &asked) // Claude Code has checked it
	var questions []provider.Question
	for _, one := range asked.Questions {
		question := provider.Question{Prompt: one.Question, Multiple: one.Multiple}
		for _, option := range one.Options {
			if option.Description != "" {
				option.Label += ": " + option.Description
			}
			question.Options = append(question.Options, option.Label)
		}
		questions = append(questions, question)
	}
	return s.run.Ask(context.Background(), request.CallID, questions) // the call ends with the agent's work
}
