package phone

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/voice"
)

const maxSIDBytes = 100

// dial places a committed call, and then commits what came of it.
func (s *Service) dial(ctx context.Context, run control.Actor, a attempt) (Result, error) {
	sid, failure := s.place(ctx, a)
	refusal, refused := errors.AsType[*voice.Refusal](failure)
	result := resultOf(Announced)
	if a.script.Gather != nil {
		result = resultOf(Asking)
	}
	err := s.Store.Write(ctx, a.CompanyID, func(ctx context.Context, tx *store.Tx) error {
		switch {
		case refused:
			return a.undo(ctx, tx, run, refusal)
		case failure != nil:
			return a.notify(ctx, tx, connection.CallLost, "may not have been placed", fault.From(failure).Message+
				". Belay does not dial again. What the call was about is in the inbox: respond to it there.")
		}
		if err := tx.SetPhoneCallSid(ctx, a.ID, stringx.Clip(stringx.Storable(sid), maxSIDBytes)); err != nil {
			return err
		}
		if err := connection.ClearCallFailures(ctx, tx, a.ConnectionID); err != nil {
			return err
		}
		return tx.SetReceiptResponse(ctx, run.Idempotency.Scope, run.Idempotency.Key, jsonx.Bytes(result))
	})
	switch {
	case err != nil || failure != nil && !refused:
		return resultOf(Unknown), nil //nolint:nilerr // the receipt still says unknown, as will every repeat of the call
	case !refused:
		return result, nil
	case refusal.Wait > 0:
		return Result{}, rateLimited(refusal.Wait)
	}
	reason := fault.From(refusal)
	return Result{}, fault.New(reason.Code, "no call was placed (%s). A person has been told; %s", reason.Message, inInbox)
}

func (s *Service) place(ctx context.Context, a attempt) (sid string, err error) {
	account, err := s.Connections.AccountOf(ctx, a.CompanyID, a.line)
	if err != nil {
		return "", &voice.Refusal{Reason: err}
	}
	return account.Place(ctx, a.line.Number, a.script)
}

// undo takes back a call that certainly was not placed: it leaves no receipt, and does not count towards the cap.
func (a attempt) undo(ctx context.Context, tx *store.Tx, run control.Actor, refusal *voice.Refusal) error {
	reason := fault.From(refusal)
	if err := tx.DeleteReceipt(ctx, run.Idempotency.Scope, run.Idempotency.Key); err != nil {
		return err
	}
	if err := tx.UncountRunReceipt(ctx, run.Run.ID); err != nil {
		return err
	}
	if err := a.recordToolCall(ctx, tx, run, "tool_refused", reason.Code); err != nil {
		return err
	}
	if refusal.Wait > 0 {
		return tx.PostponePhoneCall(ctx, a.ID, tx.Now+refusal.Wait.Milliseconds())
	}
	if err := tx.DeletePhoneCall(ctx, a.ID); err != nil {
		return err
	}
	if reason.Code == fault.CredentialRejected || reason.Code == fault.CredentialMissing {
		return a.notify(ctx, tx, connection.CallUnauthorized, "has no valid auth token", reason.Message+
			". Put the account's current token in the secret "+a.line.AuthTokenSecret+", then check the connection.")
	}
	return a.notify(ctx, tx, connection.CallRefused, "was not placed", reason.Message+
		". Check the connection's URL and number, and that the account may call the person's number.")
}

// notify raises the connection's one notice for this kind of failure, unless the connection has been deleted meanwhile.
func (a attempt) notify(ctx context.Context, tx *store.Tx, failure connection.CallFailure, state, detail string) error {
	if _, err := tx.GetConnection(ctx, a.ConnectionID); store.IsNoRows(err) {
		return nil
	} else if err != nil {
		return err
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: a.CompanyID, Kind: notice.CallFailed, SubjectID: failure.SubjectID(a.ConnectionID),
		Title: "A call through " + a.line.Name + " " + state, Detail: detail, Command: "belay connection refresh " + a.ConnectionID,
	})
}
