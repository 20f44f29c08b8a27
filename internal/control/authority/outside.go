package authority

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// unknownOutcome is the placeholder receipt for a mutation through a connection. It is stored before the call is sent, and
// replaced when the response arrives.
var unknownOutcome = json.RawMessage(`{"ok":false,"status":null,"outcome":"unknown","error":"api_outcome_unknown"}`)

// Tunnels leads from a run's own connector into that run's network. The context.Context of a tool call determines which run.
type Tunnels interface {
	Dialer(context.Context) connector.Dialer
}

// outsideCall is a call of a connection's tool.
type outsideCall struct {
	call
	*Authority
	name, pinnedDigest string
	toolArguments      json.RawMessage
	files              map[string][]byte
	permit             *connection.Permit
	approvalID         string
	// audited is true once the call has its entry in the activity log.
	audited bool
}

// callOutside calls a connection's tool, or returns the stored result if the call already has a receipt.
func (a *Authority) callOutside(ctx context.Context, c call, name string, arguments json.RawMessage) (any, error) {
	pins, err := a.pinsOf(ctx, c.actor.Run)
	if err != nil {
		return nil, err
	}
	o := &outsideCall{call: c, Authority: a, name: name, pinnedDigest: pins[name], toolArguments: arguments}
	o.key.Name = name
	// Wait for a duplicate that is in flight. Only if there is none does authorize look up the receipt, which is the
	// unknownOutcome placeholder until the call ends.
	result, err, _ := a.inFlight.Do(c.key.Scope+"\x00"+c.key.Key+"\x00"+c.key.Digest, func() (any, error) {
		result, err := o.run(ctx)
		if _, replayed := errors.AsType[*control.StoredAnswer](err); err != nil && !replayed && o.permit != nil && !o.audited {
			err = cmp.Or(o.recordInOwnTx(ctx, fault.From(err).Code), err)
		}
		return result, err
	})
	return result, err
}

func (o *outsideCall) run(ctx context.Context) (any, error) {
	ctx, done := WaiterContext(ctx)
	defer done()
	if err := limitArguments(o.call); err != nil {
		return nil, err
	}
	if o.toolArguments[0] != '{' {
		return nil, fault.New(fault.Invalid, "the arguments must be a JSON object, and not a JSON string that holds one")
	}
	var err error
	if o.permit, err = o.authorize(ctx, o.Store.Queries, o.actor.Run); err != nil {
		return nil, err
	}
	decideAgain := func() error { return o.reauthorize(ctx, o.Store.Queries, o.actor.Run) }
	if err := o.permit.Connect(ctx, o.Tunnels.Dialer(ctx), decideAgain); err != nil {
		return nil, err
	}
	if err := o.readFiles(ctx); err != nil {
		return nil, err
	}
	if o.permit.Risk == connector.RiskRead && o.permit.Approval == "" {
		return o.read(ctx)
	}
	return o.mutate(ctx)
}

func (o *outsideCall) authorize(ctx context.Context, q *db.Queries, run *control.Binding) (*connection.Permit, error) {
	permit, err := o.Access.Authorize(ctx, q, run, &o.key, o.name, o.pinnedDigest, o.toolArguments)
	if permit == nil && err == nil {
		err = notAdvertised(o.name)
	}
	return permit, err
}

// reauthorize authorizes the call again, and fails if the connection, the risk or the need for approval has changed since
// the first time.
func (o *outsideCall) reauthorize(ctx context.Context, q *db.Queries, run *control.Binding) error {
	later, err := o.authorize(ctx, q, run)
	if err != nil {
		return err
	}
	if !o.permit.Same(later) || later.Risk != o.permit.Risk || later.Approval != o.permit.Approval {
		return fault.New(fault.Conflict, "the connection changed just as the call was made, and nothing was sent; call again")
	}
	return nil
}

// read sends a read-only call and writes its audit entry concurrently. It returns the response only once the entry is committed.
func (o *outsideCall) read(ctx context.Context) (any, error) {
	recorded := make(chan error, 1)
	o.audited = true
	go func() { recorded <- o.recordInOwnTx(ctx, "") }()
	result, err := o.send(ctx)
	if err := cmp.Or(<-recorded, err); err != nil {
		return nil, err
	}
	if result.Failure != "" {
		result.OK, result.Outcome = false, outcomeReadFailed
	}
	return result, nil
}

// mutate commits the unknownOutcome receipt before it sends the call, so that neither a retry after a crash nor a duplicate
// sends it again.
func (o *outsideCall) mutate(ctx context.Context) (any, error) {
	var refusal error
	err := o.Store.Write(ctx, o.actor.CompanyID, func(ctx context.Context, tx *store.Tx) (err error) {
		refusal, err = o.recordIntent(ctx, tx)
		return err
	})
	o.audited = err == nil
	if err != nil || refusal != nil {
		return nil, cmp.Or(err, refusal)
	}
	result, failure := o.send(ctx)
	if failure != nil && !errors.Is(failure, connector.ErrNotSent) {
		return unknownOutcome, nil
	}
	if result.Failure != "" {
		result.Hint = "The call was made, so do not repeat it. Only its answer was not kept. " + result.Hint
	}
	// The run may have ended meanwhile, and its receipt must still say what happened.
	if err := o.recordOutcome(context.WithoutCancel(ctx), result, failure); err != nil {
		return unknownOutcome, nil //nolint:nilerr // the receipt still says unknown, as will every repeat of the call
	}
	return result, failure
}

// recordOutcome replaces the placeholder receipt with the result. For a call that was not sent, it undoes recordIntent.
func (o *outsideCall) recordOutcome(ctx context.Context, result outsideResult, failure error) error {
	if failure == nil {
		// This changes only the call's own receipt, so it needs no lock.
		return o.Store.Write(ctx, store.NoCompany, func(ctx context.Context, tx *store.Tx) error {
			tx.Notify(store.CompanyTopic(o.actor.CompanyID))
			return tx.SetReceiptResponse(ctx, o.key.Scope, o.key.Key, jsonx.Bytes(result))
		})
	}
	return o.Store.Write(ctx, o.actor.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		if err := tx.DeleteReceipt(ctx, o.key.Scope, o.key.Key); err != nil {
			return err
		}
		if err := tx.UncountRunReceipt(ctx, o.actor.Run.ID); err != nil {
			return err
		}
		if err := tx.RestoreApproval(ctx, o.approvalID); err != nil {
			return err
		}
		return o.record(ctx, tx, fault.From(failure).Code)
	})
}

// recordIntent authorizes the call again under the company's lock, and stores the placeholder receipt and the audit entry.
// refusal is separate from err because the transaction must still commit: it may have created an approval request.
func (o *outsideCall) recordIntent(ctx context.Context, tx *store.Tx) (refusal, err error) {
	binding, err := control.Bind(ctx, tx.Queries, o.actor.Run.ID)
	if err != nil {
		return nil, err
	}
	o.actor.Run = binding
	if err := o.reauthorize(ctx, tx.Queries, o.actor.Run); err != nil {
		return nil, err
	}
	if err := o.key.CheckLimit(o.actor.Run); err != nil {
		return nil, err
	}
	if o.permit.Approval != "" {
		if o.approvalID, refusal, err = o.permit.Approve(ctx, tx, o.actor, o.toolArguments, o.files); err != nil {
			return nil, err
		} else if refusal != nil {
			return refusal, o.record(ctx, tx, fault.From(refusal).Code)
		}
	}
	if err := o.key.Store(ctx, tx, o.actor, o.actor.CompanyID, unknownOutcome); err != nil {
		return nil, err
	}
	return nil, o.record(ctx, tx, "")
}

func (o *outsideCall) send(ctx context.Context) (outsideResult, error) {
	request := connector.Call{Tool: o.permit.Tool, Arguments: o.toolArguments, Files: o.files}
	if waiter, _ := ctx.Value(waiterKey{}).(Waiter); waiter.Notify != nil {
		request.Notify = func(method string, params json.RawMessage) { waiter.Notify(method, o.permit.Masker.JSON(params)) }
	}
	answer, err := o.permit.Call(ctx, request)
	if err != nil {
		return outsideResult{}, err
	}
	return o.present(ctx, answer), nil
}

func (o *outsideCall) recordInOwnTx(ctx context.Context, refusal fault.Code) error {
	return o.Store.Write(context.WithoutCancel(ctx), o.actor.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		return o.record(ctx, tx, refusal)
	})
}

// record appends connection.tool_called, or connection.tool_refused for a call that was not sent.
func (o *outsideCall) record(ctx context.Context, tx *store.Tx, refusal fault.Code) error {
	id, name := o.permit.Connection()
	verb := "tool_called"
	if refusal != "" {
		verb = "tool_refused"
	}
	return audit.Record(ctx, tx, o.actor, audit.Subject{CompanyID: o.actor.CompanyID, Type: "connection", ID: id}, verb, struct {
		Connection      string     `json:"connection"`
		Tool            string     `json:"tool"`
		Risk            string     `json:"risk"`
		CallID          string     `json:"callId"`
		ArgumentsDigest string     `json:"argumentsDigest"`
		ApprovalID      string     `json:"approvalId,omitempty"`
		Code            fault.Code `json:"code,omitempty"`
	}{name, o.name, o.permit.Risk, o.key.Key, o.key.Digest, o.approvalID, refusal})
}
