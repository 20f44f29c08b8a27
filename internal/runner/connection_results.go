package runner

import (
	"encoding/json"
	"sync"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/runner/gateway"
	"github.com/belay/belay/internal/wire"
)

// maxWaitingProgress is how many notifications may wait for a slow caller before more are dropped.
const maxWaitingProgress = 256

// progressWatchers holds a queue of progress notifications for each tool call whose caller asked for them.
type progressWatchers struct {
	mu     sync.Mutex
	queues map[string]chan wire.Progress
}

// watch forwards the call's progress notifications to notify. The returned function stops that, after forwarding those
// already queued.
func (w *progressWatchers) watch(callID string, notify gateway.Notify) (end func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queues[callID] != nil {
		return func() {} // a duplicate of a call that is in flight
	}
	if w.queues == nil {
		w.queues = map[string]chan wire.Progress{}
	}
	queue := make(chan wire.Progress, maxWaitingProgress)
	w.queues[callID] = queue
	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		for progress := range queue {
			notify(progress.Method, progress.Params)
		}
	})
	return func() {
		w.mu.Lock()
		delete(w.queues, callID)
		w.mu.Unlock()
		close(queue)
		forwarding.Wait()
	}
}

func (w *progressWatchers) dispatch(progress wire.Progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case w.queues[progress.CallID] <- progress:
	default:
	}
}

// contentBlock has the fields needed to validate an MCP content block other than text.
type contentBlock struct {
	Type     string `json:"type"`
	MIMEType string `json:"mimeType"`
	Data     []byte `json:"data"`
	URI      string `json:"uri"`
	Name     string `json:"name"`
	Resource struct {
		URI  string  `json:"uri"`
		Text *string `json:"text"`
		Blob []byte  `json:"blob"`
	} `json:"resource"`
}

// isValid reports whether the block has the fields that its type requires. An MCP client would reject the entire result
// because of one invalid block.
func (b contentBlock) isValid() bool {
	switch b.Type {
	case "image", "audio":
		return b.Data != nil && b.MIMEType != ""
	case "resource":
		return b.Resource.URI != "" && (b.Resource.Text != nil || b.Resource.Blob != nil)
	case "resource_link":
		return b.URI != "" && b.Name != ""
	}
	return false
}

// parseConnectionResult reports whether the result of a connection's tool is a success. It also returns
// the blocks that separate accepts, and replaces each in rest by a placeholder that names its type.
func parseConnectionResult(
	result json.RawMessage, separate func(contentBlock) bool,
) (rest json.RawMessage, blocks []json.RawMessage, ok bool) {
	var outside struct {
		OK      bool              `json:"ok"`
		Content []json.RawMessage `json:"content"`
	}
	if json.Unmarshal(result, &outside) != nil {
		return result, nil, outside.OK
	}
	for i, raw := range outside.Content {
		var block contentBlock
		if json.Unmarshal(raw, &block) == nil && separate(block) {
			blocks = append(blocks, raw)
			outside.Content[i] = jsonx.Bytes(struct {
				Type     string `json:"type"`
				Attached bool   `json:"attached"`
			}{block.Type, true})
		}
	}
	var fields map[string]json.RawMessage
	if blocks == nil || json.Unmarshal(result, &fields) != nil {
		return result, nil, outside.OK
	}
	fields["content"] = jsonx.Bytes(outside.Content)
	return jsonx.Bytes(fields), blocks, outside.OK
}
