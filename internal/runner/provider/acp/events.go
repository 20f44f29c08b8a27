package acp

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// maxSpeechBytes bounds the text of one message that is gathered. An event keeps far less of it.
const maxSpeechBytes = 1 << 20

// events turns an agent's updates into the common form.
type events struct {
	run *provider.Run
	// acted is true once a turn has brought a message or a tool call.
	acted atomic.Bool

	mu sync.Mutex
	// turn is nil between turns, when a loaded thread replays its history.
	turn context.Context
	// speech gathers the chunks of one message or thought, so that a secret split between two is masked.
	speech     strings.Builder
	speechKind wire.EventKind
	calls      map[sdk.ToolCallId]*call
}

func (e *events) begin(turn context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.turn, e.calls = turn, map[sdk.ToolCallId]*call{}
}

func (e *events) end() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.flush()
	e.turn = nil
}

func (e *events) updated(update sdk.SessionUpdate) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.turn == nil {
		return
	}
	e.run.Alive()
	switch {
	case update.AgentMessageChunk != nil:
		e.gather(wire.EventMessage, update.AgentMessageChunk.Content)
	case update.AgentThoughtChunk != nil:
		e.gather(wire.EventReasoning, update.AgentThoughtChunk.Content)
	case update.ToolCall != nil:
		e.acted.Store(true)
		c := update.ToolCall
		e.progress(sdk.ToolCallUpdate{
			ToolCallId: c.ToolCallId, Kind: sdk.PatchSet(c.Kind), Title: sdk.PatchSet(c.Title), Status: sdk.PatchSet(c.Status),
			Content: sdk.PatchSet(c.Content), Locations: sdk.PatchSet(c.Locations), RawInput: sdk.PatchSet(c.RawInput),
		})
	case update.ToolCallUpdate != nil:
		c := update.ToolCallUpdate
		e.progress(sdk.ToolCallUpdate{
			ToolCallId: c.ToolCallId, Kind: c.Kind, Title: c.Title, Status: c.Status,
			Content: c.Content, Locations: c.Locations, RawInput: c.RawInput,
		})
	}
}

// permit notes that a call begins, unless its turn is over.
func (e *events) permit(update sdk.ToolCallUpdate) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.turn == nil || e.turn.Err() != nil {
		return false
	}
	e.run.Alive()
	e.acted.Store(true)
	update.Status = sdk.PatchSet(sdk.ToolCallStatusInProgress)
	e.progress(update)
	return true
}

func (e *events) gather(kind wire.EventKind, content sdk.ContentBlock) {
	if kind != e.speechKind {
		e.flush()
	}
	if e.speechKind = kind; content.Text != nil {
		e.speech.WriteString(content.Text.Text[:min(len(content.Text.Text), maxSpeechBytes-e.speech.Len())])
	}
}

func (e *events) flush() {
	if e.speechKind == wire.EventMessage && strings.TrimSpace(e.speech.String()) != "" {
		e.acted.Store(true)
	}
	// Gemini starts a thought with its subject in bold, even if it has none.
	e.run.Text(e.speechKind, strings.TrimPrefix(e.speech.String(), "****\n"))
	e.speech.Reset()
}
