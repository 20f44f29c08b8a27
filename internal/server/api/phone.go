package api

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/phone"
	"github.com/belay/belay/internal/route"
)

func (a *API) registerPhone() {
	register(a, route.VoiceCallback.Operation, operation{
		policy: control.PolicyProtocol, public: true, signed: true, summary: "Continue a phone call",
		description: "Takes Twilio's form, with its signature in place of a token, and answers with TwiML.",
	}, func(ctx context.Context, r request, in *phone.Callback) (*plainText, error) {
		twiML, err := a.Phone.Continue(ctx, r.id(), *in, r.raw)
		return &plainText{"text/xml; charset=utf-8", []byte(twiML)}, err
	})
}
