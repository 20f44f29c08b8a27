// Package egress is a run's way out of its sandbox: a proxy to the hosts that it is allowed, forwards to ports of this
// machine, and a gateway that adds the real key to its model's calls and counts what they use.
package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/belay/belay/internal/allowlist"
)

const (
	dialTimeout = 30 * time.Second
	// addressTimeout is the wait for one of a host's addresses while there is another to try.
	addressTimeout = 5 * time.Second
	idleTimeout    = 90 * time.Second
)

// caVariables name the extra certificates that agent programs trust.
var caVariables = []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "REQUESTS_CA_BUNDLE"}

// Outbound makes connections as the agent's program would on its own: through the user's proxy, if there is one, and
// trusting the user's certificates. It is an http.RoundTripper, which follows no redirect.
type Outbound struct {
	// Resolve looks up a host's addresses.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)

	proxyFor  func(*url.URL) (*url.URL, error)
	transport *http.Transport
	// loadCertificates is called before the first use of TLS, since it takes milliseconds.
	loadCertificates func() error
}

// NewOutbound takes its proxy and certificate variables from the agent's env, or else from the runner's environment.
func NewOutbound(agentEnv map[string]string) *Outbound {
	setting := func(names ...string) string {
		var agents, runners string
		for _, name := range names {
			agents, runners = cmp.Or(agents, agentEnv[name]), cmp.Or(runners, os.Getenv(name))
		}
		return cmp.Or(agents, runners)
	}
	anyProxy := setting("ALL_PROXY", "all_proxy")
	o := &Outbound{
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		proxyFor: (&httpproxy.Config{
			HTTPSProxy: cmp.Or(setting("HTTPS_PROXY", "https_proxy"), anyProxy),
			HTTPProxy:  cmp.Or(setting("HTTP_PROXY", "http_proxy"), anyProxy),
			NoProxy:    setting("NO_PROXY", "no_proxy"),
		}).ProxyFunc(),
	}
	o.transport = &http.Transport{
		Proxy:           func(r *http.Request) (*url.URL, error) { return o.proxyFor(r.URL) },
		DialContext:     dialChecked,
		TLSClientConfig: &tls.Config{}, ForceAttemptHTTP2: true, TLSHandshakeTimeout: dialTimeout,
		IdleConnTimeout: idleTimeout, MaxIdleConnsPerHost: 16, DisableCompression: true,
	}
	o.loadCertificates = sync.OnceValue(func() error {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return err
		}
		for _, name := range caVariables {
			certificates, _ := os.ReadFile(setting(name)) // without them, the handshake says what is not trusted
			roots.AppendCertsFromPEM(certificates)
		}
		o.transport.TLSClientConfig.RootCAs = roots
		return nil
	})
	return o
}

// RoundTrip implements http.RoundTripper.
func (o *Outbound) RoundTrip(request *http.Request) (*http.Response, error) {
	if via, _ := o.proxyFor(request.URL); request.URL.Scheme == "https" || via != nil && via.Scheme == "https" {
		if err := o.loadCertificates(); err != nil {
			return nil, err
		}
	}
	return o.transport.RoundTrip(request)
}

// Close drops the connections that are kept for reuse.
func (o *Outbound) Close() { o.transport.CloseIdleConnections() }

// checkedKey is the context key of the addresses to dial in place of a host's name. A second lookup could give others.
type checkedKey struct{}

func withChecked(ctx context.Context, addresses []netip.AddrPort) context.Context {
	return context.WithValue(ctx, checkedKey{}, addresses)
}

func dialChecked(ctx context.Context, network, address string) (conn net.Conn, err error) {
	checked, _ := ctx.Value(checkedKey{}).([]netip.AddrPort)
	if len(checked) == 0 {
		return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	}
	for i, candidate := range checked {
		dialer := net.Dialer{Timeout: addressTimeout}
		if i == len(checked)-1 {
			dialer.Timeout = dialTimeout
		}
		if conn, err = dialer.DialContext(ctx, network, candidate.String()); err == nil {
			break
		}
	}
	return conn, err
}

// tunnelThrough connects to a target by way of the user's proxy.
func (o *Outbound) tunnelThrough(ctx context.Context, via *url.URL, target allowlist.Target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	address, isHTTP := allowlist.TargetOf(via.String())
	if !isHTTP {
		socks, err := proxy.FromURL(via, proxy.Direct)
		dialer, canDial := socks.(proxy.ContextDialer)
		if err != nil || !canDial {
			return nil, fmt.Errorf("the outbound proxy's scheme is %q; use http, https or socks5", via.Scheme)
		}
		return dialer.DialContext(ctx, "tcp", target.String())
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("reach the outbound proxy: %w", err)
	}
	interrupt := context.AfterFunc(ctx, func() { _ = conn.Close() })
	tunnel, err := o.askForTunnel(conn, via, target)
	if !interrupt() || err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), conn.Close())
	}
	return tunnel, nil
}

func (o *Outbound) askForTunnel(conn net.Conn, via *url.URL, target allowlist.Target) (net.Conn, error) {
	if via.Scheme == "https" {
		if err := o.loadCertificates(); err != nil {
			return nil, err
		}
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname(), RootCAs: o.transport.TLSClientConfig.RootCAs})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target.String()}, Host: target.String(), Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	// Read a byte at a time, since whatever follows the header is the target's.
	response, err := http.ReadResponse(bufio.NewReader(oneByteReader{conn}), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the outbound proxy answered with status %d", response.StatusCode)
	}
	return conn, nil
}

type oneByteReader struct{ io.Reader }

func (r oneByteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
