package authority

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
)

// AssetContent is the operation that serves an asset's bytes.
const AssetContent = "GET /api/assets/{assetId}/content"

// readAsset requests from the content route only the bytes that the result will show. It never captures the response, since
// those bytes are already an asset.
func (a *Authority) readAsset(ctx context.Context, c call, op Operation, in callArguments, request *http.Request) (apiResult, error) {
	id, _ := scalar(in.PathParams["assetId"])
	found, err := a.Assets.Get(ctx, c.actor, id)
	if err != nil && !fault.Is(err, fault.NotFound) { // the route reports a missing asset itself
		return apiResult{}, err
	}
	window := capture.Window{}
	if in.ResponseText != nil {
		window = *in.ResponseText
	} else if found.ByteSize > run.InlineBytes {
		window.LimitBytes = capture.PreviewBytes
	}
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", window.OffsetBytes, window.OffsetBytes+window.Limit()-1))
	answer := newResponse()
	a.API.ServeHTTP(answer, request)
	if err := answer.refusal(); err != nil {
		return apiResult{}, err
	}
	if answer.status == http.StatusRequestedRangeNotSatisfiable {
		// HTTP answers 416 to a range that starts at the end, but for a text that is a valid, empty last page.
		answer = &response{status: http.StatusPartialContent}
	}
	result := newResult(op, answer.status)
	switch content := answer.body.Bytes(); {
	case !answer.ok():
		result.Data = content
	case int64(len(content)) < min(window.Limit(), found.ByteSize-window.OffsetBytes):
		result = result.withReadBody(capture.TransportFailure.Result())
	default:
		if result, err = showAsset(result, found, content, in.ResponseText); err != nil {
			return apiResult{}, err
		}
	}
	return result, a.recordCall(ctx, c, op, answer.status)
}

func showAsset(result apiResult, of asset.Asset, content []byte, window *capture.Window) (apiResult, error) {
	result.ContentType = of.ContentType
	switch {
	case window != nil:
		text, position, err := window.Page(of.ContentType, content, of.ByteSize)
		return result.withPage(text, position), err
	case of.ByteSize > run.InlineBytes || !capture.IsText(of.ContentType, content):
		result.Result = capture.Reference(of, content)
	case strings.HasPrefix(of.ContentType, jsonType) && json.Valid(content) && jsonx.Check("the content", content) == nil:
		result.Data = content
	default:
		result.Data = json.RawMessage(jsonx.Encode(string(content)))
	}
	return result, nil
}
