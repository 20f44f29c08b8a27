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

// MaxKeyBytes is the maximum length of a tool call's id and of an Idempotency-Key header.
const MaxKeyBytes = 255

// IdempotencyKey identifies a mutation, so that it happens only once however often it is requested. The key is a tool call's
// id or a request's Idempotency-Key header.
type IdempotencyKey struct {
	// Scope is the namespace in which Key must be unique. For example, each run has its own scope, as does each user.
	Scope string
	Key   string
	// Digest is the hash of the canonical arguments. It detects a key that is reused with other arguments.
	Digest string
	// Name is the name of the tool that was called. Operation is the id of the API operation, if the call used one.
	Name, Operation string
	// Status is the HTTP status of success.
	Status int
	// Limit is the maximum number of receipts that a run may have.
	Limit int64
	// AlsoCommit, if set, runs in the transaction that stores the mutation and its receipt.
	AlsoCommit func(context.Context, *store.Tx) error

	// lookedUp is set when an outer Once has already looked up the receipt, so a nested Once skips that query.
	lookedUp bool
}

// RunScope is the scope of a run's call ids.
func RunScope(runID string) string { return "run:" + runID }

// StoredAnswer is the stored response of a mutation that has already happened. It is returned as an error so that it aborts
// the repeated mutation.
type StoredAnswer struct {
	Status int
	Body   json.RawMessage
}

func (*StoredAnswer) Error() string { return "the call has a receipt already" }

// ShownOnce is a result that contains a secret, such as a new token, which must not be stored in a receipt.
type ShownOnce interface {
	// ForReceipt returns the result without the secret. A repeated request gets this version.
	ForReceipt() any
}

// Once runs do unless key already has a receipt, in which case the error is a *StoredAnswer. key may be nil.
func Once[T any](ctx context.Context, s *store.Store, key *IdempotencyKey, do func() (T, error)) (T, error) {
	var none T
	if key != nil && !key.lookedUp {
		if err := key.Lookup(ctx, s.Queries); err != nil {
			return none, err
		}
		key.lookedUp = true
	}
	result, err := do()
	if err != nil && !fault.Is(err, fault.BindingNotAuthorized) {
		// A concurrent duplicate of this call may have committed first and caused the error, for example by deleting the row
		// that this call looked for.
		if stored, ok := errors.AsType[*StoredAnswer](key.Lookup(ctx, s.Queries)); ok {
			return none, stored
		}
	}
	return result, err
}

// Lookup returns a *StoredAnswer as its error if the key has a receipt. The key may be nil.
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

// CheckUnused is Lookup inside a transaction. It also enforces a run's limit on receipts.
func (c *IdempotencyKey) CheckUnused(ctx context.Context, tx *store.Tx, run *Binding) error {
	if err := c.Lookup(ctx, tx.Queries); err != nil {
		return err
	}
	return c.CheckLimit(run)
}

// CheckLimit fails if the run may have no more receipts. The key and the run may be nil.
func (c *IdempotencyKey) CheckLimit(run *Binding) error {
	if c != nil && run != nil && run.ReceiptCount >= c.Limit {
		return fault.New(fault.LimitReached,
			"this run has made its %d mutations (BELAY_RUN_MAX_RECEIPTS); end it with finish_task or block_task", c.Limit)
	}
	return nil
}

// Store saves result as the key's receipt. It does nothing for a nil key.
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
	receipt := db.InsertReceiptParams{
		Scope: c.Scope, Key: c.Key, ID: store.NewID(), CompanyID: companyID, RunID: ptr.NonZero(actor.RunID()),
		Name: c.Name, Operation: c.Operation, Digest: c.Digest, Status: int64(c.Status), CreatedAt: tx.Now, Response: response,
	}
	inserted := int64(1)
	if actor.Run != nil && c.Scope == RunScope(actor.Run.ID) {
		// A run's keys are all looked up and stored under one company's lock, so there is no need to wait for a count.
		err = tx.InsertNewReceipt(ctx, db.InsertNewReceiptParams(receipt))
	} else {
		inserted, err = tx.InsertReceipt(ctx, receipt)
	}
	if err != nil {
		return err
	}
	if inserted == 0 {
		// A concurrent request stored this key first. That is possible if it held another company's lock, or no lock.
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

// OncePerIssue deduplicates a run's mutation by a second key, which is shared by all runs of the issue. It is called inside
// the mutation's transaction. If the key has a receipt, the stored result is returned and do is not called. With an empty
// key it just calls do.
func OncePerIssue[T any](
	ctx context.Context, tx *store.Tx, on db.Issue, key string, call IdempotencyKey, do func() (T, error),
) (result T, err error) {
	if key == "" {
		return do()
	}
	issueKey := &IdempotencyKey{Scope: "issue:" + on.ID, Key: key, Digest: call.Digest, Name: call.Name, Status: call.Status}
	err = issueKey.Lookup(ctx, tx.Queries)
	if stored, ok := errors.AsType[*StoredAnswer](err); ok {
		return jsonx.Decode[T](string(stored.Body))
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
	return result, issueKey.Store(ctx, tx, System, on.CompanyID, result)
}
