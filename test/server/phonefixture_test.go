package server_test

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"

	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv/servertest"
	"github.com/belay/belay/internal/voice"
)

const (
	phoneToken = "invented-auth-token"
	// phonePublicURL is never contacted: the tests post to the server's own address, as a proxy in front of it would.
	phonePublicURL = "https://belay.invalid"
	// ownNumberEnd is how the number that the tests opt in with ends.
	ownNumberEnd = "5550123"
	// dropAnswer makes the mock take a call and close the connection.
	dropAnswer = -1
)

func withPhoneCallbacks(config *server.Config) { config.PublicURL = phonePublicURL }

func withoutPhoneCallbacks(config *server.Config) { config.PublicURL = "" }

// twilioMock is Twilio's API on loopback, with a connection to it.
type twilioMock struct {
	fixture
	path string

	mu sync.Mutex
	// status, if set, is the answer to every request.
	status int
	// requests has the form of each request for a call, whatever its answer was.
	requests []url.Values
}

func (c fixture) twilio(fields M) *twilioMock {
	c.t.Helper()
	mock := &twilioMock{fixture: c}
	web := httptest.NewServer(mock)
	c.t.Cleanup(web.Close)
	c.Post(c.acme.Path+"/secrets", M{"key": "TWILIO_AUTH_TOKEN", "value": phoneToken}).Created()
	draft := M{"name": "phone", "transport": "twilio", "url": web.URL, "accountSid": "AC1", "fromNumber": "+1 202 555 0100"}
	maps.Copy(draft, fields)
	mock.path = "/api/connections/" + c.Post(c.acme.Path+"/connections", draft).Created().Has(M{"health": "healthy"}).ID()
	return mock
}

func (m *twilioMock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.URL.Path == "/2010-04-01/Accounts/AC1/Calls.json" && r.ParseForm() == nil {
		m.requests = append(m.requests, r.PostForm)
	}
	switch sid, token, _ := r.BasicAuth(); {
	case sid != "AC1" || token != phoneToken:
		w.WriteHeader(http.StatusUnauthorized)
	case m.status == dropAnswer:
		panic(http.ErrAbortHandler)
	case m.status != 0:
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(m.status)
		fmt.Fprintf(w, `{"code": 21215, "message": "Cannot call %s"}`, r.PostForm.Get("To"))
	default:
		fmt.Fprintf(w, `{"sid": "CA%d", "to": %q}`, len(m.requests), r.PostForm.Get("To"))
	}
}

func (m *twilioMock) answerWith(status int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status = status
}

func (m *twilioMock) optIn(person servertest.Caller) {
	m.t.Helper()
	person.Post(m.path+"/opt-in", M{"phone": "+1 (202) 555-0123"}).OK().Has(M{"phone": "+1202" + ownNumberEnd})
}

// dialled checks how many calls were asked for, and returns the last.
func (m *twilioMock) dialled(want int) *phoneCall {
	m.t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.requests) != want {
		m.t.Fatalf("%d calls were asked for, want %d", len(m.requests), want)
	}
	if want == 0 {
		return nil
	}
	form := m.requests[want-1]
	call := &phoneCall{fixture: m.fixture, to: form.Get("To"), sid: fmt.Sprint("CA", want)}
	return call.hear(form.Get("Twiml"))
}

// asking starts a run that has asked a question.
func (c fixture) asking(request M) (_ *servertest.Puppet, path string) {
	c.t.Helper()
	issue, p := c.ada.Start("Pack", nil)
	return p, "/api/issues/" + issue.ID() + "/interactions/" + p.Call("request_human_input", request).OK().Text("interaction.id")
}

// phoneCall is the person's end of a call.
type phoneCall struct {
	fixture
	to, sid string
	// spoken is what was last said, and action is where the next input goes. It is empty if the call has ended.
	spoken, action string
}

func (c *phoneCall) hear(twiML string) *phoneCall {
	c.t.Helper()
	var document struct {
		Say    string
		Gather struct {
			Action string `xml:"action,attr"`
			Say    string
		}
	}
	if err := xml.Unmarshal([]byte(twiML), &document); err != nil {
		c.t.Fatalf("%v: %s", err, twiML)
	}
	c.spoken, c.action = document.Say+" "+document.Gather.Say, document.Gather.Action
	return c
}

func (c *phoneCall) says(phrases ...string) *phoneCall {
	c.t.Helper()
	c.mentions(c.spoken, phrases...)
	return c
}

func (c *phoneCall) ended() {
	c.t.Helper()
	if c.action != "" {
		c.t.Errorf("the call goes on after: %s", c.spoken)
	}
}

func (c *phoneCall) press(keys string) *phoneCall {
	c.t.Helper()
	return c.hear(string(c.post(phoneToken, c.action, "Digits", keys).OK().Body))
}

func (c *phoneCall) speak(words string) *phoneCall {
	c.t.Helper()
	return c.hear(string(c.post(phoneToken, c.action, "SpeechResult", words).OK().Body))
}

func (c *phoneCall) post(token, address, field, value string) servertest.Reply {
	c.t.Helper()
	form := url.Values{"CallSid": {c.sid}, "To": {c.to}, field: {value}}
	return c.As("").With("X-Twilio-Signature", voice.Sign(token, address, form)).With("Content-Type", "application/x-www-form-urlencoded").
		Do(http.MethodPost, strings.TrimPrefix(address, phonePublicURL), strings.NewReader(form.Encode()))
}
