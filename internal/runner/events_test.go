package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

func TestOutputArrivesWholeThroughAnUnreliableHub(t *testing.T) {
	f := newFixture(t)
	var batches atomic.Int64
	f.intercept = func(m wire.Message) *wire.Message {
		if m.Events == nil {
			return nil
		}
		switch batches.Add(1) % 5 {
		case 1:
			return &wire.Message{Error: fault.New(fault.Internal, "busy")}
		case 3:
			return &wire.Message{Ack: &wire.Ack{Seq: f.store(t, m.Events.RunID, m.Events.Events[:1])}}
		}
		return nil
	}
	got := f.run(f.start("yes 'é€😀' | head -n 500000"), wire.Succeeded, "")
	if got.output("stdout") != strings.Repeat("é€😀\n", 500000) {
		t.Error("the output differs")
	}
	for _, event := range got {
		if len(event.Text) > 32<<10 || !utf8.Valid(event.Text) {
			t.Fatalf("event %d has %d bytes, or splits a character", event.Seq, len(event.Text))
		}
	}
}

func TestLargeTextIsSplitForOutputAndTruncatedOtherwise(t *testing.T) {
	f := newFixture(t)
	text := strings.Repeat("€", 40000)
	got := f.run(f.startWith(func(_ context.Context, run *provider.Run) error {
		run.Emit(wire.Event{Kind: wire.EventOutput, Name: "stdout", Text: []byte(text + "\xff\x00")})
		run.Emit(wire.Event{Kind: wire.EventMessage, Text: []byte(text)})
		return nil
	}), wire.Succeeded, "")
	if got.output("stdout") != text+"\xff\x00" || len(got.of(wire.EventOutput)) != 4 {
		t.Error("the output differs")
	}
	if message := got.of(wire.EventMessage)[0].Text; len(message) > 32<<10 || !strings.Contains(string(message), "€\n[truncated: ") {
		t.Errorf("the message has %d bytes", len(message))
	}
}

func TestSecretsNeverReachTheHub(t *testing.T) {
	f := newFixture(t)
	got := f.run(f.startWith(func(ctx context.Context, run *provider.Run) error {
		for _, b := range []byte("a " + secret + " " + token + " sk-") {
			run.Emit(wire.Event{Kind: wire.EventOutput, Name: "stdout", Text: []byte{b}})
			run.Emit(wire.Event{Kind: wire.EventOutput, Name: "stderr", Text: []byte{b}})
		}
		run.Emit(wire.Event{Kind: wire.EventCommand, CallID: secret, Name: secret, Text: []byte(secret)})
		run.CallTool(ctx, secret, "report_progress", []byte(`{"body":"`+secret+`"}`))
		return fmt.Errorf("bad key %s", secret)
	}), wire.Failed, "bad key [masked]")
	f.equal(got.output("stdout"), "a [masked] [masked] sk-")
	f.equal(got.output("stderr"), "a [masked] [masked] sk-")
	f.update(func() {
		sent, err := json.Marshal(f.requests)
		f.check(err)
		for _, event := range got {
			sent = append(sent, event.Text...)
		}
		if strings.Contains(string(sent), secret) {
			t.Errorf("the hub got %s", sent)
		}
	})
}

func TestEndpointAndProviderCallsTakeOnePath(t *testing.T) {
	f := newFixture(t)
	f.intercept = func(m wire.Message) *wire.Message {
		if m.ToolCall == nil || m.ToolCall.Name == "echo" {
			return nil
		}
		return &wire.Message{Error: fault.New(fault.ToolNotAdvertised, "no")}
	}
	var texts []string
	direct := f.run(f.startWith(func(ctx context.Context, run *provider.Run) error {
		for i, call := range [][2]string{{"echo", `{"operationId":"own"}`}, {"other", ""}, {"echo", `{"cut`}} {
			answer := run.CallTool(ctx, fmt.Sprint("c", i), call[0], []byte(call[1]))
			texts = append(texts, fmt.Sprint(answer.OK, " ", answer.Text))
		}
		return nil
	}), wire.Succeeded, "")
	f.equal(strings.Join(texts, "\n"), `true {"operationId":"echo","callId":"c0","result":{"operationId":"own"}}
false {"operationId":"other","callId":"c1","result":{"error":"no","code":"tool_not_advertised"}}
false {"operationId":"echo","callId":"c2",`+
		`"result":{"error":"the arguments are not valid JSON in UTF-8; send one JSON object","code":"invalid"}}`)

	served := f.run(f.start(`belay echo '{"callId":"c0","arguments":{"operationId":"own"}}'; belay other '{"callId":"c1"}'`),
		wire.Succeeded, "")
	f.equal(served.output("stdout"), "200 {\"operationId\":\"own\"}\n403 {\"error\":\"no\",\"code\":\"tool_not_advertised\"}\n")
	for _, got := range []events{direct, served} {
		var lines []string
		for _, event := range append(got.of(wire.EventToolCall)[:2], got.of(wire.EventToolResult)[:2]...) {
			lines = append(lines, fmt.Sprintf("%s %s %v %s", event.CallID, event.Name, event.Failed, event.Text))
		}
		f.equal(strings.Join(lines, "\n"), `c0 echo false {"operationId":"own"}
c1 other false {}
c0 echo false {"operationId":"own"}
c1 other true {"error":"no","code":"tool_not_advertised"}`)
	}
}

func TestALoginsTokensAreMaskedAndTheModelsKeyIsKeptFromTheCheck(t *testing.T) {
	f := newFixture(t)
	f.shell(`mkdir -p .belay/logins/codex; echo '{"tokens": {"refresh_token": "rt-invented-0123456789"}}' >.belay/logins/codex/auth.json`)
	start := f.startWith(func(_ context.Context, run *provider.Run) error {
		run.Emit(wire.Event{Kind: wire.EventMessage, Text: []byte("found rt-invented-0123456789")})
		return nil
	})
	f.providers["codex"] = f.providers["test"]
	start.Agent.Provider, start.Agent.Auth, start.Agent.Env = "codex", "login", map[string]string{"OPENAI_API_KEY": "key", "OWN": "own"}
	start.Project.Check = `echo "[$OPENAI_API_KEY] $OWN"`
	got := f.run(start, wire.Succeeded, "")
	f.equal(string(got.of(wire.EventMessage)[0].Text), "found [masked]")
	f.equal(got.result().Check.Output, "[] own\n")
}
