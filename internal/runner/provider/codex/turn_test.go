package codex_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/testenv/scripted"
	"github.com/belay/belay/internal/wire"
)

type envelope struct {
	OperationID string
	CallID      string
	Result      struct{ Word string }
}

func parseEnvelope(t *testing.T, text string) (e envelope) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &e); err != nil {
		t.Errorf("the model got %q, which is no envelope: %v", text, err)
	}
	return e
}

func TestEditsAFileCallsToolsAndFinishes(t *testing.T) {
	eachWireForm(t, func(t *testing.T, model string) {
		h := withCodex(t,
			scripted.Think("A note first.", scripted.WriteFile("docs/note.txt", "one\ntwo\n")),
			scripted.Shell("echo out; exit 3"),
			scripted.CallTool("echo", `{"word":"first"}`),
			scripted.Then(func(r *scripted.Request) scripted.Step {
				return scripted.CallTool("refuse", fmt.Sprintf(`{"word":"after %s"}`, parseEnvelope(t, r.LastOutput()).Result.Word))
			}),
			scripted.Say("Done."))
		h.Agent.Model = model
		last := h.finish()

		if last.CodeMode != (model == "") {
			t.Errorf("CodeMode = %v for model %q", last.CodeMode, last.Model)
		}
		if note, err := os.ReadFile(filepath.Join(h.Workspace, "docs/note.txt")); string(note) != "one\ntwo\n" {
			t.Errorf("the note holds %q (%v)", note, err)
		}
		if len(last.Outputs) != 4 || last.Outputs[1] != "out\n" {
			t.Fatalf("the model got the outputs %q", last.Outputs)
		}
		first, second := parseEnvelope(t, last.Outputs[2]), parseEnvelope(t, last.Outputs[3])
		if first.OperationID != "echo" || second.OperationID != "refuse" || second.Result.Word != "after first" || first.CallID == second.CallID {
			t.Errorf("the tools gave %+v and %+v", first, second)
		}

		var got []string
		for _, e := range h.eventsOf(wire.EventReasoning, wire.EventFileChange,
			wire.EventCommand, wire.EventCommandResult, wire.EventMessage, wire.EventError) {
			got = append(got, fmt.Sprintf("%s|%s|%v|%s", e.Kind, e.Name, e.Failed, e.Text))
		}
		want := []string{
			"reasoning||false|A note first.",
			"file_change|add|false|docs/note.txt",
			"command||false|echo out; exit 3",
			"command_result||true|out\n",
			"message||false|Done.",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("events (-want +got):\n%s", diff)
		}
		if pair := h.eventsOf(wire.EventCommand, wire.EventCommandResult); len(pair) != 2 ||
			pair[0].CallID == "" || pair[0].CallID != pair[1].CallID {
			t.Errorf("a command and its result do not share a call id: %+v", pair)
		}
		if h.signs.Load() == 0 {
			t.Error("Alive was never called")
		}
	})
}

func TestASecondTurnContinuesTheThreadAndItsUsage(t *testing.T) {
	h := withCodex(t,
		scripted.Costing(scripted.Usage{Input: 400, CachedInput: 100, Output: 100, Reasoning: 30}, scripted.Say("First answer.")),
		scripted.Costing(scripted.Usage{Input: 350, CachedInput: 300, Output: 50, Reasoning: 5}, scripted.Say("Second answer.")))
	session := h.open()
	must(t, session.Turn(t.Context(), "First prompt."))
	must(t, session.Turn(t.Context(), "Second prompt."))
	session.Close()

	if second := h.model.Requests()[1]; second.Prompt() != "Second prompt." || !strings.Contains(second.Text(), "First answer.") {
		t.Errorf("the second request lacks the conversation: %+v", second.Messages)
	}
	usage := h.eventsOf(wire.EventUsage)
	want := &wire.Usage{InputTokens: 750, CachedInputTokens: 400, OutputTokens: 150, ReasoningTokens: 35}
	if diff := cmp.Diff(want, usage[len(usage)-1].Usage); diff != "" {
		t.Errorf("usage (-want +got):\n%s", diff)
	}
	if !regexp.MustCompile(`^\d+\.\d+\.\d+`).MatchString(session.Version()) {
		t.Errorf("Version() = %q", session.Version())
	}
}

func TestCallsMadeTogetherEachGetTheirOwnResult(t *testing.T) {
	eachWireForm(t, func(t *testing.T, model string) {
		h := withCodex(t,
			scripted.Together(scripted.CallTool("echo", `{"word":"a"}`), scripted.CallTool("echo", `{"word":"b"}`)),
			scripted.Say("Done."))
		h.Agent.Model = model
		var words []string
		for _, output := range h.finish().Outputs {
			words = append(words, parseEnvelope(t, output).Result.Word)
		}
		if !slices.Equal(words, []string{"a", "b"}) {
			t.Errorf("the results hold %q", words)
		}
	})
}

func TestCancellingInterruptsTheTurnAndKeepsTheSession(t *testing.T) {
	gate := scripted.NewGate()
	h := withCodex(t, gate.Hold(scripted.Say("Never sent.")), scripted.Say("Still here."))
	session := h.open()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- session.Turn(ctx, "Wait.") }()
	select {
	case <-gate.Reached():
	case err := <-ended:
		t.Fatalf("the turn ended early: %v", err)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatalf("Turn = %v, want context.Canceled", err)
	}
	must(t, session.Turn(t.Context(), "Go on."))
	if messages := h.eventsOf(wire.EventMessage); len(messages) != 1 || string(messages[0].Text) != "Still here." {
		t.Errorf("messages: %+v", messages)
	}
}

func TestCancellingEndsAToolCallInFlight(t *testing.T) {
	h := withCodex(t, scripted.Forever(scripted.CallTool("echo", `{}`)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	returned := make(chan struct{})
	noteReturn := sync.OnceFunc(func() { close(returned) })
	h.CallTool = func(ctx context.Context, _, _ string, _ []byte) provider.ToolAnswer {
		defer noteReturn()
		cancel()
		<-ctx.Done()
		return provider.ToolAnswer{Text: "cancelled"}
	}
	session := h.open()
	if err := session.Turn(ctx, "Call."); !errors.Is(err, context.Canceled) {
		t.Fatalf("Turn = %v, want context.Canceled", err)
	}
	session.Close()
	select {
	case <-returned:
	default:
		t.Error("Close returned before the tool call did")
	}
}
