package console

import (
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/server/api"
)

// SignInPath is the page that takes a sign-in link's token.
const SignInPath = "/sign-in"

// proofHeader carries a token that the page's script got at sign-in, which every change must have. The cookie is not enough:
// a browser sends it to every port of the host, including a server that an agent runs. The token is in storage that only
// this origin can read.
const proofHeader = "Belay-Proof"

type personHandler func(http.ResponseWriter, *http.Request, control.Actor)

// cookie builds the session cookie. Its name includes the port, so that two servers on one host do not sign each other out.
func (c *Console) cookie(r *http.Request, session string, seconds int) *http.Cookie {
	return &http.Cookie{
		Name: "belay" + (&url.URL{Host: r.Host}).Port(), Value: session, Path: "/", MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: c.Secure,
	}
}

func (c *Console) session(r *http.Request) string {
	if cookie, err := r.Cookie(c.cookie(r, "", 0).Name); err == nil {
		return cookie.Value
	}
	return ""
}

func (c *Console) proof(session string) string { return c.Sign([]byte("console proof\n" + session)) }

func (c *Console) person(r *http.Request) (control.Actor, error) {
	actor, err := c.Org.SignedIn(r.Context(), c.session(r))
	if c.LocalTrusted && fault.Is(err, fault.Unauthorized) {
		return control.Actor{Type: control.ActorUser, UserID: control.LocalUserID, Operator: true}, nil
	}
	return actor, err
}

// signedIn requires a session. Without one it shows the sign-in page at the same address, not by a redirect, so the address
// is kept.
func (c *Console) signedIn(next personHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch actor, err := c.person(r); {
		case fault.Is(err, fault.Unauthorized):
			c.render(w, r, http.StatusUnauthorized, signInView(false))
		case err != nil:
			c.fail(w, r, nil, err)
		default:
			next(w, r, actor)
		}
	}
}

// changing requires a session and the token in proofHeader. It guards the script's requests, which change things.
func (c *Console) changing(next personHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		actor, err := c.person(r)
		proven := subtle.ConstantTimeCompare([]byte(r.Header.Get(proofHeader)), []byte(c.proof(c.session(r)))) == 1
		if fault.Is(err, fault.Unauthorized) || err == nil && !proven && actor.UserID != control.LocalUserID {
			err = fault.New(fault.Unauthorized, "this browser is not signed in; run `belay open`, or ask an owner for a link")
		}
		if err != nil {
			api.WriteError(w, c.failure(r, err))
			return
		}
		next(w, r, actor)
	}
}

func (c *Console) signInPage(w http.ResponseWriter, r *http.Request) {
	_, err := c.person(r)
	c.render(w, r, http.StatusOK, signInView(err == nil))
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Link string `json:"link"`
	}
	_ = json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&in) // a bad body leaves Link empty, which SignIn refuses
	session, err := c.Org.SignIn(r.Context(), in.Link)
	if err != nil {
		api.WriteError(w, c.failure(r, err))
		return
	}
	http.SetCookie(w, c.cookie(r, session, int(org.SessionLife.Seconds())))
	writeJSON(w, struct {
		Proof string `json:"proof"`
	}{c.proof(session)})
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request, actor control.Actor) {
	if err := c.Org.SignOut(r.Context(), actor, c.session(r)); err != nil {
		api.WriteError(w, c.failure(r, err))
		return
	}
	http.SetCookie(w, c.cookie(r, "", -1))
	writeJSON(w, struct{}{})
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(jsonx.Bytes(value)) // fails only if the client has gone
}
