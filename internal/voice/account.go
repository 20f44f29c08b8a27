package voice

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/fault"
)

// DefaultURL is the base URL of Twilio's own API.
const DefaultURL = "https://api.twilio.com"

const (
	maxAnswerBytes = 64 << 10
	// The wait after a rate limit that names none, and the longest that is obeyed.
	defaultWait = time.Minute
	maxWait     = time.Hour
)

// transport uses a new connection for each request, since net/http may repeat a request that fails on a reused one.
var transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSHandshakeTimeout: 15 * time.Second}

// Account is an account with Twilio, or with a service in its shape.
type Account struct {
	URL, SID, AuthToken string
	// From is the account's number that calls come from, in E.164.
	From string
	// Timeout bounds one request.
	Timeout time.Duration
}

// Refusal is the error of a request that certainly had no effect. After any other error the outcome is unknown.
type Refusal struct {
	Reason error
	// Wait is above zero for a rate limit.
	Wait time.Duration
}

func (r *Refusal) Error() string { return r.Reason.Error() }

func (r *Refusal) Unwrap() error { return r.Reason }

// Check asks the service whether it accepts the account's SID and token.
func (a Account) Check(ctx context.Context) error {
	_, err := a.send(ctx, http.MethodGet, ".json", nil)
	return err
}

// Place dials a number in E.164, and returns the service's id for the call. It sends its request at most once.
func (a Account) Place(ctx context.Context, to string, script Script) (sid string, err error) {
	return a.send(ctx, http.MethodPost, "/Calls.json", url.Values{"To": {to}, "From": {a.From}, "Twiml": {script.TwiML()}})
}

// answer holds what is read of a response. An error's message is left out, since it may quote the person's number.
type answer struct {
	SID  string `json:"sid"`
	Code int    `json:"code"`
}

func (a Account) send(ctx context.Context, method, path string, form url.Values) (sid string, err error) {
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	address := strings.TrimRight(a.URL, "/") + "/2010-04-01/Accounts/" + url.PathEscape(a.SID) + path
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(form.Encode()))
	if err != nil {
		return "", &Refusal{Reason: fault.New(fault.ConnectionUnavailable, "the connection's URL is not an http or https URL")}
	}
	request.SetBasicAuth(a.SID, a.AuthToken)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("User-Agent", "belay")
	response, err := transport.RoundTrip(request)
	switch host := request.URL.Host; {
	case err != nil && !connected.Load():
		return "", &Refusal{Reason: fault.New(fault.ConnectionUnavailable, "cannot reach %s: %w", host, err)}
	case err != nil:
		return "", fault.New(fault.ConnectionUnavailable, "%s gave no answer", host)
	}
	defer response.Body.Close()
	var body answer
	_ = json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&body) // an unreadable body has no sid and no code
	if response.StatusCode/100 == 2 && body.SID != "" {
		return body.SID, nil
	}
	return "", failure(request.URL.Host, response, body.Code)
}

func failure(host string, response *http.Response, code int) error {
	status := response.StatusCode
	what := fmt.Sprintf("%s answered %d %s", host, status, http.StatusText(status))
	if code != 0 {
		what += fmt.Sprintf(" (Twilio's error %d)", code)
	}
	switch {
	case status == http.StatusUnauthorized:
		return &Refusal{Reason: fault.New(fault.CredentialRejected, "%s; check the account's SID and auth token", what)}
	case status == http.StatusTooManyRequests:
		wait := defaultWait
		if seconds, err := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32); err == nil && seconds > 0 {
			wait = min(time.Duration(seconds)*time.Second, maxWait)
		}
		return &Refusal{Reason: fault.New(fault.ConnectionUnavailable, "%s", what), Wait: wait}
	case status/100 == 4:
		return &Refusal{Reason: fault.New(fault.ConnectionProtocol, "%s", what)}
	case status/100 == 5:
		return fault.New(fault.ConnectionUnavailable, "%s", what)
	default:
		return fault.New(fault.ConnectionProtocol, "%s, but not as Twilio's API does; check the connection's URL", what)
	}
}
