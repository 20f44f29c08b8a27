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

// screenOperation applies the operation's policy before anything is said about the other arguments.
func (a *Authority) screenOperation(c call) error {
	var named struct {
		OperationID string `json:"operationId"`
	}
	_ = json.Unmarshal(c.arguments, &named) // validation words what is wrong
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
	c.actor.MaxShown = maxShown(in.ResponseText)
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

// maxShown is the size of the largest response that the call's result shows whole.
func maxShown(window *capture.Window) int {
	switch {
	case window == nil:
		return run.InlineBytes
	case window.OffsetBytes == 0:
		return int(window.Limit())
	default:
		return 1 // no response is so small, and 0 would mean any
	}
}

func (a *Authority) mutateAPI(ctx context.Context, c call, op Operation, in callArguments) (apiResult, error) {
	if in.ResponseText != nil {
		return apiResult{}, fault.New(fault.Invalid,
			"responseText is only for GET operations; leave it out, and page the result's artifact if it has one")
	}
	c.claim.Operation, c.claim.Status = op.ID, op.Status
	c.claim.AlsoCommit = func(ctx context.Context, tx *store.Tx) error {
		return audit.RecordAPICall(ctx, tx, c.actor, op.ID, c.claim.Key, op.Status)
	}
	claimant := c.claimant()
	request, err := a.newRequest(control.WithActor(ctx, claimant), op, c.actor.CompanyID, in)
	if err != nil {
		return apiResult{}, err
	}
	answer, err := control.Once(ctx, a.Store, claimant.Idempotency, func() (*response, error) { return a.dispatch(ctx, c, op, in, request) })
	if _, replayed := errors.AsType[*control.StoredAnswer](err); err != nil && !replayed {
		return apiResult{}, err
	}
	if err == nil && !answer.ok() {
		return a.present(ctx, c, op, answer, nil)
	}
	if err == nil && answer.body.Len() <= run.InlineBytes && !looksCaptured(answer.body.Bytes()) {
		return newResult(op, answer.status).holding(capture.Result{Inline: answer.body.Bytes()}), nil
	}
	taken, err := a.Captures.TakeReceipt(ctx, c.actor, c.claim, captureName(op))
	return newResult(op, op.Status).holding(taken), err
}

// looksCaptured spares most mutations a second look at their receipt. A route that lost to a copy of
// the call answers with the copy's receipt, whose response may have been replaced by then.
func looksCaptured(body []byte) bool {
	var taken capture.Result
	return json.Unmarshal(body, &taken) == nil && (taken.Artifact != nil || taken.Failure != "")
}

// dispatch runs the real route. A mutation that succeeded has been audited in its own commit.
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
		return audit.RecordAPICall(ctx, tx, c.actor, op.ID, c.claim.Key, status)
	})
}
