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

// watchers holds a queue for each call whose caller wants its progress.
type watchers struct {
	mu     sync.Mutex
	queues map[string]chan wire.Progress
}

// watch passes the call's progress to notify. end returns once all that has come is passed on.
func (w *watchers) watch(callID string, notify gateway.Notify) (end func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queues[callID] != nil {
		return func() {} // a copy of a call in flight
	}
	if w.queues == nil {
		w.queues = map[string]chan wire.Progress{}
	}
	queue := make(chan wire.Progress, maxWaitingProgress)
	w.queues[callID] = queue
	var passing sync.WaitGroup
	passing.Go(func() {
		for progress := range queue {
			notify(progress.Method, progress.Params)
		}
	})
	return func() {
		w.mu.Lock()
		delete(w.queues, callID)
		w.mu.Unlock()
		close(queue)
		passing.Wait()
	}
}

func (w *watchers) tell(progress wire.Progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case w.queues[progress.CallID] <- progress:
	default:
	}
}

// contentBlock is what tells a well-formed MCP block that is not text.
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

// standsAlone is false for a block over which a client would refuse the whole result.
func (b contentBlock) standsAlone() bool {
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

// readOutside says whether a connection's result is a success. With lift it also takes out the
// blocks that are not text, and leaves each one's type in its place.
func readOutside(result json.RawMessage, lift bool) (rest json.RawMessage, blocks []json.RawMessage, ok bool) {
	var outside struct {
		OK      bool              `json:"ok"`
		Content []json.RawMessage `json:"content"`
	}
	if json.Unmarshal(result, &outside) != nil || !lift {
		return result, nil, outside.OK
	}
	for i, raw := range outside.Content {
		var block contentBlock
		if json.Unmarshal(raw, &block) == nil && block.standsAlone() {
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
