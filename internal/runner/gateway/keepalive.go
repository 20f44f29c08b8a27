package gateway

import (
	"cmp"
	"encoding/json"
	"math"
	"sync"
	"time"

	"github.com/belay/belay/internal/jsonx"
)

// defaultKeepAlive is well within the minute that MCP clients wait for a sign of life.
const defaultKeepAlive = 15 * time.Second

// progressParams are those of a progress notification.
type progressParams struct {
	Token    json.RawMessage `json:"progressToken"`
	Progress float64         `json:"progress"`
	Total    *float64        `json:"total,omitempty"`
	Message  string          `json:"message,omitempty"`
}

// keepAlive sends progress during a call, until end is called, if the client asked for that. Such a client may not count the SDK's
// comments as signs of life. Every other notification must go through the returned Notify.
func (e *mcpEndpoint) keepAlive(token json.RawMessage, send Notify) (_ Notify, end func()) {
	if token == nil || string(token) == "null" {
		return send, func() {}
	}
	var mu sync.Mutex
	last, ended := progressParams{Token: token}, false
	interval := cmp.Or(e.config.KeepAlive, defaultKeepAlive)
	mu.Lock()
	defer mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(interval, func() {
		mu.Lock()
		defer mu.Unlock()
		if ended {
			return
		}
		// Progress must increase, and must leave room for the tool's own.
		last.Progress = math.Nextafter(last.Progress, math.Inf(1))
		send(noteProgress, jsonx.Line(last))
		timer.Reset(interval)
	})
	notify := func(method string, params json.RawMessage) {
		mu.Lock()
		defer mu.Unlock()
		if method == noteProgress {
			_ = json.Unmarshal(params, &last) // relay has encoded it
		}
		send(method, params)
	}
	return notify, func() {
		mu.Lock()
		defer mu.Unlock()
		ended = true
		timer.Stop()
	}
}
