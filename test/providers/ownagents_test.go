//go:build integration

package providers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/testenv/servertest"
	"github.com/belay/belay/internal/wire"
)

// commandAgent is a small coding agent such as a user might write. It asks a model that speaks
// Gemini's API, runs what that calls for, and reports its usage.
func commandAgent() error {
	task, _ := io.ReadAll(os.Stdin)
	context, _ := os.ReadFile(os.Getenv("BELAY_INSTRUCTIONS"))
	skills, _ := filepath.Glob(os.Getenv("BELAY_SKILLS_DIR") + "/*/SKILL.md")
	for _, path := range skills {
		text, _ := os.ReadFile(path)
		context = append(context, text...)
	}
	parts := []M{{"text": string(context)}, {"text": string(task)}}
	for total := (wire.Usage{}); ; {
		stream, err := post(os.Getenv("GOOGLE_GEMINI_BASE_URL")+"/v1beta/models/scripted:streamGenerateContent", M{
			"contents": []M{{"role": "user", "parts": parts}},
		})
		if err != nil {
			return err
		}
		var reply struct {
			Candidates []struct {
				Content struct {
					Parts []struct {
						Text         string
						FunctionCall *modelCall
					}
				}
			}
			UsageMetadata struct{ PromptTokenCount, CachedContentTokenCount, CandidatesTokenCount, ThoughtsTokenCount int64 }
		}
		if err := json.Unmarshal([]byte(stream[strings.LastIndex(stream, "data: ")+6:]), &reply); err != nil {
			return err
		}
		used := reply.UsageMetadata
		total.InputTokens += used.PromptTokenCount
		total.CachedInputTokens += used.CachedContentTokenCount
		total.OutputTokens += used.CandidatesTokenCount + used.ThoughtsTokenCount
		if _, err := post(os.Getenv("BELAY_TOOLS_URL")+"/usage", struct {
			wire.Usage
			Model string `json:"model"`
		}{total, "scripted"}); err != nil {
			return err
		}
		asked := len(parts)
		for _, part := range reply.Candidates[0].Content.Parts {
			fmt.Print(part.Text)
			if part.FunctionCall != nil {
				parts = append(parts, M{"functionResponse": M{"response": M{"output": part.FunctionCall.perform()}}})
			}
		}
		if len(parts) == asked {
			return nil
		}
	}
}

type modelCall struct {
	Name string
	Args M
}

func (c modelCall) perform() string {
	switch c.Name {
	case "run_shell_command":
		output, _ := exec.Command("sh", "-c", c.Args["command"].(string)).CombinedOutput()
		fmt.Print(string(output))
		return string(output)
	case "write_file":
		path := c.Args["file_path"].(string)
		return fmt.Sprint(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(c.Args["content"].(string)), 0o644))
	}
	stream, err := post(os.Getenv("BELAY_TOOLS_URL")+"/mcp", M{
		"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": M{"name": strings.TrimPrefix(c.Name, "mcp_belay_"), "arguments": c.Args},
	})
	var answer struct {
		Result struct{ Content []struct{ Text string } }
	}
	// The endpoint may answer with an event stream or with plain JSON.
	if data := strings.TrimPrefix(stream, "event: message\ndata: "); err != nil || json.Unmarshal([]byte(data), &answer) != nil {
		return fmt.Sprint(stream, err)
	}
	return answer.Result.Content[0].Text
}

func post(url string, body any) (string, error) {
	request, _ := http.NewRequest(http.MethodPost, url, bytes.NewBufferString(servertest.Encode(body)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if strings.HasPrefix(url, os.Getenv("BELAY_TOOLS_URL")+"/") {
		request.Header.Set("Authorization", "Bearer "+os.Getenv("BELAY_RUN_TOKEN"))
	} else {
		request.Header.Set("X-Goog-Api-Key", os.Getenv("GEMINI_API_KEY"))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return "", fmt.Errorf("%s: %s", response.Status, answer)
	}
	return string(answer), err
}

// acpAgent is an ACP agent that is not Gemini, on the SDK's own connection. It takes no MCP
// server, says back its model and its prompt in small pieces, and costs a cent more with each turn.
func acpAgent() error {
	if style := os.Getenv("USAGE_STYLE"); style != "" {
		return miscountingAgent(style)
	}
	var conn *acp.Connection
	ready, model := make(chan struct{}), "default"
	conn = acp.NewConnection(func(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
		<-ready
		update := func(u acp.SessionUpdate) {
			_ = conn.SendNotification(ctx, acp.ClientMethodSessionUpdate, acp.SessionNotification{SessionId: "s", Update: u})
		}
		switch method {
		case acp.AgentMethodInitialize:
			return acp.InitializeResponse{ProtocolVersion: 1, AgentCapabilities: acp.AgentCapabilities{LoadSession: true}}, nil
		case acp.AgentMethodSessionLoad:
			update(acp.UpdateAgentMessageText("HISTORY"))
			fallthrough
		case acp.AgentMethodSessionNew:
			return json.RawMessage(
					`{"sessionId":"s","configOptions":[{"type":"select","id":"m","name":"Model","category":"model",` +
						`"currentValue":"default","options":[{"value":"scripted","name":"S"}]}]}`),
				nil
		case acp.AgentMethodSessionSetConfigOption:
			var choice struct{ Value string }
			_ = json.Unmarshal(params, &choice)
			model = choice.Value
			return M{"configOptions": []M{}}, nil
		case acp.AgentMethodSessionPrompt:
			var request acp.PromptRequest
			_ = json.Unmarshal(params, &request)
			// More updates than the SDK's client would queue, with the key split among them.
			for _, letter := range "model " + model + " " + os.Getenv("GEMINI_API_KEY") + strings.Repeat(".", 2000) {
				update(acp.UpdateAgentMessageText(string(letter)))
			}
			update(acp.UpdateAgentMessageText(request.Prompt[0].Text.Text))
			update(acp.StartToolCall("c", "Run it", acp.WithStartKind(acp.ToolKindExecute), acp.WithStartRawInput(M{"command": "make"})))
			update(acp.UpdateToolCall("c", acp.WithUpdateStatus(acp.ToolCallStatusFailed)))
			modelCall{"finish_task", M{"disposition": "needs_review", "summary": "Rigged."}}.perform()
			cents, _ := os.ReadFile("cents")
			_ = os.WriteFile("cents", append(cents, 'c'), 0o644)
			update(acp.SessionUpdate{UsageUpdate: &acp.SessionUsageUpdate{
				SessionUpdate: "usage_update", Cost: &acp.Cost{Amount: float64(len(cents)+1) / 100, Currency: "USD"},
			}})
			return acp.PromptResponse{StopReason: acp.StopReasonEndTurn, Usage: &acp.Usage{
				InputTokens: 60, CachedReadTokens: new(int64(40)), OutputTokens: 20, TotalTokens: 120,
			}}, nil
		}
		return nil, acp.NewMethodNotFound(method)
	}, os.Stdout, os.Stdin)
	close(ready)
	<-conn.Done()
	return nil
}

// miscountingAgent is an ACP agent that calls its model twice in each turn, and reports that as the named agent does.
func miscountingAgent(name string) error {
	var turns int64
	conn := acp.NewConnection(func(_ context.Context, method string, _ json.RawMessage) (any, *acp.RequestError) {
		switch method {
		case acp.AgentMethodInitialize:
			return acp.InitializeResponse{ProtocolVersion: 1, AgentInfo: &acp.Implementation{Name: name, Version: "1"}}, nil
		case acp.AgentMethodSessionNew:
			return acp.NewSessionResponse{SessionId: "s"}, nil
		}
		for range 2 {
			if _, err := post(os.Getenv("GOOGLE_GEMINI_BASE_URL")+"/v1beta/models/scripted:streamGenerateContent", M{}); err != nil {
				return nil, acp.NewInternalError(err.Error())
			}
		}
		turns++
		response := acp.PromptResponse{StopReason: acp.StopReasonEndTurn}
		if calls := map[string]int64{"OpenCode": 1, "Copilot": 2 * turns}[name]; calls > 0 {
			response.Usage = &acp.Usage{InputTokens: 100 * calls, OutputTokens: 20 * calls, TotalTokens: 120 * calls}
		}
		return response, nil
	}, os.Stdout, os.Stdin)
	<-conn.Done()
	return nil
}
