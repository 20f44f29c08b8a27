package authority

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/jsonx"
)

// outsideResult is the response of a connection's tool, in the form that an agent receives.
type outsideResult struct {
	OK         bool            `json:"ok"`
	Content    json.RawMessage `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	// Status is the HTTP status of a REST response, or the exit status of a command.
	Status  *int              `json:"status,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Outcome string            `json:"outcome,omitempty"`
	capture.Result
}

// block is an MCP content block. It has only the fields that Belay reads or writes.
type block struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Data     []byte `json:"data,omitempty"`
	MIMEType string `json:"mimeType,omitempty"`
}

func textBlocks(texts ...string) json.RawMessage {
	blocks := []block{}
	for _, text := range texts {
		if text != "" {
			blocks = append(blocks, block{Type: "text", Text: text})
		}
	}
	return json.RawMessage(jsonx.Encode(blocks))
}

// present converts a tool's response to the result for the agent. It masks the connection's secrets, and stores content that
// is too large to return inline as an asset.
func (o *outsideCall) present(ctx context.Context, answer connector.Result) outsideResult {
	masker, result := o.permit.Masker, outsideResult{OK: answer.OK, Content: textBlocks()}
	if answer.Body != nil {
		defer answer.Body.Close()
		// Masking changes the body's length, so pass 0 (unknown) as the length.
		result.Result = o.captureBody(ctx, "", answer.ContentType, 0, masker.Reader(answer.Body))
		result.Status, result.Content = &answer.Status, textBlocks(string(result.Inline), masker.String(answer.Detail))
		result.Headers = answer.Headers
		for name, value := range result.Headers {
			result.Headers[name] = masker.String(value)
		}
		return result
	}
	if len(answer.Content) > 0 {
		result.Content = masker.JSON(answer.Content)
	}
	if len(answer.Structured) > 0 {
		result.Structured = masker.JSON(answer.Structured)
	}
	fits := func() bool { return len(result.Content)+len(result.Structured) <= run.InlineBytes }
	if fits() {
		return result
	}
	texts, onlyText := o.captureMedia(ctx, &result)
	if fits() {
		return result
	}
	full, extension := []byte(strings.Join(texts, "\n")), ".txt"
	if !onlyText || result.Structured != nil {
		full, extension = jsonx.Bytes(result), ".json"
	}
	result.Result = o.captureBody(ctx, extension, "", len(full), bytes.NewReader(full))
	result.Content, result.Structured = textBlocks(string(result.Inline)), nil
	return result
}

// captureMedia stores each image and audio block as a separate asset with its own content type, and replaces the block with
// a reference.
func (o *outsideCall) captureMedia(ctx context.Context, result *outsideResult) (texts []string, onlyText bool) {
	var blocks []json.RawMessage
	if json.Unmarshal(result.Content, &blocks) != nil {
		return nil, false
	}
	onlyText = true
	for i, raw := range blocks {
		var b block
		if json.Unmarshal(raw, &b) == nil && len(b.Data) > 0 {
			if captured := o.captureBody(ctx, "", b.MIMEType, len(b.Data), bytes.NewReader(b.Data)); captured.Inline == nil {
				b = block{Type: "text", Text: jsonx.Encode(captured)}
				blocks[i] = json.RawMessage(jsonx.Encode(b))
				if result.Artifact == nil {
					result.Result = captured
				}
			}
		}
		texts = append(texts, b.Text)
		onlyText = onlyText && b.Type == "text"
	}
	result.Content = json.RawMessage(jsonx.Encode(blocks))
	return texts, onlyText
}

func (o *outsideCall) captureBody(ctx context.Context, extension, contentType string, length int, body io.Reader) capture.Result {
	// Capture can return an error only if Source.AlsoCommit is set.
	captured, _ := o.Captures.Capture(ctx, o.actor, capture.Source{
		Name: o.name + extension, ContentType: contentType, Length: int64(length), Body: body,
	})
	return captured
}
