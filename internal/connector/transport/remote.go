package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// asideTimeout is the timeout for sending a best-effort message, such as a cancellation or a request to end the session.
	asideTimeout = 2 * time.Second
	maxResumes   = 100
)

var errSessionLost = fault.New(fault.ConnectionUnavailable, "the service has forgotten its session; try again, which opens a new one")

func sessionLost(err error) bool { return errors.Is(err, errSessionLost) }

// remote is a connection to an MCP server over the streamable HTTP transport.
type remote struct {
	client
	session *session
	// The handshake sets these three.
	endpoint  *url.URL
	sessionID string
	opened    bool
	// maybeSSE is set if the handshake was answered as a server of the older HTTP with SSE would answer it.
	maybeSSE bool

	// credential is the most recently used set of headers. Background requests, such as the event stream, use it.
	credential atomic.Pointer[map[string]string]
	// mirrored holds, for each tool, the arguments that must also be sent as headers.
	mirrored atomic.Pointer[map[string][]mirror]
	listener sync.WaitGroup
}

func openRemote(ctx context.Context, s *session, route connector.Route) (service, error) {
	endpoint, err := parseURL(route.URL)
	if err != nil {
		return nil, err
	}
	r := &remote{session: s, endpoint: endpoint}
	r.exchange = r.roundTrip
	// Older servers refuse server/discover with all sorts of HTTP errors, so fall back to initialize on nearly any.
	if err = r.discover(ctx, route); err != nil && ctx.Err() == nil && !fault.Is(err, fault.CredentialRejected) {
		r.maybeSSE = false
		err = r.initialize(ctx, route)
	}
	if err != nil && r.maybeSSE && r.sessionID == "" {
		older, olderErr := openSSE(ctx, s, route, endpoint)
		if errors.Is(olderErr, errNoEndpoint) {
			return older, err
		}
		return older, olderErr
	}
	if err != nil {
		return r, err
	}
	r.opened = true
	if r.announcesChanges() {
		r.listener.Go(r.listen)
	}
	return r, nil
}

func (r *remote) wait() {
	r.listener.Wait()
	if r.sessionID != "" {
		r.aside(r.webRequest(http.MethodDelete, *r.credential.Load(), nil))
	}
}

func (r *remote) list(ctx context.Context, route connector.Route) (*connector.Catalog, error) {
	catalog, err := r.client.list(ctx, route)
	if err == nil && r.revision == statelessRevision {
		mirrored := map[string][]mirror{}
		for _, tool := range catalog.Tools {
			mirrored[tool.Name] = mirrorsIn(tool.InputSchema, nil)
		}
		r.mirrored.Store(&mirrored)
	}
	return catalog, err
}

func (r *remote) webRequest(method string, credential map[string]string, body []byte) webRequest {
	header := newHeader(credential)
	header.Set("Accept", "application/json, text/event-stream")
	if body != nil {
		header.Set("Content-Type", "application/json")
	}
	if r.revision != "" {
		header.Set("Mcp-Protocol-Version", r.revision)
	}
	if r.sessionID != "" {
		header.Set(sessionHeader, r.sessionID)
	}
	return webRequest{method: method, url: r.endpoint, header: header, body: body}
}

func (r *remote) post(credential map[string]string, q request) webRequest {
	post := r.webRequest(http.MethodPost, credential, q.encode())
	post.follow = q.Method != methodCall
	if r.revision != statelessRevision {
		return post
	}
	post.header.Set("Mcp-Method", q.Method)
	if q.Method == methodCall {
		post.header.Set("Mcp-Name", headerValue(q.Params.Name))
		for _, m := range (*r.mirrored.Load())[q.Params.Name] {
			m.set(post.header, q.Params.Arguments)
		}
	}
	return post
}

func (r *remote) aside(w webRequest) {
	ctx, cancel := context.WithTimeout(context.Background(), asideTimeout)
	defer cancel()
	if response, err := r.session.pool.web.send(ctx, w); err == nil {
		response.Body.Close()
	}
}

func (r *remote) roundTrip(ctx context.Context, credential map[string]string, q request) (reply message, err error) {
	r.credential.Store(&credential)
	defer func() {
		// Send a cancellation, except in the stateless revision, where closing the connection cancels the call.
		if err != nil && ctx.Err() != nil && q.Method == methodCall && r.revision != statelessRevision && !errors.Is(err, connector.ErrNotSent) {
			r.aside(r.post(credential, request{Method: noteCancelled, Params: params{RequestID: q.ID}}))
		}
	}()
	response, err := r.session.pool.web.send(ctx, r.post(credential, q))
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		return r.refusal(response, q)
	}
	if !r.opened {
		r.endpoint = response.Request.URL
		if q.Method == "initialize" {
			r.sessionID = response.Header.Get(sessionHeader)
		}
	}
	if q.ID == 0 {
		return reply, nil
	}
	if isEventStream(response) {
		return r.await(ctx, credential, q, response.Body)
	}
	data, err := readBounded(ctx, response.Body)
	if err != nil {
		return reply, err
	}
	if found := r.take(data, credential, q); found != nil {
		return *found, nil
	}
	return reply, fault.New(fault.ConnectionProtocol, "%s did not answer in MCP (it sent %.60q); check the connection's URL",
		r.endpoint.Host, response.Header.Get("Content-Type"))
}

func (r *remote) refusal(response *http.Response, q request) (message, error) {
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxNoteBytes)) // the body only adds detail
	status := response.StatusCode
	if !r.opened {
		r.maybeSSE = slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, status)
	}
	// MCP specifies status 404 for a session that no longer exists, but many servers answer 400.
	lost := r.sessionID != "" && (status == http.StatusNotFound || status == http.StatusBadRequest && namesSession.Match(start))
	if lost {
		r.session.replace()
	}
	// An error reply with the request's id means that the service has read the request, and may have acted on it.
	if replies := decodeMessages(start); len(replies) == 1 && replies[0].Error != nil &&
		q.ID != 0 && number(replies[0].ID) == q.ID && (!lost || q.Method == methodCall) {
		return replies[0], nil
	}
	switch {
	case lost:
		return message{}, notSent(errSessionLost)
	case slices.Contains(rejectedStatuses, status):
		return message{}, notSent(statusError(response, start))
	}
	return message{}, statusError(response, start)
}

var (
	namesSession = regexp.MustCompile(`(?i)session[ _-]?id|(invalid|unknown|no valid) session|session (not found|expired)`)
	// rejectedStatuses are the HTTP statuses that a service sends before it has acted on a request, so the call was not made.
	rejectedStatuses = []int{
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound,
		http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusTooManyRequests,
	}
)

// await reads an event stream until the reply arrives. If the stream ends early and its events have ids, it is resumed with
// Last-Event-ID, which does not repeat the request.
func (r *remote) await(ctx context.Context, credential map[string]string, q request, stream io.Reader) (message, error) {
	var reply *message
	events := eventReader{retry: time.Second}
	events.handle = func(data []byte) bool {
		if !r.opened && events.name == endpointEvent {
			r.maybeSSE, events.lastID = true, ""
			return true
		}
		reply = r.take(data, credential, q)
		return reply != nil
	}
	err := events.read(stream)
	for resumes := 0; reply == nil && events.lastID != "" && r.revision != statelessRevision && resumes < maxResumes; resumes++ {
		if errors.Is(err, errHugeMessage) || !pause(ctx, events.retry) {
			break
		}
		get := r.webRequest(http.MethodGet, credential, nil)
		get.header.Set("Last-Event-ID", events.lastID)
		if !r.stream(ctx, get, func(rest io.Reader) { err = events.read(rest) }) {
			break
		}
	}
	if reply == nil {
		return message{}, broken(ctx, "the service's stream ended before the answer", cmp.Or(err, io.ErrUnexpectedEOF))
	}
	return *reply, nil
}

// stream sends a request. If the response is an event stream, it passes the body to read and returns true.
func (r *remote) stream(ctx context.Context, w webRequest, read func(io.Reader)) bool {
	response, err := r.session.pool.web.send(ctx, w)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		return false
	}
	read(response.Body)
	return true
}

// take handles one message or batch from the service. It returns the reply to the request q if data contains it, and otherwise nil.
func (r *remote) take(data []byte, credential map[string]string, q request) *message {
	for _, m := range decodeMessages(data) {
		switch {
		case m.isReply() && q.ID != 0 && number(m.ID) == q.ID:
			return &m
		case m.isRequest():
			r.aside(r.webRequest(http.MethodPost, credential, m.answer()))
		case m.Method == noteNewTools:
			r.session.changes.Add(1)
		case q.notify == nil, len(m.Params) > maxNoteBytes:
		case m.Method == noteLog, m.Method == noteProgress && progressOf(m) == q.ID:
			q.notify(m.Method, m.Params)
		}
	}
	return nil
}

// listen keeps a stream open on which the service can announce new tools.
func (r *remote) listen() {
	ctx, t := r.session.ctx, r.session.pool.timing
	for wait := t.backOff; ; wait = min(2*wait, t.catalogAge) {
		credential := *r.credential.Load()
		w := r.webRequest(http.MethodGet, credential, nil)
		if r.revision == statelessRevision {
			w = r.post(credential, r.newRequest(methodListen, params{Notifications: newToolsFilter}))
		}
		events := eventReader{handle: func(data []byte) bool { r.take(data, credential, request{}); return false }}
		// Disconnect from a service that floods the stream. A missed change is picked up when the cached catalog expires.
		r.stream(ctx, w, func(stream io.Reader) { _ = events.read(io.LimitReader(stream, maxStrayBytes)) })
		if !pause(ctx, wait) {
			return
		}
	}
}

func isEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
