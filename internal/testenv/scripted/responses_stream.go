package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

type responsesEvent struct {
	Type     string           `json:"type"`
	Response *responsesStatus `json:"response,omitempty"`
	Item     *responsesItem   `json:"item,omitempty"`
	Delta    string           `json:"delta,omitempty"`
}

type responsesStatus struct {
	ID    string          `json:"id"`
	Usage *responsesUsage `json:"usage,omitempty"`
}

type responsesUsage struct {
	Input        int64 `json:"input_tokens"`
	Output       int64 `json:"output_tokens"`
	Total        int64 `json:"total_tokens"`
	InputDetails struct {
		Cached int64 `json:"cached_tokens"`
	} `json:"input_tokens_details"`
	OutputDetails struct {
		Reasoning int64 `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
}

type responsesItem struct {
	Type      string          `json:"type"`
	ID        string          `json:"id,omitempty"`
	Role      string          `json:"role,omitempty"`
	Content   []responsesPart `json:"content,omitzero"`
	Summary   []responsesPart `json:"summary,omitzero"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Namespace string          `json:"namespace,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	Input     string          `json:"input,omitempty"`
}

type responsesPart struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (responses) stream(w http.ResponseWriter, request *Request, reply Reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range responsesEvents(request, reply) {
		data, _ := json.Marshal(event) // events are plain structs
		_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event.Type, data)
	}
}

func responsesEvents(request *Request, reply Reply) []responsesEvent {
	id := func(kind string) string { return fmt.Sprintf("%s_%d", kind, request.Number) }
	done := func(item responsesItem) responsesEvent {
		return responsesEvent{Type: "response.output_item.done", Item: &item}
	}
	events := []responsesEvent{{Type: "response.created", Response: &responsesStatus{ID: id("resp")}}}
	if reply.Reasoning != "" {
		events = append(events, done(responsesItem{Type: "reasoning", ID: id("rs"), Summary: []responsesPart{{"summary_text", reply.Reasoning}}}))
	}
	if reply.Text != "" {
		empty := responsesItem{Type: "message", ID: id("msg"), Role: "assistant", Content: []responsesPart{}}
		whole := empty
		whole.Content = []responsesPart{{"output_text", reply.Text}}
		events = append(events,
			responsesEvent{Type: "response.output_item.added", Item: &empty},
			responsesEvent{Type: "response.output_text.delta", Delta: reply.Text},
			done(whole))
	}
	for _, item := range callItems(id("call"), reply.Calls, request.CodeMode) {
		events = append(events, done(item))
	}
	usage := newResponsesUsage(*cmp.Or(reply.Usage, new(DefaultUsage())))
	return append(events, responsesEvent{Type: "response.completed", Response: &responsesStatus{ID: id("resp"), Usage: usage}})
}

func newResponsesUsage(u Usage) *responsesUsage {
	usage := &responsesUsage{Input: u.Input, Output: u.Output, Total: u.Input + u.Output}
	usage.InputDetails.Cached = u.CachedInput
	usage.OutputDetails.Reasoning = u.Reasoning
	return usage
}

func (responses) outOfQuota(resetAt time.Time) *Failure {
	return &Failure{
		Status: http.StatusTooManyRequests,
		Header: http.Header{
			"X-Codex-Primary-Used-Percent":   {"100"},
			"X-Codex-Primary-Window-Minutes": {"300"},
			"X-Codex-Primary-Reset-At":       {strconv.FormatInt(resetAt.Unix(), 10)},
		},
		Body: fmt.Sprintf(`{"error":{"type":"usage_limit_reached","message":"The usage limit has been reached","resets_at":%d}}`, resetAt.Unix()),
	}
}
