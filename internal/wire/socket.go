package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/coder/websocket"

	"github.com/belay/belay/internal/fault"
)

// LinkPath is the route that a runner dials.
const LinkPath = "/api/runner-link"

const (
	// MaxArgumentBytes bounds a tool call's arguments.
	MaxArgumentBytes = 32 << 20
	// maxRunnerMessageBytes limits the messages that a hub reads. There is no limit in the other direction, because a
	// runner trusts its hub and prompts can be of any size.
	maxRunnerMessageBytes = MaxArgumentBytes + 1<<20
)

// CheckServerURL refuses an address that would carry tokens and secrets across a network in the clear.
func CheckServerURL(server string) error {
	u, err := url.Parse(server)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || (u.Scheme != "http" && u.Scheme != "https") {
		return fault.New(fault.Usage, "the server's address must be a URL such as https://belay.example.com")
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // a host name gives the zero address, which is not loopback
	if u.Scheme == "http" && !ip.IsLoopback() && !strings.EqualFold(u.Hostname(), "localhost") {
		return fault.New(fault.Usage, "%s is not on loopback, so the link needs TLS; put the server behind an https proxy or an SSH tunnel",
			u.Host)
	}
	return nil
}

// Dial opens a link to a server. If Belay answers with a refusal, that is a *fault.Error.
func Dial(ctx context.Context, server, token string) (Link, error) {
	if err := CheckServerURL(server); err != nil {
		return nil, err
	}
	//nolint:bodyclose // the library closes it
	conn, response, err := websocket.Dial(ctx, strings.TrimRight(server, "/")+LinkPath, &websocket.DialOptions{
		HTTPHeader: http.Header{"Authorization": {"Bearer " + token}},
		HTTPClient: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	})
	if err == nil {
		conn.SetReadLimit(-1)
		return socket{conn}, nil
	}
	var refusal fault.Error
	if response != nil && response.Body != nil && json.NewDecoder(response.Body).Decode(&refusal) == nil && refusal.Code != "" {
		return nil, &refusal
	}
	return nil, err
}

// Accept upgrades a runner's HTTP request to a link. If it fails, it has already written an error response.
func Accept(w http.ResponseWriter, r *http.Request) (Link, error) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(maxRunnerMessageBytes)
	return socket{conn}, nil
}

// socket carries one message in each text frame.
type socket struct{ conn *websocket.Conn }

func (s socket) Send(ctx context.Context, m Message) error {
	frame, err := encode(m)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	// Cancelling a write closes the WebSocket, which other callers share. So the write runs in the background, and a
	// cancelled caller only stops waiting for it.
	written := make(chan error, 1)
	go func() { written <- s.conn.Write(context.WithoutCancel(ctx), websocket.MessageText, frame) }()
	select {
	case err := <-written:
		return closed(err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s socket) Receive(ctx context.Context) (m Message, err error) {
	_, frame, err := s.conn.Read(ctx)
	if err != nil {
		return m, closed(err)
	}
	if err := json.Unmarshal(frame, &m); err != nil {
		return m, fmt.Errorf("read a link message: %w", err)
	}
	return m, nil
}

func (s socket) Close() error { return s.conn.CloseNow() }

func closed(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrClosed, cause)
}
