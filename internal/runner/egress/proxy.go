package egress

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/allowlist"
)

const (
	headerTimeout = 30 * time.Second
	// maxConnections bounds what a run can make the runner hold for each listener.
	maxConnections = 1024
)

// quiet discards net/http's own log lines, which are about clients that hang up.
var quiet = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

// Proxy is an HTTP proxy to the hosts that a run may reach. It passes TLS through without reading it.
type Proxy struct {
	Outbound *Outbound
	// Rules returns what is allowed. Before a refusal it is called again with latest set, since a person may have
	// allowed the host meanwhile.
	Rules func(ctx context.Context, latest bool) []allowlist.Rule
	// Record is called for each request, before any connection is made, and can refuse it with an error. asked is the
	// host as the client spelt it. refusal is nil if the rules allow the target.
	Record func(asked string, target allowlist.Target, refusal *Refusal) error
	// Advice follows the reason in a refusal.
	Advice string
	// Open allows every host, and records none.
	Open bool
	// Localhost, if set, connects to the ports of localhost, in place of this machine's and of Rules.
	Localhost func(ctx context.Context, port uint16) (net.Conn, error)
}

// Serve answers requests until ctx ends.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) {
	serve(ctx, listener, p, maxConnections)
}

// serve returns once ctx has ended, and so has every request. It handles that many at once, and further ones wait.
func serve(ctx context.Context, listener net.Listener, handler http.Handler, atOnce int) {
	var handling sync.RWMutex
	var open atomic.Int64
	slots := make(chan struct{}, atOnce)
	server := &http.Server{
		ReadHeaderTimeout: headerTimeout, ErrorLog: quiet, BaseContext: func(net.Listener) context.Context { return ctx },
		// A listener that wraps its connections to count them would make tunnels copy what the kernel can splice.
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateNew && open.Add(1) > maxConnections {
				_ = conn.Close()
			} else if state == http.StateClosed || state == http.StateHijacked {
				open.Add(-1)
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
			case <-r.Context().Done():
				return
			}
			if handling.TryRLock() {
				defer handling.RUnlock()
				handler.ServeHTTP(w, r)
			}
		}),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.Serve(listener) // it ends only with Close
	handling.Lock()
}

// ServeHTTP opens a tunnel for CONNECT, and passes on any other request that has a whole URL.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	destination := r.URL
	if r.Method == http.MethodConnect {
		destination = &url.URL{Scheme: "https", Host: r.Host}
	}
	target, valid := allowlist.TargetOf((&url.URL{Scheme: destination.Scheme, Host: destination.Host}).String())
	if !valid {
		hangUp(w, http.StatusBadRequest, "This is Belay's proxy, and the request names no host")
		return
	}
	if p.Localhost != nil && isLocalhost(target.Host) {
		p.toLocalhost(w, r, target)
		return
	}
	via, err := p.Outbound.proxyFor(&url.URL{Scheme: destination.Scheme, Host: target.String()})
	if err != nil {
		hangUp(w, http.StatusBadGateway, "Belay cannot read the address of the outbound proxy")
		return
	}
	ctx, allowed := p.admit(w, r, destination.Host, target, via != nil)
	switch {
	case !allowed:
	case r.Method != http.MethodConnect:
		pass(w, r.WithContext(ctx), target, p.Outbound)
	case via == nil:
		tunnel(ctx, w, target, func() (net.Conn, error) { return dialChecked(ctx, "tcp", target.String()) })
	default:
		tunnel(ctx, w, target, func() (net.Conn, error) { return p.Outbound.tunnelThrough(ctx, via, target) })
	}
}

// admit returns a context with the target's checked addresses, or answers the request with the reason why it cannot go on.
func (p *Proxy) admit(w http.ResponseWriter, r *http.Request, asked string, target allowlist.Target, proxied bool) (context.Context, bool) {
	if p.Open {
		return r.Context(), true
	}
	addresses, err := p.check(r.Context(), target, proxied)
	refusal, refused := errors.AsType[*Refusal](err)
	switch tooMany := p.Record(asked, target, refusal); {
	case tooMany != nil:
		hangUp(w, http.StatusForbidden, tooMany.Error())
	case refused:
		hangUp(w, http.StatusForbidden, refusal.Error()+". "+p.Advice)
	case err != nil:
		unreachable(w, target, err)
	default:
		return withChecked(r.Context(), addresses), true
	}
	return nil, false
}

// isLocalhost includes the address that many servers print when they listen on all.
func isLocalhost(host string) bool {
	return host == allowlist.Localhost || strings.HasSuffix(host, "."+allowlist.Localhost) || host == "0.0.0.0"
}

func (p *Proxy) toLocalhost(w http.ResponseWriter, r *http.Request, target allowlist.Target) {
	dial := func() (net.Conn, error) { return p.Localhost(r.Context(), target.Port) }
	if r.Method == http.MethodConnect {
		tunnel(r.Context(), w, target, dial)
		return
	}
	pass(w, r, target, &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return dial() },
		DisableKeepAlives: true, DisableCompression: true,
	})
}

func (p *Proxy) check(ctx context.Context, target allowlist.Target, proxied bool) ([]netip.AddrPort, error) {
	addresses, err := p.Outbound.check(ctx, p.Rules(ctx, false), target, proxied)
	if _, refused := errors.AsType[*Refusal](err); refused {
		return p.Outbound.check(ctx, p.Rules(ctx, true), target, proxied)
	}
	return addresses, err
}

func tunnel(ctx context.Context, w http.ResponseWriter, target allowlist.Target, dial func() (net.Conn, error)) {
	far, err := dial()
	if err != nil {
		unreachable(w, target, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// If either write fails, the relay ends at once.
	_, _ = near.Write([]byte("HTTP/1.1 200 OK\r\n\r\n"))
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	_, _ = far.Write(early)
	relay(ctx, near, far)
}

func pass(w http.ResponseWriter, r *http.Request, target allowlist.Target, transport http.RoundTripper) {
	(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Host, request.Out.URL.RawQuery = target.String(), request.In.URL.RawQuery
		},
		Transport: transport, FlushInterval: -1, BufferPool: downloadBuffers{}, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { unreachable(w, target, err) },
	}).ServeHTTP(w, r)
}

// downloadBuffers are larger than net/http's own, which make a fast download take half as long again.
type downloadBuffers struct{}

const downloadBufferBytes = 256 << 10

var downloadPool = sync.Pool{New: func() any { return new([downloadBufferBytes]byte) }}

func (downloadBuffers) Get() []byte       { return downloadPool.Get().(*[downloadBufferBytes]byte)[:] }
func (downloadBuffers) Put(buffer []byte) { downloadPool.Put((*[downloadBufferBytes]byte)(buffer)) }

func unreachable(w http.ResponseWriter, target allowlist.Target, err error) {
	hangUp(w, http.StatusBadGateway, fmt.Sprintf("Belay could not reach %s: %v", target, err))
}

// hangUp answers with an error and closes the connection. The message is in the status line too, since that is all
// that most programs show of a refused tunnel.
func hangUp(w http.ResponseWriter, status int, message string) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	message = strings.Join(strings.Fields(message), " ")
	const answer = "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n"
	_, _ = fmt.Fprintf(conn, answer, status, message, len(message)+1)
}
