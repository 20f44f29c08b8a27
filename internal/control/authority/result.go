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

// outcomeReadFailed is the outcome of a read-only call whose response could not be captured.
const outcomeReadFailed = "read_failed"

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

// withBody returns the result with its JSON body: inline data, a reference to an artifact, or a capture failure.
func (r apiResult) withBody(captured capture.Result) apiResult {
	r.Result, r.Data = captured, captured.Inline
	return r
}

// withReadBody is withBody for a call that changed nothing. Such a call has failed if its response could not be captured.
func (r apiResult) withReadBody(captured capture.Result) apiResult {
	if captured.Failure != "" {
		r.OK, r.Outcome = false, outcomeReadFailed
	}
	return r.withBody(captured)
}

func (r apiResult) withPage(text string, position capture.Position) apiResult {
	r.Data, r.ResponseText = json.RawMessage(jsonx.Encode(text)), &position
	return r
}

// captureName names the asset of an operation's response, as in GET-api-projects-id.json.
func captureName(op Operation) string {
	return strings.NewReplacer(" /", "-", "/", "-", "{", "", "}", "").Replace(op.ID) + ".json"
}

// present builds the result for a response that has no receipt: the response to a read, or an error from the route.
func (a *Authority) present(ctx context.Context, c call, op Operation, answer *response, window *capture.Window) (apiResult, error) {
	result, body := newResult(op, answer.status), answer.body.Bytes()
	result.NextCursor = answer.header.Get("X-Next-Cursor")
	size := int64(len(body))
	if window == nil || !result.OK {
		captured, err := a.captureIfLarge(ctx, c, op, body)
		return result.withReadBody(captured), err
	}
	text, position, err := window.Page(jsonType, body[min(window.OffsetBytes, size):], size)
	if err != nil || size <= run.InlineBytes {
		return result.withPage(text, position), err
	}
	// Reuse an earlier capture of the same content, so that a model that pages through the route instead of the artifact is
	// charged only once.
	var captured capture.Result
	if earlier, lookup := a.Store.FindCapture(ctx, c.actor.RunID(), manifest.Digest(body)); store.IsNoRows(lookup) {
		captured, err = a.captureIfLarge(ctx, c, op, body)
	} else {
		captured, err = capture.Reference(asset.View(earlier), body), lookup
	}
	if err != nil || captured.Failure != "" {
		return result.withReadBody(captured), err
	}
	captured.Preview = ""
	return result.withReadBody(captured).withPage(text, position), nil
}

func (a *Authority) captureIfLarge(ctx context.Context, c call, op Operation, body []byte) (capture.Result, error) {
	if len(body) <= run.InlineBytes {
		return capture.Result{Inline: body}, nil
	}
	return a.Captures.Capture(ctx, c.actor, capture.Source{
		Name: captureName(op), ContentType: jsonType, Length: int64(len(body)), Body: bytes.NewReader(body),
	})
}

// response is an http.ResponseWriter that buffers in memory. That is safe because every route builds its response in memory
// anyway, except an asset's content, which is only requested a page at a time.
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

// refusal returns the route's error if its code is a refusal (see fault.Code.Refusal). That fails the tool call itself,
// while any other error becomes a result with ok false.
func (r *response) refusal() error {
	var failure fault.Error
	if !r.ok() && json.Unmarshal(r.body.Bytes(), &failure) == nil && failure.Code.Refusal() {
		return &failure
	}
	return nil
}
