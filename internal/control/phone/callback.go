package phone

import (
	"context"
	"fmt"
	"net/url"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/voice"
)

// Callback names the call and the step that a callback is for. The signature covers both, since they are in its address.
type Callback struct {
	CallID    string `query:"call" maxLength:"100"`
	Step      int64  `query:"step"`
	Signature string `header:"X-Twilio-Signature"`
}

var (
	errForged = fault.New(fault.Unauthorized,
		"the signature is not that of this address under BELAY_PUBLIC_URL and the connection's auth token")
	errStale = fault.New(fault.Conflict, "no call waits for this callback: it has expired, or its step is over")
)

func (s *Service) stepURL(connectionID, callID string, step int64) string {
	return fmt.Sprintf("%s?call=%s&step=%d", s.CallbackURL(connectionID), url.QueryEscape(callID), step)
}

// Continue takes what a person has pressed or said, and returns the TwiML for the call's next turn. A repeat of the latest
// callback gets the same TwiML again, and changes nothing.
func (s *Service) Continue(ctx context.Context, connectionID string, in Callback, body []byte) (twiML string, err error) {
	key, err := s.Connections.CallbackKey(ctx, connectionID)
	if err != nil {
		return "", err
	}
	form, err := url.ParseQuery(string(body))
	if err != nil || s.CallbackURL == nil || !voice.Verify(key, s.stepURL(connectionID, in.CallID, in.Step), form, in.Signature) {
		return "", errForged
	}
	call, err := s.Store.GetPhoneCall(ctx, in.CallID)
	if err == nil {
		err = s.Store.Write(ctx, call.CompanyID, func(ctx context.Context, tx *store.Tx) (err error) {
			twiML, err = s.step(ctx, tx, connectionID, in, form)
			return err
		})
	}
	if store.IsNoRows(err) {
		return "", errStale
	}
	return twiML, err
}

func (s *Service) step(ctx context.Context, tx *store.Tx, connectionID string, in Callback, form url.Values) (string, error) {
	call, err := tx.GetPhoneCall(ctx, in.CallID)
	if err != nil {
		return "", err
	}
	state, err := jsonx.Decode[progress](call.Progress)
	switch {
	case err != nil:
		return "", err
	case call.ConnectionID != connectionID || call.ExpiresAt < tx.Now || call.Sid != "" && call.Sid != form.Get("CallSid"):
		return "", errStale
	case in.Step == call.Step-1 && call.Step > 0:
		return state.LastReply, nil
	case in.Step != call.Step || state.Farewell != "":
		return "", errStale
	}
	state, questions, err := s.advance(ctx, tx, call, state, input{keys: form.Get("Digits"), speech: form.Get("SpeechResult")})
	if err != nil {
		return "", err
	}
	state.LastReply = state.script(questions, s.stepURL(connectionID, call.ID, call.Step+1)).TwiML()
	return state.LastReply, tx.AdvancePhoneCall(ctx, call.ID, jsonx.Encode(state), tx.Now+callbackWindow.Milliseconds())
}

// advance applies the person's input, and records the answers once the last one is confirmed.
func (s *Service) advance(
	ctx context.Context, tx *store.Tx, call db.PhoneCall, state progress, in input,
) (progress, []issue.Question, error) {
	asked, err := interaction(ctx, tx, call.IssueID, call.SubjectID)
	if store.IsNoRows(err) || err == nil && asked.Status != enum.InteractionPending {
		return progress{Farewell: sayResolved}, nil, nil
	} else if err != nil {
		return state, nil, err
	}
	consents, err := s.Connections.MayCall(ctx, tx.Queries, call.ConnectionID, call.UserID)
	if err != nil {
		return state, nil, err
	}
	person, err := answererOf(ctx, tx.Queries, call.UserID)
	if err != nil || person == nil || !consents || call.Step >= maxSteps {
		return progress{Farewell: sayGivingUp}, nil, err
	}
	questions := asked.Payload.Questions
	if state = state.next(questions, in); len(state.Confirmed) < len(questions) {
		return state, questions, nil
	}
	if err := issue.RespondIn(ctx, tx, *person, asked, state.Confirmed); err != nil {
		return state, nil, err
	}
	return progress{Farewell: sayRecorded}, nil, record(ctx, tx, *person, call, "call_answered", struct {
		InteractionID string `json:"interactionId"`
	}{asked.ID})
}
