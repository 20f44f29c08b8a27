package authority

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/store"
)

const jsonType = "application/json"

type apiResult struct {
	OK             bool              `json:"ok"`
	Status         int               `json:"status"`
	APIOperationID string            `json:"apiOperationId"`
	ContentType    string            `json:"contentType"`
	Data           json.RawMessage   `json:"data"`
	ResponseText   *capture.Position `json:"responseText,omitempty"`
	NextCursor     string            `json:"nextCursor,omitempty"`
	Outcome        string            `json:"outcome,omitempty"`
	capture.Result
}

func newResult(op Operation, status int) apiResult {
	return apiResult{OK: status < http.StatusBadRequest, Status: status, APIOperationID: op.ID, ContentType: jsonType}
}

// holding is the result with what became of its JSON body.
func (r apiResult) holding(taken capture.Result) apiResult {
	r.Result, r.Data = taken, taken.Inline
	return r
}

// read is holding for a call that changed nothing, and so has failed if its response is lost.
func (r apiResult) read(taken capture.Result) apiResult {
	if taken.Failure != "" {
		r.OK, r.Outcome = false, "read_failed"
	}
	return r.holding(taken)
}

func (r apiResult) withPage(text string, position capture.Position) apiResult {
	r.Data, r.ResponseText = json.RawMessage(jsonx.Encode(text)), &position
	return r
}

// captureName names the asset of an operation's response, as in GET-api-projects-id.json.
func captureName(op Operation) string {
	return strings.NewReplacer(" /", "-", "/", "-", "{", "", "}", "").Replace(op.ID) + ".json"
}

// present makes the result of a response that has no receipt: a read's, or a route's own error.
func (a *Authority) present(ctx context.Context, c call, op Operation, answer *response, window *capture.Window) (apiResult, error) {
	result, body := newResult(op, answer.status), answer.body.Bytes()
	result.NextCursor = answer.header.Get("X-Next-Cursor")
	size := int64(len(body))
	if window == nil || !result.OK {
		taken, err := a.take(ctx, c, op, body)
		return result.read(taken), err
	}
	text, position, err := window.Page(jsonType, body[min(window.OffsetBytes, size):], size)
	if err != nil || size <= run.InlineBytes {
		return result.withPage(text, position), err
	}
	// A model that pages the route and not the artifact is charged once, as long as the response stays the same.
	var taken capture.Result
	if earlier, lookup := a.Store.FindCapture(ctx, c.actor.RunID(), manifest.Digest(body)); store.IsNoRows(lookup) {
		taken, err = a.take(ctx, c, op, body)
	} else {
		taken, err = capture.Reference(asset.View(earlier), body), lookup
	}
	if err != nil || taken.Failure != "" {
		return result.read(taken), err
	}
	taken.Preview = ""
	return result.read(taken).withPage(text, position), nil
}

func (a *Authority) take(ctx context.Context, c call, op Operation, body []byte) (capture.Result, error) {
	if len(body) <= run.InlineBytes {
		return capture.Result{Inline: body}, nil
	}
	return a.Captures.Take(ctx, c.actor, capture.Source{
		Name: captureName(op), ContentType: jsonType, Length: int64(len(body)), Body: bytes.NewReader(body),
	})
}

// response is what a route wrote. Every route but an asset's content builds its answer in memory
// anyway, and that one is only ever asked for a page.
type response struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func newResponse() *response { return &response{header: http.Header{}} }

func (r *response) Header() http.Header { return r.header }

func (r *response) WriteHeader(status int) { r.status = status }

func (r *response) Write(data []byte) (int, error) {
	if r.status == 0 {
		r.status = http.StatusOK
	}
	return r.body.Write(data)
}

func (r *response) ok() bool { return r.status < http.StatusBadRequest }

// refusal is the authority's own refusal, if that is what the route answered with.
func (r *response) refusal() error {
	var failure fault.Error
	if !r.ok() && json.Unmarshal(r.body.Bytes(), &failure) == nil && failure.Code.Refusal() {
		return &failure
	}
	return nil
}
