package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// messages is Anthropic's Messages API, as Claude Code speaks it.
type messages struct{}

const messagesToolPrefix = "mcp__belay__"

type messagesRequest struct {
	Model  string         `json:"model"`
	System messagesBlocks `json:"system"`
	Tools  []struct {
		Name string `json:"name"`
	} `json:"tools"`
	Messages []struct {
		Role    string         `json:"role"`
		Content messagesBlocks `json:"content"`
	} `json:"messages"`
}

type messagesBlock struct {
	Type    string         `json:"type"`
	Text    string         `json:"text"`
	Content messagesBlocks `json:"content"`
}

// messagesBlocks is sent either as a string or as a list.
type messagesBlocks []messagesBlock

func (b *messagesBlocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*b = messagesBlocks{{Type: "text"}}
		return json.Unmarshal(data, &(*b)[0].Text)
	}
	return json.Unmarshal(data, (*[]messagesBlock)(b))
}

func (b messagesBlocks) text() string {
	var texts []string
	for _, block := range b {
		if block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// reminder is what Claude Code adds to the output of a call.
var reminder = regexp.MustCompile(`\s*<system-reminder>(?s:.*)</system-reminder>\s*$`)

func (messages) parse(request *Request) error {
	var body messagesRequest
	if err := json.Unmarshal(request.Body, &body); err != nil {
		return err
	}
	request.Model = body.Model
	request.Messages = append(request.Messages, Message{Role: "developer", Text: body.System.text()})
	for _, tool := range body.Tools {
		request.Tools = append(request.Tools, strings.TrimPrefix(tool.Name, messagesToolPrefix))
	}
	for _, message := range body.Messages {
		if text := message.Content.text(); text != "" {
			request.Messages = append(request.Messages, Message{Role: strings.Replace(message.Role, "system", "developer", 1), Text: text})
		}
		for _, block := range message.Content {
			if block.Type != "tool_result" {
				continue
			}
			request.Outputs = append(request.Outputs, reminder.ReplaceAllString(block.Content.text(), ""))
			if added := reminder.FindString(block.Content.text()); added != "" {
				request.Messages = append(request.Messages, Message{Role: "developer", Text: added})
			}
		}
	}
	return nil
}

func (messages) stream(w http.ResponseWriter, request *Request, reply Reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(kind, fields string, args ...any) {
		_, _ = fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(fields, args...))
	}
	index := 0
	block := func(start string, deltas ...string) {
		send("content_block_start", `,"index":%d,"content_block":%s`, index, start)
		for _, delta := range deltas {
			send("content_block_delta", `,"index":%d,"delta":%s`, index, delta)
		}
		send("content_block_stop", `,"index":%d`, index)
		index++
	}

	// This vendor counts cached tokens apart from the input.
	usage := cmp.Or(reply.Usage, new(DefaultUsage()))
	send("message_start", `,"message":{"id":"msg_%d","type":"message","role":"assistant","model":%s,"content":[],`+
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":0}}`,
		request.Number, quote(request.Model), usage.Input-usage.CachedInput-usage.CacheWrite, usage.CachedInput, usage.CacheWrite)
	if reply.Reasoning != "" {
		block(`{"type":"thinking","thinking":""}`, `{"type":"thinking_delta","thinking":`+quote(reply.Reasoning)+`}`,
			`{"type":"signature_delta","signature":"c2lnbmVk"}`)
	}
	if reply.Text != "" {
		block(`{"type":"text","text":""}`, `{"type":"text_delta","text":`+quote(reply.Text)+`}`)
	}
	stop := "end_turn"
	for i, call := range reply.Calls {
		name, arguments := asToolUse(call)
		block(fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d_%d","name":%s,"input":{}}`, request.Number, i+1, quote(name)),
			`{"type":"input_json_delta","partial_json":`+quote(arguments)+`}`)
		stop = "tool_use"
	}
	send("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, usage.Output)
	send("message_stop", "")
}

func asToolUse(call Call) (name, arguments string) {
	switch {
	case call.Tool != "":
		return messagesToolPrefix + call.Tool, cmp.Or(string(call.Arguments), "{}")
	case call.Own != "":
		return call.Own, string(call.Arguments)
	case call.File != nil:
		return "Write", call.File.arguments()
	default:
		return "Bash", `{"command":` + quote(call.Shell) + `}`
	}
}

func (messages) outOfQuota(resetAt time.Time) *Failure {
	return &Failure{
		Status: http.StatusTooManyRequests,
		Header: http.Header{
			"Anthropic-Ratelimit-Unified-Status":               {"rejected"},
			"Anthropic-Ratelimit-Unified-Representative-Claim": {"five_hour"},
			"Anthropic-Ratelimit-Unified-Reset":                {strconv.FormatInt(resetAt.Unix(), 10)},
			"X-Should-Retry":                                   {"false"},
		},
		Body: `{"type":"error","error":{"type":"rate_limit_error","message":"The usage limit has been reached"}}`,
	}
}
