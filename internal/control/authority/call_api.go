package authority

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

type callArguments struct {
	OperationID  string          `json:"operationId" doc:"As search_api gave it, such as \"GET /api/projects/{id}\""`
	PathParams   jsonObject      `json:"pathParams,omitempty" doc:"A value for each {name} in the path. companyId is filled in for you"`
	Query        jsonObject      `json:"query,omitempty" doc:"Query parameters by name"`
	Body         jsonBody        `json:"body,omitempty" doc:"The request's body, as a JSON object and not as a string"`
	Files        []fileArgument  `json:"files,omitempty" maxItems:"10" doc:"For an operation that has upload: the file to send, by path or by artifactId"`
	ResponseText *capture.Window `json:"responseText,omitempty" doc:"For a GET: return one page of the response's text as data"`
}

// checkOperationPolicy refuses an operation that its policy forbids, before the other arguments are validated.
func (a *Authority) checkOperationPolicy(c call) error {
	var named struct {
		OperationID string `json:"operationId"`
	}
	_ = json.Unmarshal(c.arguments, &named) // schema validation reports malformed arguments later
	if op, known := a.catalog().byID[named.OperationID]; known {
		return op.Policy.Permit(op.Method, c.actor.Run.Mode(), op.Tool)
	}
	return nil
}

func (a *Authority) callAPI(ctx context.Context, c call, in callArguments) (apiResult, error) {
	op, known := a.catalog().byID[in.OperationID]
	if !known {
		return apiResult{}, fault.New(fault.Invalid,
			"operationId is not one of the API's; find it with search_api, and leave its {names} in place")
	}
	if err := checkFiles(op, in.Files); err != nil {
		return apiResult{}, err
	}
	c.actor.MaxResponseBytes = maxShown(in.ResponseText)
	if op.Method != http.MethodGet {
		return a.mutateAPI(ctx, c, op, in)
	}
	request, err := a.newRequest(control.WithActor(ctx, c.actor), op, c.actor.CompanyID, in)
	if err != nil {
		return apiResult{}, err
	}
	if op.ID == AssetContent {
		return a.readAsset(ctx, c, op, in, request)
	}
	answer, err := a.dispatch(ctx, c, op, in, request)
	if err != nil {
		return apiResult{}, err
	}
	return a.present(ctx, c, op, answer, in.ResponseText)
}

// maxShown returns the size of the largest response that the call's result includes in full.
func maxShown(window *capture.Window) int {
	switch {
	case window == nil:
		return run.InlineBytes
	case window.OffsetBytes == 0:
		return int(window.Limit())
	default:
		return 1 // a later page is never the full response; 0 would mean no limit
	}
}

// mutateAPI runs an operation other than a GET, at most once per call id, and captures a large response.
func (a *Authority) mutateAPI(ctx context.Context, c call, op Operation, in callArguments) (apiResult, error) {
	if in.ResponseText != nil {
		return apiResult{}, fault.New(fault.Invalid,
			"responseText is only for GET operations; leave it out, and page the result's artifact if it has one")
	}
	c.key.Operation, c.key.Status = op.ID, op.Status
	c.key.AlsoCommit = func(ctx context.Context, tx *store.Tx) error {
		return audit.RecordAPICall(ctx, tx, c.actor, op.ID, c.key.Key, op.Status)
	}
	keyedActor := c.actorWithKey()
	request, err := a.newRequest(control.WithActor(ctx, keyedActor), op, c.actor.CompanyID, in)
	if err != nil {
		return apiResult{}, err
	}
	answer, err := control.Once(ctx, a.Store, keyedActor.Idempotency, func() (*response, error) { return a.dispatch(ctx, c, op, in, request) })
	if _, replayed := errors.AsType[*control.StoredAnswer](err); err != nil && !replayed {
		return apiResult{}, err
	}
	if err == nil && !answer.ok() {
		return a.present(ctx, c, op, answer, nil)
	}
	if err == nil && answer.body.Len() <= run.InlineBytes && !looksCaptured(answer.body.Bytes()) {
		return newResult(op, answer.status).withBody(capture.Result{Inline: answer.body.Bytes()}), nil
	}
	captured, err := a.Captures.CaptureReceipt(ctx, c.actor, c.key, captureName(op))
	return newResult(op, op.Status).withBody(captured), err
}

// looksCaptured reports whether body looks like a capture.Result. If a duplicate of the call committed first, the route
// answers with that call's receipt, whose response may have been replaced by a capture. This test lets all other small
// responses skip a second read of the receipt.
func looksCaptured(body []byte) bool {
	var captured capture.Result
	return json.Unmarshal(body, &captured) == nil && (captured.Artifact != nil || captured.Failure != "")
}

// dispatch serves the request with the real API handler and logs the call. A successful mutation is not logged here, since
// its own transaction has done that.
func (a *Authority) dispatch(ctx context.Context, c call, op Operation, in callArguments, request *http.Request) (*response, error) {
	answer := newResponse()
	if len(in.Files) == 0 {
		a.API.ServeHTTP(answer, request)
	} else if err := a.serveForm(c, op, in, answer, request); err != nil {
		return nil, err
	}
	if err := answer.refusal(); err != nil {
		return nil, err
	}
	if answer.ok() && op.Method != http.MethodGet {
		return answer, nil
	}
	return answer, a.recordCall(ctx, c, op, answer.status)
}

func (a *Authority) recordCall(ctx context.Context, c call, op Operation, status int) error {
	return a.Store.Write(ctx, c.actor.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		return audit.RecordAPICall(ctx, tx, c.actor, op.ID, c.key.Key, status)
	})
}
