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

// CaptureReceipt returns the JSON response stored in a committed mutation's receipt. A large response is captured, and the
// capture's Result replaces it in the receipt, so that every repeat of the call gets the same result. A concurrent duplicate
// on this server waits for that capture. A duplicate on another server makes its own, and the first to commit wins.
func (s *Service) CaptureReceipt(ctx context.Context, actor control.Actor, key control.IdempotencyKey, name string) (Result, error) {
	result, err, _ := s.receipts.Do(key.Scope+"\x00"+key.Key, func() (any, error) {
		// Duplicate calls may be waiting for this result, so the first caller's cancellation must not abort it.
		return s.takeReceipt(context.WithoutCancel(ctx), actor, key, name)
	})
	return result.(Result), err
}

func (s *Service) takeReceipt(ctx context.Context, actor control.Actor, key control.IdempotencyKey, name string) (Result, error) {
	receipt, err := s.Assets.Store.GetReceipt(ctx, key.Scope, key.Key)
	switch {
	case err != nil:
		return Result{}, err
	case receipt.Captured:
		return jsonx.Decode[Result](string(receipt.Response))
	case len(receipt.Response) <= run.InlineBytes:
		return Result{Inline: receipt.Response}, nil
	}
	replace := func(ctx context.Context, tx *store.Tx, result Result) error {
		replaced, err := tx.ReplaceReceiptResponse(ctx, key.Scope, key.Key, jsonx.Bytes(result))
		if err == nil && replaced == 0 {
			return ErrSuperseded
		}
		return err
	}
	result, err := s.Capture(ctx, actor, Source{
		Name: name, ContentType: "application/json", Length: int64(len(receipt.Response)), Body: bytes.NewReader(receipt.Response),
		AlsoCommit: replace,
	})
	if result.Failure != "" {
		result.Hint = "The change was applied, so do not repeat it. Only its response was not kept. " + result.Hint
		err = s.Writer.Write(ctx, actor.CompanyID, func(ctx context.Context, tx *store.Tx) error { return replace(ctx, tx, result) })
	}
	if errors.Is(err, ErrSuperseded) {
		return s.takeReceipt(ctx, actor, key, name)
	}
	if err != nil {
		// The caller must still learn that the change was applied. The receipt keeps the bytes for a replay.
		s.Assets.Log.Warn("could not note in a receipt that its response was not kept", "run", actor.RunID(), "error", err)
	}
	return result, nil
}
