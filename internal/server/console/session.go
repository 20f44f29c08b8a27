package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/server/api"
)

// SignInPath is the path of the sign-in page, which sign-in links point to.
const SignInPath = "/sign-in"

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

// person returns the person whose session the request has. proven says whether the request has shown, with a proof, that it
// comes from the browser that signed in. If it has not, its cookie is ignored.
func (c *Console) person(r *http.Request, proven bool) (control.Actor, error) {
	var session string
	if proven {
		session = c.session(r)
	}
	actor, err := c.Org.SignedIn(r.Context(), session)
	if c.LocalTrusted && fault.Is(err, fault.Unauthorized) {
		return control.Actor{Type: control.ActorUser, UserID: control.LocalUserID, Operator: true}, nil
	}
	return actor, err
}

// signedIn wraps a page's handler so that it requires a session and the proof in proofHeader.
func (c *Console) signedIn(next personHandler) http.HandlerFunc {
	return c.loadingFirst(c.provenBy(c.hasProofHeader, next))
}

// linked wraps the handler of a stream or a download so that it requires a session and the proof in its URL.
func (c *Console) linked(next personHandler) http.HandlerFunc {
	return c.provenBy(c.hasProofInURL, next)
}

// provenBy wraps a handler so that it requires a proven session. Without one, it renders the sign-in page in place and does
// not redirect, so the browser keeps the requested URL.
func (c *Console) provenBy(hasProof func(*http.Request) bool, next personHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch actor, err := c.person(r, hasProof(r)); {
		case fault.Is(err, fault.Unauthorized):
			c.render(w, r, http.StatusUnauthorized, signInView(false))
		case err != nil:
			c.fail(w, r, nil, err)
		default:
			next(w, r, actor)
		}
	}
}

// changing wraps a handler that changes data, so that it requires a session and the proof in proofHeader. It refuses in JSON.
func (c *Console) changing(next personHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		actor, err := c.person(r, c.hasProofHeader(r))
		if fault.Is(err, fault.Unauthorized) {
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
	_, err := c.person(r, c.hasProofHeader(r))
	c.render(w, r, http.StatusOK, signInView(err == nil))
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Link string `json:"link"`
		// Replace says that the person has agreed to end another person's session in this browser.
		Replace bool `json:"replace"`
	}
	_ = json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&in) // a bad body leaves Link empty, which SignIn refuses
	if question := c.replacementQuestion(r, in.Link); question != "" && !in.Replace {
		api.WriteError(w, fault.New(fault.Conflict, "%s", question))
		return
	}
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

// replacementQuestion returns what to ask before a link signs this browser in as someone else, or "" if it would not.
func (c *Console) replacementQuestion(r *http.Request, link string) string {
	present, err := c.person(r, c.hasProofHeader(r))
	if err != nil {
		return ""
	}
	invited, err := c.Org.LinkHolder(r.Context(), link)
	if err != nil || invited.UserID == present.UserID || invited.Operator && present.Operator {
		return ""
	}
	nameOf := func(person control.Actor) string {
		user, _ := c.Org.GetUser(r.Context(), person, "me") // the operator is no user
		return cmp.Or(user.Name, "the operator")
	}
	return fmt.Sprintf("You are signed in as %s. This link is for %s, and works only once. Use it, and become %[2]s in this browser?",
		nameOf(present), nameOf(invited))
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
