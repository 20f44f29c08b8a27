package authority

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

type callArguments struct {
	OperationID string     `json:"operationId" doc:"As search_api gave it, such as \"GET /api/projects/{id}\""`
	PathParams  jsonObject `json:"pathParams,omitempty" doc:"A value for each {name} in the path. companyId is filled in for you"`
	Query       jsonObject `json:"query,omitempty" doc:"Query parameters by name"`
	Body        jsonBody   `json:"body,omitempty" doc:"The request's body, as a JSON object and not as a string"`
}

type apiResult struct {
	OK             bool            `json:"ok"`
	Status         int             `json:"status"`
	APIOperationID string          `json:"apiOperationId"`
	ContentType    string          `json:"contentType"`
	Data           json.RawMessage `json:"data"`
	NextCursor     string          `json:"nextCursor,omitempty"`

	Outcome string `json:"outcome,omitempty"`
	Error   string `json:"error,omitempty"`
	Preview string `json:"preview,omitempty"`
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
		return apiResult{}, fault.New(fault.Invalid, "operationId is not one of the API's; find it with search_api, and leave its {names} in place")
	}
	c.actor.MaxShown = run.InlineBytes
	actor := c.actor
	var claim *control.Claim
	if op.Method != http.MethodGet {
		c.claim.Operation, c.claim.Status = op.ID, op.Status
		c.claim.Also = func(ctx context.Context, tx *store.Tx) error {
			return audit.RecordAPICall(ctx, tx, c.actor, op.ID, c.claim.Key, op.Status)
		}
		actor, claim = c.claimant(), &c.claim
	}
	request, err := a.newRequest(control.WithActor(ctx, actor), op, actor.CompanyID, in)
	if err != nil {
		return apiResult{}, err
	}
	answer, err := control.Once(ctx, a.Store, claim, func() (*response, error) { return a.dispatch(ctx, c, op, request) })
	if replay, ok := errors.AsType[*control.Replay](err); ok {
		answer, err = &response{status: replay.Status, body: *bytes.NewBuffer(replay.Body)}, nil
	}
	if err != nil {
		return apiResult{}, err
	}
	return answer.result(op), nil
}

// dispatch runs the real route. A mutation that succeeded has been audited in its own commit.
func (a *Authority) dispatch(ctx context.Context, c call, op Operation, request *http.Request) (*response, error) {
	answer := &response{header: http.Header{}}
	a.API.ServeHTTP(answer, request)
	if !answer.ok() {
		var failure fault.Error
		if json.Unmarshal(answer.body.Bytes(), &failure) == nil && failure.Code.Refusal() {
			return nil, &failure
		}
	} else if op.Method != http.MethodGet {
		return answer, nil
	}
	return answer, a.Store.Write(ctx, c.actor.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		return audit.RecordAPICall(ctx, tx, c.actor, op.ID, c.claim.Key, answer.status)
	})
}

// response is what a route wrote.
type response struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (r *response) Header() http.Header { return r.header }

func (r *response) WriteHeader(status int) { r.status = status }

func (r *response) Write(data []byte) (int, error) {
	if r.status == 0 {
		r.status = http.StatusOK
	}
	return r.body.Write(data)
}

func (r *response) ok() bool { return r.status < http.StatusBadRequest }

const previewBytes = 2 << 10

func (r *response) result(op Operation) apiResult {
	result := apiResult{OK: r.ok(), Status: r.status, APIOperationID: op.ID, ContentType: "application/json", NextCursor: r.header.Get("X-Next-Cursor")}
	if r.body.Len() <= run.InlineBytes {
		result.Data = r.body.Bytes()
		return result
	}
	result.Error, result.Preview = "api_response_too_large", control.Clip(r.body.String(), previewBytes)
	if op.Method == http.MethodGet {
		result.OK, result.Outcome = false, "read_failed"
	}
	return result
}
