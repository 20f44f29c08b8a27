// Package providertest gives a provider's tests a run whose program prints a fixed output, and checks what the provider makes of it.
package providertest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// Run is a provider.Run that records its events and threads.
type Run struct {
	*provider.Run

	mu      sync.Mutex
	events  []wire.Event
	threads []provider.Thread
}

// NewRun returns a run whose program waits for its first line of input, prints output, and exits. No process is started.
func NewRun(output string) *Run {
	r := &Run{}
	r.Run = &provider.Run{
		Workspace: "/workspace", Sandboxed: true, Alive: func() {}, Reported: func() bool { return false },
		Emit:       func(event wire.Event) { record(r, &r.events, event) },
		SaveThread: func(thread provider.Thread) { record(r, &r.threads, thread) },
		CallTool: func(context.Context, string, string, []byte) provider.ToolAnswer {
			return provider.ToolAnswer{Text: "{}", OK: true}
		},
		Launch: func(_ context.Context, command provider.Command) (provider.Process, error) {
			p := make(process)
			go p.run(command, output)
			return p, nil
		},
	}
	return r
}

func record[T any](r *Run, list *[]T, item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, item)
}

// process is closed when the program has exited.
type process chan struct{}

func (p process) run(command provider.Command, output string) {
	defer close(p)
	input := bufio.NewReader(command.Stdin)
	_, _ = input.ReadString('\n') // a closed input starts it too
	go func() { _, _ = io.Copy(io.Discard, input) }()
	_, _ = io.WriteString(command.Stdout, output) // the provider reads to the end
}

func (p process) Wait() error {
	<-p
	return nil
}

func (process) Stop() {}

// Events returns the events so far.
func (r *Run) Events() []wire.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

// Said reports whether one of the agent's messages ends with text.
func (r *Run) Said(text string) bool {
	return slices.ContainsFunc(r.Events(), func(event wire.Event) bool {
		return event.Kind == wire.EventMessage && strings.HasSuffix(string(event.Text), text)
	})
}

// Check fails the test unless the events, the saved threads and the turn's outcome are fit to be stored, whatever the program printed.
func (r *Run) Check(t *testing.T, outcome error) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, event := range r.events {
		if !isWellFormed(event) {
			t.Errorf("got the event %+v with the usage %+v", event, event.Usage)
		}
	}
	for _, thread := range r.threads {
		if HasNegative(thread.Spent) {
			t.Errorf("saved the thread %+v", thread)
		}
	}
	if outcome != nil && (strings.ContainsAny(outcome.Error(), "\n\x00") || !utf8.ValidString(outcome.Error())) {
		t.Errorf("the reason %q is not one line of text", outcome)
	}
	if quota, refused := errors.AsType[*provider.QuotaError](outcome); refused {
		if _, err := json.Marshal(wire.Quota{Cause: quota.Cause, ResetAt: quota.ResetAt}); err != nil {
			t.Errorf("the run's result cannot be sent: %v", err)
		}
	}
}

func isWellFormed(event wire.Event) bool {
	switch event.Kind {
	case wire.EventUsage:
		return event.Usage != nil && !HasNegative(*event.Usage)
	case wire.EventFileChange:
		return len(event.Text) > 0 && slices.Contains([]string{provider.FileAdded, provider.FileUpdated, provider.FileDeleted}, event.Name)
	case wire.EventStatus, wire.EventMessage, wire.EventReasoning, wire.EventError:
		return len(event.Text) > 0
	case wire.EventCommand, wire.EventCommandResult, wire.EventToolCall, wire.EventToolResult:
		return true
	case wire.EventPrepared, wire.EventOutput, wire.EventSteered, wire.EventHost, wire.EventEnd: // only the runner makes these
	}
	return false
}

// HasNegative reports whether one of the counts, or the sum of the tokens, is below zero.
func HasNegative(u wire.Usage) bool {
	return min(u.InputTokens, u.CachedInputTokens, u.CacheWriteTokens, u.OutputTokens, u.ReasoningTokens, u.ReportedCostMicros, u.Tokens()) < 0
}

// HasLine reports whether a line of the output, decoded as far as its types allow, matches.
func HasLine[T any](output string, matches func(T) bool) bool {
	for line := range strings.Lines(output) {
		var message T
		_ = json.Unmarshal([]byte(line), &message) // a line that is not JSON leaves it empty
		if matches(message) {
			return true
		}
	}
	return false
}
