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

// outsideResult is a connection's answer as an agent gets it.
type outsideResult struct {
	OK         bool            `json:"ok"`
	Content    json.RawMessage `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	// Status is a REST response's, or a command's exit status.
	Status  *int   `json:"status,omitempty"`
	Outcome string `json:"outcome,omitempty"`
	capture.Result
}

// block is an MCP content block, as far as Belay reads or writes one.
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

// present masks the connection's secrets in an answer, and captures what is too large to show.
func (o *outsideCall) present(ctx context.Context, answer connector.Result) outsideResult {
	masker, result := o.permit.Masker, outsideResult{OK: answer.OK, Content: textBlocks()}
	if answer.Body != nil {
		defer answer.Body.Close()
		// Masking changes the length, so none is declared.
		result.Result = o.keep(ctx, "", answer.ContentType, 0, masker.Reader(answer.Body))
		result.Status, result.Content = &answer.Status, textBlocks(string(result.Inline), masker.String(answer.Detail))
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
	texts, onlyText := o.keepMedia(ctx, &result)
	if fits() {
		return result
	}
	whole, extension := []byte(strings.Join(texts, "\n")), ".txt"
	if !onlyText || result.Structured != nil {
		whole, extension = jsonx.Bytes(result), ".json"
	}
	result.Result = o.keep(ctx, extension, "", len(whole), bytes.NewReader(whole))
	result.Content, result.Structured = textBlocks(string(result.Inline)), nil
	return result
}

// keepMedia makes an asset of each image and sound, so that it stays a file of its own type.
func (o *outsideCall) keepMedia(ctx context.Context, result *outsideResult) (texts []string, onlyText bool) {
	var blocks []json.RawMessage
	if json.Unmarshal(result.Content, &blocks) != nil {
		return nil, false
	}
	onlyText = true
	for i, raw := range blocks {
		var b block
		if json.Unmarshal(raw, &b) == nil && len(b.Data) > 0 {
			if kept := o.keep(ctx, "", b.MIMEType, len(b.Data), bytes.NewReader(b.Data)); kept.Inline == nil {
				b = block{Type: "text", Text: jsonx.Encode(kept)}
				blocks[i] = json.RawMessage(jsonx.Encode(b))
				if result.Artifact == nil {
					result.Result = kept
				}
			}
		}
		texts, onlyText = append(texts, b.Text), onlyText && b.Type == "text"
	}
	result.Content = json.RawMessage(jsonx.Encode(blocks))
	return texts, onlyText
}

func (o *outsideCall) keep(ctx context.Context, extension, contentType string, length int, body io.Reader) capture.Result {
	// Its one error needs a Source.Also.
	kept, _ := o.Captures.Take(ctx, o.actor, capture.Source{
		Name: o.name + extension, ContentType: contentType, Length: int64(length), Body: body,
	})
	return kept
}
