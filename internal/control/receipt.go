package control

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// MaxKeyBytes bounds a call id and an Idempotency-Key.
const MaxKeyBytes = 255

// IdempotencyKey names one mutation, so that it happens once however often it is asked for.
// A tool's call id and a request's Idempotency-Key are both claims.
type IdempotencyKey struct {
	// Scope is whose key this is: a run's, or another caller's.
	Scope string
	Key   string
	// Digest covers the canonical arguments.
	Digest string
	// Name is the tool, and Operation the API operation if one was called.
	Name, Operation string
	// Status is the HTTP status of success.
	Status int
	// Limit is how many receipts a run may have.
	Limit int64
	// AlsoCommit, if set, adds to the commit that holds the effect and the receipt.
	AlsoCommit func(context.Context, *store.Tx) error

	// lookedUp spares a Once inside another its first look.
	lookedUp bool
}

// RunScope is the scope of a run's call ids.
func RunScope(runID string) string { return "run:" + runID }

// StoredAnswer is the stored answer to a mutation that has happened already. It travels as an error
// because it must stop the mutation from happening again.
type StoredAnswer struct {
	Status int
	Body   json.RawMessage
}

func (*StoredAnswer) Error() string { return "the call has a receipt already" }

// ShownOnce is a result that holds something that a receipt must not keep.
type ShownOnce interface {
	// ForReceipt returns the result as a replay shows it.
	ForReceipt() any
}

// Once runs do unless the claim, which may be nil, has a receipt; the error is then a *Replay.
func Once[T any](ctx context.Context, s *store.Store, claim *IdempotencyKey, do func() (T, error)) (T, error) {
	var none T
	if claim != nil && !claim.lookedUp {
		if err := claim.Lookup(ctx, s.Queries); err != nil {
			return none, err
		}
		claim.lookedUp = true
	}
	result, err := do()
	if err != nil && !fault.Is(err, fault.BindingNotAuthorized) {
		// A copy of this call may have won meanwhile and, say, deleted what this one looked for.
		if replay, ok := errors.AsType[*StoredAnswer](claim.Lookup(ctx, s.Queries)); ok {
			return none, replay
		}
	}
	return result, err
}

// Lookup fails with a *Replay if the claim, which may be nil, has a receipt.
func (c *IdempotencyKey) Lookup(ctx context.Context, q *db.Queries) error {
	if c == nil {
		return nil
	}
	receipt, err := q.GetReceipt(ctx, c.Scope, c.Key)
	switch {
	case store.IsNoRows(err):
		return nil
	case err != nil:
		return err
	case receipt.Digest != c.Digest:
		return fault.New(fault.CallIDReused, "this call id or Idempotency-Key was already used with other arguments; send a new one")
	}
	return &StoredAnswer{Status: int(receipt.Status), Body: receipt.Response}
}

// CheckUnused is Recall inside a write, and holds a run to its limit.
func (c *IdempotencyKey) CheckUnused(ctx context.Context, tx *store.Tx, run *Binding) error {
	if err := c.Lookup(ctx, tx.Queries); err != nil {
		return err
	}
	if c != nil && run != nil && run.ReceiptCount >= c.Limit {
		return fault.New(fault.LimitReached,
			"this run has made its %d mutations (BELAY_RUN_MAX_RECEIPTS); end it with finish_task or block_task", c.Limit)
	}
	return nil
}

// Store stores the claim's receipt.
func (c *IdempotencyKey) Store(ctx context.Context, tx *store.Tx, actor Actor, companyID string, result any) error {
	if c == nil {
		return nil
	}
	if shown, ok := result.(ShownOnce); ok {
		result = shown.ForReceipt()
	}
	response, err := jsonx.Marshal(result)
	if err != nil {
		return err
	}
	inserted, err := tx.InsertReceipt(ctx, db.InsertReceiptParams{
		Scope: c.Scope, Key: c.Key, ID: store.NewID(), CompanyID: companyID, RunID: ptr.NonZero(actor.RunID()),
		Name: c.Name, Operation: c.Operation, Digest: c.Digest, Status: int64(c.Status), CreatedAt: tx.Now, Response: response,
	})
	if err != nil {
		return err
	}
	if inserted == 0 {
		// The other use of the key held another company's lock, or none.
		return c.Lookup(ctx, tx.Queries)
	}
	if actor.Run != nil {
		if err := tx.CountRunReceipt(ctx, actor.Run.ID); err != nil {
			return err
		}
	}
	if c.AlsoCommit != nil {
		return c.AlsoCommit(ctx, tx)
	}
	return nil
}

// OncePerIssue gives a run's mutation, inside its write, a second key that holds across all runs of the
// issue. If the key has a receipt, that is returned and do is not called. An empty key changes nothing.
func OncePerIssue[T any](
	ctx context.Context, tx *store.Tx, on db.Issue, key string, call IdempotencyKey, do func() (T, error),
) (result T, err error) {
	if key == "" {
		return do()
	}
	claim := &IdempotencyKey{Scope: "issue:" + on.ID, Key: key, Digest: call.Digest, Name: call.Name, Status: call.Status}
	err = claim.Lookup(ctx, tx.Queries)
	if replay, ok := errors.AsType[*StoredAnswer](err); ok {
		return jsonx.Decode[T](string(replay.Body))
	}
	if fault.Is(err, fault.CallIDReused) {
		return result, fault.New(fault.CallIDReused,
			"idempotencyKey was already used on this task with other arguments; see get_task_context for what it made, or send a new key")
	}
	if err == nil {
		result, err = do()
	}
	if err != nil {
		return result, err
	}
	return result, claim.Store(ctx, tx, System, on.CompanyID, result)
}
