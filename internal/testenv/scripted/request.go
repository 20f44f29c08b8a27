package scripted

import (
	"net/http"
	"strings"
)

// Request is what an agent sent to the model.
type Request struct {
	// Number counts from 1 on each server.
	Number int
	Path   string
	Header http.Header
	Body   []byte

	Model string
	// Messages is the conversation so far, with the instructions and without calls or their outputs.
	Messages []Message
	// Tools names the tools that the model may call, directly or through code.
	Tools []string
	// CodeMode is true if the model calls tools by writing code.
	CodeMode bool
	// Outputs has what each earlier call of the conversation gave, oldest first, without the
	// agent's own framing: a tool's text, or what a shell command printed.
	Outputs []string

	dialect dialect
}

// Message is one text of a conversation.
type Message struct {
	// Role is developer, user or assistant.
	Role string
	Text string
}

// Text joins the text of every message.
func (r *Request) Text() string {
	texts := make([]string, len(r.Messages))
	for i, message := range r.Messages {
		texts[i] = message.Text
	}
	return strings.Join(texts, "\n")
}

// Prompt is the newest message from the user.
func (r *Request) Prompt() string {
	prompt := ""
	for _, message := range r.Messages {
		if message.Role == "user" {
			prompt = message.Text
		}
	}
	return prompt
}

// LastOutput is the newest of Outputs, or empty if there is none.
func (r *Request) LastOutput() string {
	if len(r.Outputs) == 0 {
		return ""
	}
	return r.Outputs[len(r.Outputs)-1]
}
