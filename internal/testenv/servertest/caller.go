package servertest

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"testing"
	"time"
)

// patience is the timeout that turns a hang into a failure. It covers a whole event stream, so it must be far longer
// than the slowest run takes under the race detector on a busy machine.
const patience = 5 * time.Minute

// Caller sends requests with one token.
type Caller struct {
	URL   string
	Token string

	t      *testing.T
	client *http.Client
	header http.Header
}

// NewCaller calls the server or the tool endpoint at url. An empty token sends none.
func NewCaller(t *testing.T, url, token string) Caller {
	client := &http.Client{
		Transport:     &http.Transport{},
		Timeout:       patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(client.CloseIdleConnections)
	return Caller{URL: url, Token: token, t: t, client: client, header: http.Header{}}
}

// As is the same caller with another token.
func (c Caller) As(token string) Caller {
	c.Token = token
	return c
}

// With is the same caller with one more header.
func (c Caller) With(name, value string) Caller {
	c.header = maps.Clone(c.header)
	c.header.Set(name, value)
	return c
}

// Get reads path.
func (c Caller) Get(path string) Reply { c.t.Helper(); return c.Do(http.MethodGet, path, nil) }

// Post sends body to path.
func (c Caller) Post(path string, body any) Reply {
	c.t.Helper()
	return c.Do(http.MethodPost, path, body)
}

// Put sends body to path.
func (c Caller) Put(path string, body any) Reply {
	c.t.Helper()
	return c.Do(http.MethodPut, path, body)
}

// Patch sends body to path.
func (c Caller) Patch(path string, body any) Reply {
	c.t.Helper()
	return c.Do(http.MethodPatch, path, body)
}

// Delete deletes path.
func (c Caller) Delete(path string) Reply { c.t.Helper(); return c.Do(http.MethodDelete, path, nil) }

// Do sends a request. A body that is a string or a reader goes as it is, and any other as JSON.
// It may be called from any goroutine: a request that gets no answer fails the test and has status 0.
func (c Caller) Do(method, path string, body any) Reply {
	c.t.Helper()
	reply := Reply{JSON: JSON{t: c.t}, request: method + " " + path}
	response, err := c.send(method, path, body)
	if err == nil {
		defer response.Body.Close()
		reply.Status, reply.Header = response.StatusCode, response.Header
		reply.Body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		c.t.Errorf("%s: %v", reply.request, err)
	}
	_ = json.Unmarshal(reply.Body, &reply.Value) // what is not JSON is still in Body
	return reply
}

func (c Caller) send(method, path string, body any) (*http.Response, error) {
	var content io.Reader
	switch body := body.(type) {
	case nil:
	case io.Reader:
		content = body
	case string:
		content = bytes.NewBufferString(body)
	default:
		content = bytes.NewBufferString(Encode(body))
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.URL+path, content)
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	maps.Copy(request.Header, c.header)
	if host := c.header.Get("Host"); host != "" {
		request.Host = host
	}
	return c.client.Do(request)
}

// Reply is an answer, with its body decoded.
type Reply struct {
	JSON
	Status int
	Header http.Header
	Body   []byte

	request string
}

// Want ends the test unless the reply has the status.
func (r Reply) Want(status int) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%s: status %d, want %d: %.2000s", r.request, r.Status, status, r.Body)
	}
	return r
}

// OK is Want(200).
func (r Reply) OK() Reply { r.t.Helper(); return r.Want(http.StatusOK) }

// Created is Want(201).
func (r Reply) Created() Reply { r.t.Helper(); return r.Want(http.StatusCreated) }

// Refused fails the test unless the reply is an error body, with nothing else in it, of this status and code.
func (r Reply) Refused(status int, code string) Reply {
	r.t.Helper()
	var failure struct {
		Error, Code string
		Details     map[string]any
	}
	decoder := json.NewDecoder(bytes.NewReader(r.Body))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&failure) != nil || r.Status != status || failure.Code != code ||
		failure.Error == "" || r.Header.Get("Content-Type") != "application/json" {
		r.t.Errorf("%.200s: got %d %s %.2000s, want the error %d %s", r.request, r.Status, r.Header.Get("Content-Type"), r.Body, status, code)
	}
	return r
}
