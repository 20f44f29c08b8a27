package claude

import (
	"encoding/json"
	"strings"

	"github.com/belay/belay/internal/runner/provider"
)

// The messages that Belay sends to Claude Code.

type userMessage struct {
	Type    string `json:"type"`
	UUID    string `json:"uuid,omitempty"`
	Message struct {
		Role    string      `json:"role"`
		Content []inputPart `json:"content"`
	} `json:"message"`
}

type inputPart struct {
	Type   string       `json:"type"`
	Text   string       `json:"text,omitempty"`
	Source *imageSource `json:"source,omitempty"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

func newUserMessage(id, text string, images ...provider.Image) userMessage {
	message := userMessage{Type: "user", UUID: id}
	message.Message.Role = "user"
	for _, image := range images {
		source := imageSource{"base64", image.MediaType, image.Data}
		message.Message.Content = append(message.Message.Content, inputPart{Type: "image", Source: &source})
	}
	// A text that starts with a slash would be run as one of Claude Code's own commands.
	if strings.HasPrefix(strings.TrimSpace(text), "/") {
		text = "Message:\n" + text
	}
	message.Message.Content = append(message.Message.Content, inputPart{Type: "text", Text: text})
	return message
}

var interruptRequest = json.RawMessage(`{"type":"control_request","request_id":"interrupt","request":{"subtype":"interrupt"}}`)

type controlResponse struct {
	Type     string       `json:"type"`
	Response controlReply `json:"response"`
}

type controlReply struct {
	Subtype   string    `json:"subtype"`
	RequestID string    `json:"request_id"`
	Error     string    `json:"error,omitempty"`
	Decision  *decision `json:"response,omitempty"`
}

// decision answers a permission prompt. The model is shown the message of a denial.
type decision struct {
	Behavior string          `json:"behavior"`
	Message  string          `json:"message,omitempty"`
	Input    json.RawMessage `json:"updatedInput,omitempty"`
}

// The messages that Claude Code sends to Belay, with only the fields that Belay reads.

// line is any message from Claude Code. Type and Subtype say which fields are set.
type line struct {
	Type      string         `json:"type"`
	Subtype   string         `json:"subtype"`
	UUID      string         `json:"uuid"`
	RequestID string         `json:"request_id"`
	Request   controlRequest `json:"request"`
	// ParentCallID is set in a sub-agent's messages.
	ParentCallID string           `json:"parent_tool_use_id"`
	Tasks        []backgroundTask `json:"tasks"`

	startUp
	result
	hookResult

	Message modelMessage `json:"message"`
	// Error is the category of the failure that a message reports, or that is being retried.
	Error       string `json:"error"`
	ErrorStatus int    `json:"error_status"`
	ToolOutcome struct {
		Type string `json:"type"`
	} `json:"tool_use_result"`

	Event struct {
		Type    string       `json:"type"`
		Message modelMessage `json:"message"`
		Usage   tokenCounts  `json:"usage"`
	} `json:"event"`
	RateLimit struct {
		Status string `json:"status"`
		// ResetsAt is in Unix seconds.
		ResetsAt int64 `json:"resetsAt"`
	} `json:"rate_limit_info"`
}

type controlRequest struct {
	Subtype string          `json:"subtype"`
	Tool    string          `json:"tool_name"`
	CallID  string          `json:"tool_use_id"`
	Input   json.RawMessage `json:"input"`
}

type hookResult struct {
	Hook        string `json:"hook_name"`
	HookOutcome string `json:"outcome"`
	HookStatus  int    `json:"exit_code"`
	HookErrors  string `json:"stderr"`
}

type startUp struct {
	Version string   `json:"claude_code_version"`
	Skills  []string `json:"skills"`
	Servers []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"mcp_servers"`
}

type result struct {
	// IsError is the only reliable sign of failure: after an API error, Subtype is still "success".
	IsError   bool     `json:"is_error"`
	APIStatus int      `json:"api_error_status"`
	Result    string   `json:"result"`
	Errors    []string `json:"errors"`
	// Models has the cumulative usage of each model, which continues when a thread is resumed.
	Models map[string]modelUsage `json:"modelUsage"`
}

type modelUsage struct {
	Input      int64   `json:"inputTokens"`
	CacheRead  int64   `json:"cacheReadInputTokens"`
	CacheWrite int64   `json:"cacheCreationInputTokens"`
	Output     int64   `json:"outputTokens"`
	Thinking   int64   `json:"thinkingTokens"`
	Dollars    float64 `json:"costUSD"`
	CostBasis  string  `json:"costBasis"`
}

type modelMessage struct {
	Model   string      `json:"model"`
	Content blocks      `json:"content"`
	Usage   tokenCounts `json:"usage"`
}

type tokenCounts struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

type block struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Thinking string `json:"thinking"`

	ID    string          `json:"id"`
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`

	CallID  string `json:"tool_use_id"`
	Content blocks `json:"content"`
	IsError bool   `json:"is_error"`
}

// blocks is a message's content. In JSON it is either a list of blocks or a single string.
type blocks []block

// UnmarshalJSON ignores type errors, since returning one would abort the decoding of the rest of the line.
func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*b = blocks{{Type: "text"}}
		return json.Unmarshal(data, &(*b)[0].Text)
	}
	_ = json.Unmarshal(data, (*[]block)(b))
	return nil
}

func (b blocks) text() string {
	var texts []string
	for _, part := range b {
		if part.Type == "text" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}
