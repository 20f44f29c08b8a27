package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/gateway"
)

func listen(t *testing.T, token string) *gateway.Gateway {
	t.Helper()
	g, err := gateway.Listen((&proc.Loopback{}).Listen, gateway.Config{
		Token: token,
		Tools: []manifest.ToolDefinition{{Name: "echo", Description: "Echoes", InputSchema: json.RawMessage(`{}`)}},
		Call: func(_ context.Context, callID, name string, arguments []byte) (json.RawMessage, error) {
			if name != "echo" {
				return nil, fault.New(fault.ToolNotAdvertised, "no such tool")
			}
			return fmt.Appendf(nil, `{"id":%q,"size":%d}`, callID, len(arguments)), nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

func send(t *testing.T, g *gateway.Gateway, route, body string, change func(*http.Request)) (int, string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, g.URL()+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer own")
	if change != nil {
		change(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, strings.TrimSpace(string(answer))
}

func wantRefusal(t *testing.T, status int, body string, code fault.Code, mention string) {
	t.Helper()
	var refusal fault.Error
	if err := json.Unmarshal([]byte(body), &refusal); err != nil || refusal.Code != code ||
		status != refusal.HTTPStatus() || !strings.Contains(refusal.Message, mention) {
		t.Errorf("got %d %s, want %s mentioning %q", status, body, code, mention)
	}
}

func TestToolsAreListedAndCalled(t *testing.T) {
	g := listen(t, "own")
	if status, body := send(t, g, "GET /tools", "", nil); status != 200 ||
		body != `[{"name":"echo","description":"Echoes","inputSchema":{}}]` {
		t.Errorf("list: %d %s", status, body)
	}
	if status, body := send(t, g, "POST /tools/echo", `{"callId":"c1","arguments":{"a":1}}`, nil); status != 200 ||
		body != `{"id":"c1","size":7}` {
		t.Errorf("call: %d %s", status, body)
	}
	status, body := send(t, g, "POST /tools/other", "{}", nil)
	wantRefusal(t, status, body, fault.ToolNotAdvertised, "no such tool")
	status, body = send(t, g, "GET /other", "", nil)
	wantRefusal(t, status, body, fault.NotFound, "GET /tools")
}

func TestCallWithoutAnIDGetsANewOne(t *testing.T) {
	g := listen(t, "own")
	_, first := send(t, g, "POST /tools/echo", "", nil)
	_, second := send(t, g, "POST /tools/echo", `{"arguments":null}`, nil)
	if !strings.HasPrefix(first, `{"id":"call_`) || !strings.HasPrefix(second, `{"id":"call_`) || first == second {
		t.Errorf("got %s and %s", first, second)
	}
}

func TestOnlyTheRunsOwnTokenOpensItsEndpoint(t *testing.T) {
	other := listen(t, "other")
	for _, header := range []string{"", "Bearer", "Bearer own", "Basic other"} {
		status, body := send(t, other, "GET /tools", "", func(r *http.Request) { r.Header.Set("Authorization", header) })
		wantRefusal(t, status, body, fault.Unauthorized, "BELAY_RUN_TOKEN")
	}
}

func TestForeignHostOrOriginIsForbidden(t *testing.T) {
	g := listen(t, "own")
	for _, change := range []func(*http.Request){
		func(r *http.Request) { r.Host = "site.example" },
		func(r *http.Request) { r.Header.Set("Origin", "http://site.example") },
		func(r *http.Request) { r.Header.Set("Origin", "null") },
	} {
		status, body := send(t, g, "GET /tools", "", change)
		wantRefusal(t, status, body, fault.Forbidden, "foreign")
	}
}

func TestMalformedBodyNamesItsField(t *testing.T) {
	g := listen(t, "own")
	for sent, mention := range map[string]string{
		`{"callId":1}`:       "callId must be a string",
		`{"arguments":"{}"}`: "arguments must be an object",
		`{"args":{}}`:        `unknown field "args"`,
		`[]`:                 "must be an object",
		`{} {}`:              "not valid JSON",
	} {
		status, body := send(t, g, "POST /tools/echo", sent, nil)
		wantRefusal(t, status, body, fault.Invalid, mention)
	}
}

func TestBodyIsLimited(t *testing.T) {
	g := listen(t, "own")
	if status, body := send(t, g, "POST /tools/echo", `{"arguments":{"a":"`+strings.Repeat("x", 16<<20)+`"}}`, nil); status != 200 {
		t.Errorf("16 MiB: %d %s", status, body)
	}
	for _, change := range []func(*http.Request){
		func(r *http.Request) { r.Header.Set("Expect", "100-continue") },
		func(r *http.Request) { r.ContentLength = -1 },
	} {
		status, body := send(t, g, "POST /tools/echo", strings.Repeat(" ", gateway.MaxBodyBytes+1), change)
		wantRefusal(t, status, body, fault.TooLarge, "16 MiB")
	}
}
