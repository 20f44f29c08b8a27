package capture

import (
	"bytes"
	"context"
	"errors"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
)

// TakeReceipt returns the JSON response of a mutation that has been committed with its receipt. A large
// one is captured, and the outcome replaces it in the receipt, so every replay gives the same result.
// A copy of the call on this server waits for that. One on another server captures too, and the
// first to commit wins.
func (s *Service) TakeReceipt(ctx context.Context, actor control.Actor, claim control.IdempotencyKey, name string) (Result, error) {
	result, err, _ := s.receipts.Do(claim.Scope+"\x00"+claim.Key, func() (any, error) {
		// Others may be waiting, so the first caller's leaving does not end it.
		return s.takeReceipt(context.WithoutCancel(ctx), actor, claim, name)
	})
	return result.(Result), err
}

func (s *Service) takeReceipt(ctx context.Context, actor control.Actor, claim control.IdempotencyKey, name string) (Result, error) {
	receipt, err := s.Assets.Store.GetReceipt(ctx, claim.Scope, claim.Key)
	switch {
	case err != nil:
		return Result{}, err
	case receipt.Captured:
		return jsonx.Decode[Result](string(receipt.Response))
	case len(receipt.Response) <= run.InlineBytes:
		return Result{Inline: receipt.Response}, nil
	}
	replace := func(ctx context.Context, tx *store.Tx, result Result) error {
		replaced, err := tx.ReplaceReceiptResponse(ctx, claim.Scope, claim.Key, jsonx.Bytes(result))
		if err == nil && replaced == 0 {
			return ErrSuperseded
		}
		return err
	}
	result, err := s.Take(ctx, actor, Source{
		Name: name, ContentType: "application/json", Length: int64(len(receipt.Response)), Body: bytes.NewReader(receipt.Response), Also: replace,
	})
	if result.Failure != "" {
		result.Hint = "The change was applied, so do not repeat it. Only its response was not kept. " + result.Hint
		err = s.Writer.Write(ctx, actor.CompanyID, func(ctx context.Context, tx *store.Tx) error { return replace(ctx, tx, result) })
	}
	if errors.Is(err, ErrSuperseded) {
		return s.takeReceipt(ctx, actor, claim, name)
	}
	if err != nil {
		// The caller must still learn that the change was applied. The receipt keeps the bytes for a replay.
		s.Assets.Log.Warn("could not note in a receipt that its response was not kept", "run", actor.RunID(), "error", err)
	}
	return result, nil
}
