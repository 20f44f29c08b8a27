package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/runner/gateway"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// endingTools are those after which an agent should stop.
var endingTools = []string{"finish_task", "block_task", provider.AskTool}

// envelope is a tool's answer as a model sees it.
type envelope struct {
	OperationID string          `json:"operationId"`
	CallID      string          `json:"callId"`
	Result      json.RawMessage `json:"result"`
}

// toolCalls tracks the calls in flight, so that each has its result recorded before the run's end.
type toolCalls struct {
	// Every call holds the read lock, so endToolCalls can wait for them all by taking the write lock.
	mu sync.RWMutex
	// ctx ends with the agent's work.
	ctx    context.Context
	cancel context.CancelFunc

	watchers progressWatchers
	// reported is set once the agent has called one of endingTools.
	reported atomic.Bool
}

func (r *run) endToolCalls() {
	r.tools.cancel()
	r.tools.mu.Lock()
	defer r.tools.mu.Unlock()
	r.events.flush()
}

// callToolForModel calls a tool for a provider that passes the result to the model itself.
func (r *run) callToolForModel(ctx context.Context, callID, name string, arguments []byte) provider.ToolAnswer {
	if callID == "" {
		callID = gateway.NewCallID()
	}
	result, err := r.callTool(ctx, callID, name, arguments, nil)
	answer := formatAnswer(callID, name, result, err, func(block contentBlock) bool {
		_, sound := soundImage(block.Data)
		return block.Type == "image" && sound
	})
	images := imagesAmong(append(answer.Blocks, r.storedImages(ctx, result.Result)...))
	return provider.ToolAnswer{Text: answer.Text, Images: images, OK: answer.OK}
}

func (r *run) callToolOverMCP(ctx context.Context, callID, name string, arguments []byte, notify gateway.Notify) gateway.Answer {
	result, err := r.callTool(ctx, callID, name, arguments, notify)
	answer := formatAnswer(callID, name, result, err, contentBlock.isValid)
	answer.Blocks = append(answer.Blocks, r.storedImages(ctx, result.Result)...)
	return answer
}

func (r *run) callToolBare(ctx context.Context, callID, name string, arguments []byte) (json.RawMessage, error) {
	result, err := r.callTool(ctx, callID, name, arguments, nil)
	return result.Result, err
}

// formatAnswer wraps a tool's result or error in the envelope. The blocks of a connection's content that separate accepts
// are returned beside it.
func formatAnswer(callID, name string, result wire.ToolResult, err error, separate func(contentBlock) bool) gateway.Answer {
	answer := gateway.Answer{OK: err == nil}
	if err != nil {
		result.Result = jsonx.Bytes(fault.From(err))
	} else if result.Outside {
		result.Result, answer.Blocks, answer.OK = parseConnectionResult(result.Result, separate)
	}
	answer.Text = string(jsonx.Bytes(envelope{OperationID: name, CallID: callID, Result: result.Result}))
	return answer
}

// callTool sends a tool call to the server and records its events. All of an agent's calls go through it. Its error is
// always a *fault.Error.
func (r *run) callTool(
	ctx context.Context, callID, name string, arguments []byte, notify gateway.Notify,
) (result wire.ToolResult, err error) {
	r.tools.mu.RLock()
	defer r.tools.mu.RUnlock()
	if r.tools.ctx.Err() != nil {
		return result, fault.New(fault.BindingNotAuthorized, "the agent's work in this run is over, so it has no tools")
	}
	defer r.silence.pause()()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.tools.ctx, cancel)()

	if len(bytes.TrimSpace(arguments)) == 0 {
		arguments = []byte("{}")
	}
	valid := json.Valid(arguments) && utf8.Valid(arguments)
	if valid {
		// Mask the arguments, because the server may store them, for example as a comment.
		arguments = r.masker.JSON(arguments)
	}
	r.events.record(wire.Event{Kind: wire.EventToolCall, CallID: callID, Name: name, Text: arguments})

	refusal := fault.New(fault.Invalid, "the arguments are not valid JSON in UTF-8; send one JSON object")
	if valid {
		result, refusal = r.forwardToolCall(ctx, &wire.ToolCall{
			Lease: r.start.Lease, CallID: r.masker.String(callID), Name: r.masker.String(name), Arguments: arguments,
		}, notify)
	}
	if refusal != nil {
		r.events.record(wire.Event{Kind: wire.EventToolResult, CallID: callID, Name: name, Failed: true, Text: jsonx.Bytes(refusal)})
		return result, refusal
	}
	r.events.record(wire.Event{Kind: wire.EventToolResult, CallID: callID, Name: name, Text: result.Result})
	if slices.Contains(endingTools, name) {
		r.tools.reported.Store(true)
	}
	return result, nil
}

func (r *run) forwardToolCall(ctx context.Context, call *wire.ToolCall, notify gateway.Notify) (none wire.ToolResult, _ *fault.Error) {
	// A comment that has reached the agent changes whose credential the call uses, so the hub must learn of it before the call.
	r.steering.awaitAttempt(ctx)
	if !r.events.outbox.awaitStored(ctx, wire.EventSteered) {
		return none, fault.New(fault.Unavailable, "the server has not yet heard of the latest comment, so the call was not made; repeat it")
	}
	call.Watched = notify != nil
	if call.Watched {
		defer r.tools.watchers.watch(call.CallID, notify)()
	}
	reply, err := r.hub.call(ctx, wire.Message{ToolCall: call})
	if refusal, refused := errors.AsType[*fault.Error](err); refused {
		return none, refusal
	}
	if err != nil || reply.ToolResult == nil {
		return none, fault.New(fault.Unavailable, "the server's answer did not arrive; repeat the call with the same callId to learn its result")
	}
	return *reply.ToolResult, nil
}
