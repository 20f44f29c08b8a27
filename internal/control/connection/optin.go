package connection

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/voice"
)

// OptIn says whether a user allows a connection to be used by the runs for which that user is responsible.
type OptIn struct {
	ConnectionID string `json:"connectionId"`
	UserID       string `json:"userId"`
	OptedIn      bool   `json:"optedIn"`
	Phone        string `json:"phone,omitempty" doc:"The caller's own number, for a voice connection"`
}

// ForReceipt removes the number, so that a receipt does not store it.
func (o OptIn) ForReceipt() any {
	o.Phone = ""
	return o
}

// Consent is what a person gives when opting in.
type Consent struct {
	Phone string `json:"phone,omitempty" maxLength:"100" doc:"For a voice connection: the caller's own number, with its country code"`
}

// GetOptIn returns the caller's own opt-in.
func (s *Service) GetOptIn(ctx context.Context, actor control.Actor, id string) (OptIn, error) {
	row, _, err := findConnection(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return OptIn{}, err
	}
	shown := OptIn{ConnectionID: row.ID, UserID: actor.UserID}
	stored, err := s.Store.GetOptIn(ctx, row.ID, actor.UserID)
	if store.IsNoRows(err) {
		return shown, nil
	}
	shown.OptedIn = true
	shown.Phone, _ = s.Secrets.Open(phoneSealID(row.ID, actor.UserID), stored.SealedPhone) // only a voice connection has a number
	return shown, err
}

// OptIn lets the connection be used by runs that the caller is responsible for. A voice connection takes the caller's number.
func (s *Service) OptIn(ctx context.Context, actor control.Actor, id string, in *Consent) (OptIn, error) {
	return control.Change(ctx, s.Store, actor, findConnection(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (OptIn, error) {
			phone, err := s.saveOptIn(ctx, tx, row, actor.UserID, cmp.Or(in, &Consent{}).Phone)
			if err != nil {
				return OptIn{}, err
			}
			return OptIn{row.ID, actor.UserID, true, phone}, recordConnection(ctx, tx, actor, row, "opted_in", nil)
		})
}

func (s *Service) saveOptIn(ctx context.Context, tx *store.Tx, row db.Connection, userID, typed string) (phone string, err error) {
	switch config, err := s.configOf(row.ID, row.Config); {
	case err != nil:
		return "", err
	case !config.IsVoice() && typed != "":
		return "", fault.New(fault.Invalid, "phone: %s places no calls, so opt in without a number", row.Name)
	case !config.IsVoice():
		return "", tx.OptIn(ctx, row.ID, userID)
	case typed == "":
		return "", fault.New(fault.Invalid, "%s needs the number to call you at; give it as in --phone '+1 202 555 0123'", row.Name)
	}
	if phone, err = voice.ParseNumber(typed); err != nil {
		return "", err
	}
	return phone, tx.OptInWithPhone(ctx, row.ID, userID, s.Secrets.Seal(phoneSealID(row.ID, userID), phone))
}

// OptOut reverses OptIn, and forgets the caller's number. It also applies to runs that are already live.
func (s *Service) OptOut(ctx context.Context, actor control.Actor, id string) (OptIn, error) {
	return control.Change(ctx, s.Store, actor, findConnection(actor, id),
		func(ctx context.Context, tx *store.Tx, row db.Connection) (OptIn, error) {
			if err := tx.OptOut(ctx, row.ID, actor.UserID); err != nil {
				return OptIn{}, err
			}
			return OptIn{ConnectionID: row.ID, UserID: actor.UserID}, recordConnection(ctx, tx, actor, row, "opted_out", nil)
		})
}
