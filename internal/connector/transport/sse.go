package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/fault"
)

// endpointEvent is the first event of an HTTP with SSE stream. It holds the address to post messages to.
const endpointEvent = "endpoint"

var errNoEndpoint = fault.New(fault.ConnectionProtocol, "the service speaks neither streamable HTTP nor HTTP with SSE; check its URL")

// sse is a connection to an MCP server over HTTP with SSE, the transport of the revision 2024-11-05. Requests are posted, and every
// reply arrives on one event stream, which lasts as long as the session.
type sse struct {
	client
	session *session
	// endpoint is set before the handshake.
	endpoint *url.URL
	// credential is the most recently used set of headers, with which the service's own requests are answered.
	credential atomic.Pointer[map[string]string]
	replies    replies
	reader     sync.WaitGroup
}

func openSSE(ctx context.Context, s *session, route connector.Route, address *url.URL) (service, error) {
	c := &sse{session: s}
	c.exchange = c.roundTrip
	c.credential.Store(&route.Headers)
	opened := make(chan error, 1)
	c.reader.Go(func() {
		err := c.read(address, opened)
		if c.endpoint == nil {
			opened <- err
		} else {
			s.fail(err)
		}
	})
	select {
	case err := <-opened:
		if err != nil {
			return c, err
		}
		return c, c.initialize(ctx, route)
	case <-ctx.Done():
		return c, interruption(ctx)
	}
}

func (c *sse) wait() { c.reader.Wait() }

// read handles the stream's events, and returns why it ended. It sends nil on opened once the endpoint is known.
func (c *sse) read(address *url.URL, opened chan<- error) error {
	ctx, header := c.session.ctx, newHeader(*c.credential.Load())
	header.Set("Accept", "text/event-stream")
	request := webRequest{method: http.MethodGet, url: address, header: header, follow: true}
	response, err := c.session.pool.web.send(ctx, request) //nolint:bodyclose // it is closed below
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		return errNoEndpoint
	}
	var refusal error
	events := eventReader{}
	events.handle = func(data []byte) bool {
		if c.endpoint != nil {
			c.take(data)
		} else if len(data) > 0 {
			if c.endpoint, refusal = endpointIn(response.Request.URL, events.name, data); refusal == nil {
				opened <- nil
			}
		}
		return refusal != nil
	}
	err = events.read(response.Body)
	if refusal != nil {
		return refusal
	}
	return broken(ctx, "the service's stream ended", cmp.Or(err, io.ErrUnexpectedEOF))
}

// endpointIn reads the stream's first event. The endpoint must be on the stream's own host, since each post carries the credential.
func endpointIn(stream *url.URL, event string, data []byte) (*url.URL, error) {
	endpoint, err := stream.Parse(strings.TrimSpace(string(data)))
	switch {
	case err != nil || event != endpointEvent:
		return nil, errNoEndpoint
	case !sameOrigin(endpoint, stream):
		return nil, fault.New(fault.ConnectionProtocol,
			"%s asks for messages at %s://%s, which is not followed; give the connection a URL on that host",
			stream.Host, endpoint.Scheme, endpoint.Host)
	}
	return endpoint, nil
}

func (c *sse) take(data []byte) {
	for _, m := range decodeMessages(data) {
		switch {
		case m.isReply():
			c.replies.deliver(m)
		case m.isRequest():
			c.aside(m.answer())
		case m.Method == noteNewTools:
			c.session.changes.Add(1)
		case len(m.Params) <= maxNoteBytes:
			c.replies.relay(m)
		}
	}
}

func (c *sse) roundTrip(ctx context.Context, credential map[string]string, q request) (message, error) {
	c.credential.Store(&credential)
	if q.ID == 0 {
		return message{}, c.post(ctx, credential, q.encode())
	}
	p := c.replies.expect(q)
	defer c.replies.forget(q)
	err := c.post(ctx, credential, q.encode())
	if errors.Is(err, connector.ErrNotSent) || err != nil && len(p.reply) == 0 && ctx.Err() == nil {
		return message{}, err
	}
	if reply, answered := p.await(ctx, q); answered {
		return reply, nil
	}
	if q.Method == methodCall && c.session.ctx.Err() == nil {
		c.aside(request{Method: noteCancelled, Params: params{RequestID: q.ID}}.encode())
	}
	return message{}, interruption(ctx)
}

// aside posts a message whose loss does no harm.
func (c *sse) aside(body []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), asideTimeout)
	defer cancel()
	_ = c.post(ctx, *c.credential.Load(), body)
}

func (c *sse) post(ctx context.Context, credential map[string]string, body []byte) error {
	header := newHeader(credential)
	header.Set("Content-Type", "application/json")
	response, err := c.session.pool.web.send(ctx, webRequest{method: http.MethodPost, url: c.endpoint, header: header, body: body})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	start, _ := io.ReadAll(io.LimitReader(response.Body, maxNoteBytes)) // the body only adds detail
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices:
		return nil
	case status == http.StatusNotFound:
		c.session.replace()
		return notSent(errSessionLost)
	case slices.Contains(rejectedStatuses, status):
		return notSent(statusError(response, start))
	}
	return statusError(response, start)
}
