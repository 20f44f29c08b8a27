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

// maxMessageBytes limits how much of one message is buffered. Its event is truncated to far less.
const maxMessageBytes = 1 << 20

// events translates an agent's session updates into Belay's events.
type events struct {
	run *provider.Run
	// bridged means that calls of Belay's tools cannot be told from others of the kind "other".
	bridged bool
	// acted is set once the agent has produced a message or a tool call in the current turn.
	acted atomic.Bool

	mu sync.Mutex
	// turn is the current turn's context. It is nil between turns, so the history that a resumed thread replays is ignored.
	turn context.Context
	// text buffers the chunks of one message or thought, so that a secret split across two chunks is still masked.
	text     strings.Builder
	textKind wire.EventKind
	calls    map[sdk.ToolCallId]*call
}

func (e *events) begin(turn context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.acted.Store(false)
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
		e.appendChunk(wire.EventMessage, update.AgentMessageChunk.Content)
	case update.AgentThoughtChunk != nil:
		e.appendChunk(wire.EventReasoning, update.AgentThoughtChunk.Content)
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

// permit reports whether a tool call may start, which it may while a turn is running, and records its start.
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

// appendChunk adds a chunk to the buffered message or thought, after flushing one of the other kind.
func (e *events) appendChunk(kind wire.EventKind, content sdk.ContentBlock) {
	if kind != e.textKind {
		e.flush()
	}
	e.textKind = kind
	if content.Text != nil {
		e.text.WriteString(content.Text.Text[:min(len(content.Text.Text), maxMessageBytes-e.text.Len())])
	}
}

func (e *events) flush() {
	if e.textKind == wire.EventMessage && strings.TrimSpace(e.text.String()) != "" {
		e.acted.Store(true)
	}
	// Gemini starts a thought with its subject in bold, even if it has none.
	e.run.Text(e.textKind, strings.TrimPrefix(e.text.String(), "****\n"))
	e.text.Reset()
}
