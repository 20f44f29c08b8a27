package gateway_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/gateway"
	"github.com/belay/belay/internal/wire"
)

var revisions = []string{"2025-06-18", "2025-11-25", "2026-07-28"}

func serve(t testing.TB, config gateway.Config) *gateway.Gateway {
	t.Helper()
	config.Token = "own"
	config.Call = func(_ context.Context, _, _ string, arguments []byte) (json.RawMessage, error) { return arguments, nil }
	if config.CallForModel == nil {
		config.CallForModel = func(_ context.Context, callID, name string, arguments []byte, _ gateway.Notify) gateway.Answer {
			return gateway.Answer{Text: fmt.Sprintf("%s %s %s", name, callID, arguments), OK: name != "unknown"}
		}
	}
	g, err := gateway.Listen((&proc.Loopback{}).Listen, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

type bearer string

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(request)
}

func connect(t testing.TB, g *gateway.Gateway, revision string, token bearer) (*mcp.ClientSession, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: g.URL() + "/mcp", HTTPClient: &http.Client{Transport: token}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).
		Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err == nil {
		t.Cleanup(func() { _ = session.Close() })
	}
	return session, err
}

func eachRevision(t *testing.T, g *gateway.Gateway, test func(*testing.T, *mcp.ClientSession)) {
	for _, revision := range revisions {
		t.Run(revision, func(t *testing.T) {
			session, err := connect(t, g, revision, "own")
			if err != nil {
				t.Fatal(err)
			}
			if got := session.InitializeResult().ProtocolVersion; got != revision {
				t.Fatalf("the revision agreed is %s", got)
			}
			test(t, session)
		})
	}
}

func TestAnMCPCallKeepsTheProvidersCallIDAndARefusalIsAnErrorResult(t *testing.T) {
	eachRevision(t, serve(t, gateway.Config{}), func(t *testing.T, session *mcp.ClientSession) {
		const arguments = `{"n":9007199254740993}`
		for want, call := range map[string]*mcp.CallToolParams{
			"echo c1 ":      {Name: "echo", Meta: mcp.Meta{"callId": "c1"}},
			"echo toolu_1 ": {Name: "echo", Meta: mcp.Meta{"claudecode/toolUseId": "toolu_1"}},
			"echo call_":    {Name: "echo", Meta: mcp.Meta{"callId": 7}},
			"unknown call_": {Name: "unknown"},
		} {
			call.Arguments = json.RawMessage(arguments)
			result, err := session.CallTool(t.Context(), call)
			if err != nil {
				t.Fatal(err)
			}
			text := result.Content[0].(*mcp.TextContent).Text
			if !strings.HasPrefix(text, want) || !strings.HasSuffix(text, arguments) || result.IsError != (call.Name == "unknown") {
				t.Errorf("got %q with isError %v, want %s…%s", text, result.IsError, want, arguments)
			}
		}
	})
}

func TestAnyValidSchemaIsListedOverMCP(t *testing.T) {
	listedAs := map[string]string{
		`true`:                       `{"type":"object"}`,
		`false`:                      `{"not":{},"type":"object"}`,
		`{}`:                         `{"type":"object"}`,
		`{"type":["object","null"]}`: `{"type":"object"}`,
		`{"type":"object","properties":{"a":true,"b":false}}`: `{"properties":{"a":{},"b":{"not":{}}},"type":"object"}`,
		`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"a":{"$ref":"#"}}}}}`: `{"$defs":{"a":` +
			`{"properties":{"a":{"$ref":"#"}}}},"$ref":"#/$defs/a","type":"object"}`,
		`{"properties":{"a":{"pattern":"(?<=x)","type":"string"}},"type":"object"}`: `{"properties":` +
			`{"a":{"pattern":"(?\u003c=x)","type":"string"}},"type":"object"}`,
	}
	var tools []manifest.ToolDefinition
	for schema := range listedAs {
		tools = append(tools, manifest.ToolDefinition{
			Name: fmt.Sprint("tool", len(tools)), Description: schema, InputSchema: json.RawMessage(schema),
		})
	}
	eachRevision(t, serve(t, gateway.Config{Tools: tools}), func(t *testing.T, session *mcp.ClientSession) {
		list, err := session.ListTools(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]string{}
		for _, tool := range list.Tools {
			schema, _ := json.Marshal(tool.InputSchema)
			got[tool.Description] = string(schema)
		}
		if diff := cmp.Diff(listedAs, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestACallerCanCancelInEveryRevision(t *testing.T) {
	begun, cancelled := make(chan struct{}), make(chan struct{})
	g := serve(t, gateway.Config{CallForModel: func(ctx context.Context, _, _ string, _ []byte, _ gateway.Notify) gateway.Answer {
		begun <- struct{}{}
		<-ctx.Done()
		cancelled <- struct{}{}
		return gateway.Answer{}
	}})
	eachRevision(t, g, func(t *testing.T, session *mcp.ClientSession) {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-begun; cancel() }()
		if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "wait"}); err == nil {
			t.Error("the call was answered")
		}
		<-cancelled
	})
}

func TestOnlyTheNotificationsThatWereAskedForAreRelayed(t *testing.T) {
	g := serve(t, gateway.Config{CallForModel: func(_ context.Context, _, _ string, _ []byte, notify gateway.Notify) gateway.Answer {
		if notify != nil {
			notify("notifications/progress", json.RawMessage(`{"progressToken":41,"progress":1}`))
			notify("notifications/message", json.RawMessage(`{"level":"debug","data":"calm"}`))
			notify("notifications/message", json.RawMessage(`{"level":"error","data":"grave"}`))
		}
		return gateway.Answer{Text: "done", OK: true}
	}})
	post := func(method, params string) (seen string) {
		_, answer := send(t, g, "POST /mcp", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params), asMCP)
		return strings.Join(regexp.MustCompile(`mine|41|calm|grave|done`).FindAllString(answer, -1), " ")
	}
	got := []string{post("tools/call", `{"name":"a"}`), post("tools/call", `{"name":"a","_meta":{"progressToken":"mine"}}`)}
	for _, level := range []string{"warning", "debug"} {
		post("logging/setLevel", `{"level":"`+level+`"}`)
		got = append(got, post("tools/call", `{"name":"a"}`))
	}
	if diff := cmp.Diff([]string{"done", "mine done", "grave done", "calm grave done"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func asMCP(r *http.Request) {
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
}

func TestAResultsBlocksReachTheClientUnchanged(t *testing.T) {
	const block = `{"type":"hologram","n":9007199254740993}`
	g := serve(t, gateway.Config{CallForModel: func(context.Context, string, string, []byte, gateway.Notify) gateway.Answer {
		return gateway.Answer{Text: "done", Blocks: []json.RawMessage{json.RawMessage(block)}, OK: true}
	}})
	_, answer := send(t, g, "POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}`, asMCP)
	if !strings.Contains(answer, block) {
		t.Errorf("got %s", answer)
	}
}

func TestALongCallGivesSignsOfLife(t *testing.T) {
	for meta, sign := range map[string]string{`{}`: ":\n", `{"progressToken":"mine"}`: `"progressToken":"mine"`} {
		heard := make(chan struct{})
		g := serve(t, gateway.Config{
			KeepAlive: time.Millisecond,
			CallForModel: func(context.Context, string, string, []byte, gateway.Notify) gateway.Answer {
				<-heard
				return gateway.Answer{Text: "done", OK: true}
			},
		})
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL()+"/mcp",
			strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","_meta":`+meta+`}}`))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		response, err := bearer("own").RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		lines := bufio.NewReader(response.Body)
		for line := ""; !strings.Contains(line, sign) && err == nil; {
			line, err = lines.ReadString('\n')
		}
		close(heard)
		rest, _ := io.ReadAll(lines)
		_ = response.Body.Close()
		if !strings.Contains(string(rest), "done") {
			t.Errorf("with %s: %s, %v", meta, rest, err)
		}
	}
}

func TestMCPTakesOnlyTheRunsToken(t *testing.T) {
	g := serve(t, gateway.Config{})
	for _, revision := range revisions {
		if _, err := connect(t, g, revision, "another"); err == nil || !strings.Contains(err.Error(), "Unauthorized") {
			t.Errorf("%s with another token: %v", revision, err)
		}
	}
}

func TestMCPSurvivesWhatIsNotItsProtocol(t *testing.T) {
	g := serve(t, gateway.Config{})
	for _, body := range []string{
		"\x00\xff", `[]`, `{"jsonrpc":"2.0","id":1,"method":"tools/call"}`, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":null}`,
	} {
		if status, answer := send(t, g, "POST /mcp", body, asMCP); status/100 != 4 && !strings.Contains(answer, `"error"`) {
			t.Errorf("%q got %d %s", body, status, answer)
		}
	}
}

func TestUsageIsCheckedBeforeItIsTaken(t *testing.T) {
	taken := make(chan string, 10)
	g := serve(t, gateway.Config{Usage: func(model string, total wire.Usage) error {
		taken <- fmt.Sprint(model, total)
		return nil
	}})
	for body, mention := range map[string]string{
		`nonsense`: "cannot read", `{"tokens":1}`: "tokens", `{"inputTokens":1.5}`: "whole numbers", `{"inputTokens":-1}`: "from 0",
		`{"outputTokens":9000000000000000000}`: "from 0",
		`{"cachedInputTokens":1}`:              "parts of inputTokens", `{"reasoningTokens":1}`: "part of outputTokens",
	} {
		status, answer := send(t, g, "POST /usage", body, nil)
		wantRefusal(t, status, answer, fault.Invalid, mention)
	}
	status, _ := send(t, g, "POST /usage", `{"model":"m","inputTokens":9,"cachedInputTokens":2,"outputTokens":3,"reportedCostMicros":4}`, nil)
	if got := <-taken; status != http.StatusNoContent || got != "m{9 2 0 3 0 4}" {
		t.Errorf("got %d, and took %s", status, got)
	}
}

// BenchmarkCall compares a tool call over MCP with the same call as plain JSON.
func BenchmarkCall(b *testing.B) {
	g := serve(b, gateway.Config{})
	for name, call := range map[string]struct{ path, body string }{
		"json": {"/tools/echo", `{"arguments":{"a":1}}`},
		"mcp":  {"/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"a":1}}}`},
	} {
		b.Run(name, func(b *testing.B) {
			client := &http.Client{Transport: bearer("own")}
			for b.Loop() {
				request, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, g.URL()+call.path, strings.NewReader(call.body))
				request.Header = http.Header{
					"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {"2025-06-18"},
				}
				response, err := client.Do(request)
				if err != nil || response.StatusCode != http.StatusOK {
					b.Fatal(response, err)
				}
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
			}
		})
	}
}
