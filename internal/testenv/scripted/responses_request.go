package scripted

import (
	"encoding/json"
	"regexp"
	"strings"
)

// responses is OpenAI's Responses API, as Codex speaks it.
type responses struct{}

type responsesRequest struct {
	Model        string          `json:"model"`
	Instructions string          `json:"instructions"`
	Tools        []responsesTool `json:"tools"`
	Input        []struct {
		Type    string          `json:"type"`
		Role    string          `json:"role"`
		Content responsesText   `json:"content"`
		Output  responsesText   `json:"output"`
		Tools   []responsesTool `json:"tools"`
	} `json:"input"`
}

type responsesTool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Tools       []responsesTool `json:"tools"`
}

// responsesText is sent either as a string or as a list of parts.
type responsesText []string

func (t *responsesText) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*t = make(responsesText, 1)
		return json.Unmarshal(data, &(*t)[0])
	}
	var parts []responsesPart
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*t = append(*t, part.Text)
	}
	return err
}

var (
	// nestedTool is how the exec tool's description introduces a tool that its code can call.
	nestedTool = regexp.MustCompile("(?m)^### `([^`]+)`")
	// outputFraming is what Codex puts before the output of a command or a script.
	outputFraming = regexp.MustCompile(`^(?:Chunk ID: |Exit code: |Wall time|Script )(?s:.*?)\nOutput:\n`)
)

func (responses) parse(request *Request) error {
	var body responsesRequest
	if err := json.Unmarshal(request.Body, &body); err != nil {
		return err
	}
	request.Model = body.Model
	if body.Instructions != "" {
		request.Messages = append(request.Messages, Message{Role: "developer", Text: body.Instructions})
	}
	addTools(request, body.Tools)
	for _, item := range body.Input {
		addTools(request, item.Tools)
		switch item.Type {
		case "message":
			request.Messages = append(request.Messages, Message{Role: item.Role, Text: strings.Join(item.Content, "\n")})
		case "function_call_output", "custom_tool_call_output":
			request.Outputs = append(request.Outputs, withoutFraming(item.Output)...)
		}
	}
	return nil
}

func addTools(request *Request, tools []responsesTool) {
	for _, tool := range tools {
		switch {
		case tool.Type == "namespace":
			addTools(request, tool.Tools)
		case tool.Type == "custom" && tool.Name == codeTool:
			request.CodeMode = true
			for _, match := range nestedTool.FindAllStringSubmatch(tool.Description, -1) {
				request.Tools = append(request.Tools, match[1])
			}
		case tool.Name != "":
			request.Tools = append(request.Tools, tool.Name)
		}
	}
}

// withoutFraming returns the output of each call without the header that Codex adds. For a script, the header is the first
// part, and each call that the script made has one part after it.
func withoutFraming(parts responsesText) []string {
	if len(parts) == 0 {
		return []string{""}
	}
	parts[0] = outputFraming.ReplaceAllString(parts[0], "")
	if len(parts) > 1 && parts[0] == "" {
		return parts[1:]
	}
	return parts
}
