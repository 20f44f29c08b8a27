package scripted

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"
)

// gemini is Google's streamGenerateContent, as Gemini CLI speaks it.
type gemini struct{}

// Gemini CLI prefixes a tool's name according to whether it came from an MCP server or from a discovery command.
const geminiMCPPrefix, geminiCommandPrefix = "mcp_belay_", "discovered_tool_"

type geminiRequest struct {
	System   geminiContent   `json:"systemInstruction"`
	Contents []geminiContent `json:"contents"`
	Tools    []struct {
		Functions []geminiCall `json:"functionDeclarations"`
	} `json:"tools"`
}

type geminiContent struct {
	Role  string       `json:"role"`
	Parts []geminiPart `json:"parts"`
}

type geminiPart struct {
	Text    string      `json:"text,omitempty"`
	Thought bool        `json:"thought,omitempty"`
	Call    *geminiCall `json:"functionCall,omitempty"`
	Result  *struct {
		Response struct{ Output, Error string } `json:"response"`
	} `json:"functionResponse,omitempty"`
}

type geminiCall struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

// geminiFraming is what Gemini CLI puts around the output of a call.
var geminiFraming = regexp.MustCompile(`^(?:<untrusted_context>\n)?(?:Output: ` +
	`)?((?s:.*?))(?:\nProcess Group PGID: \d+)?(?:\n</untrusted_context>)?$`)

func (gemini) parse(request *Request) error {
	var body geminiRequest
	if err := json.Unmarshal(request.Body, &body); err != nil {
		return err
	}
	request.Model, _, _ = strings.Cut(path.Base(request.Path), ":")
	for _, tool := range body.Tools {
		for _, function := range tool.Functions {
			request.Tools = append(request.Tools, strings.TrimPrefix(strings.TrimPrefix(function.Name, geminiMCPPrefix), geminiCommandPrefix))
		}
	}
	body.System.Role = "developer"
	for _, content := range append([]geminiContent{body.System}, body.Contents...) {
		for _, part := range content.Parts {
			if part.Result != nil {
				output := cmp.Or(part.Result.Response.Output, part.Result.Response.Error)
				request.Outputs = append(request.Outputs, geminiFraming.ReplaceAllString(output, "$1"))
			} else if part.Text != "" {
				request.Messages = append(request.Messages, Message{Role: strings.Replace(content.Role, "model", "assistant", 1), Text: part.Text})
			}
		}
	}
	return nil
}

func (gemini) stream(w http.ResponseWriter, request *Request, reply Reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(parts []geminiPart, candidateFields, fields string) {
		content, _ := json.Marshal(geminiContent{Role: "model", Parts: parts}) // a script's arguments are JSON
		_, _ = fmt.Fprintf(w, "data: {\"candidates\":[{\"content\":%s%s}]%s}\n\n", content, candidateFields, fields)
	}
	if reply.Reasoning != "" {
		send([]geminiPart{{Text: reply.Reasoning, Thought: true}}, "", "")
	}
	parts := []geminiPart{}
	if reply.Text != "" {
		parts = append(parts, geminiPart{Text: reply.Text})
	}
	prefix := geminiMCPPrefix
	if bytes.Contains(request.Body, []byte(`"name":"`+geminiCommandPrefix)) {
		prefix = geminiCommandPrefix
	}
	for _, call := range reply.Calls {
		name, arguments := asGeminiCall(call, prefix)
		parts = append(parts, geminiPart{Call: &geminiCall{Name: name, Args: json.RawMessage(arguments)}})
	}
	// This vendor counts thoughts apart from the output.
	usage := cmp.Or(reply.Usage, new(DefaultUsage()))
	finish := "STOP"
	if reply.Blocked {
		finish = "SAFETY"
	}
	send(parts, `,"finishReason":`+quote(finish), fmt.Sprintf(
		`,"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,`+
			`"candidatesTokenCount":%d,"thoughtsTokenCount":%d,"totalTokenCount":%d}`,
		usage.Input, usage.CachedInput, usage.Output-usage.Reasoning, usage.Reasoning, usage.Input+usage.Output))
}

func asGeminiCall(call Call, toolPrefix string) (name, arguments string) {
	switch {
	case call.Tool != "":
		return toolPrefix + call.Tool, cmp.Or(string(call.Arguments), "{}")
	case call.Own != "":
		return call.Own, string(call.Arguments)
	case call.File != nil:
		return "write_file", call.File.arguments()
	default:
		return "run_shell_command", `{"command":` + quote(call.Shell) + `}`
	}
}

func (gemini) outOfQuota(time.Time) *Failure {
	return &Failure{
		Status: http.StatusTooManyRequests,
		Body: `{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"The usage limit has been reached","details":[` +
			`{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]}]}}`,
	}
}
