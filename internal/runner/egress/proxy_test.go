package egress_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/runner/egress"
)

// direct keeps the proxy of whoever runs the tests out of them.
var direct = map[string]string{"NO_PROXY": "*"}

// proxied is a proxy whose resolver knows only names. It counts what happens.
type proxied struct {
	url *url.URL

	mu               sync.Mutex
	allowed, pending []string
	lookups, records []string
}

func newProxy(t testing.TB, env, names map[string]string, allowed ...string) *proxied {
	p, outbound := &proxied{allowed: allowed}, egress.NewOutbound(env)
	outbound.Resolve = func(_ context.Context, host string) (addresses []netip.Addr, err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.lookups = append(p.lookups, host)
		for address := range strings.FieldsSeq(names[host]) {
			addresses = append(addresses, netip.MustParseAddr(address))
		}
		if len(addresses) == 0 {
			err = &net.DNSError{Err: "no such host", Name: host}
		}
		return addresses, err
	}
	t.Cleanup(outbound.Close)
	proxy := &egress.Proxy{
		Outbound: outbound, Advice: "Ask a person",
		Rules: func(_ context.Context, latest bool) []allowlist.Rule {
			p.mu.Lock()
			defer p.mu.Unlock()
			if latest {
				p.allowed, p.pending = append(p.allowed, p.pending...), nil
			}
			rules, err := allowlist.ParseAll(p.allowed)
			if err != nil {
				t.Error(err)
			}
			return rules
		},
		Record: func(_ string, target allowlist.Target, refusal *egress.Refusal) error {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.records = append(p.records, fmt.Sprint(target.Host, " ", refusal != nil))
			return nil
		},
	}
	p.url = &url.URL{Scheme: "http", Host: serve(t, proxy.Serve).Addr().String()}
	return p
}

func serve(t testing.TB, serve func(context.Context, net.Listener)) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	serving.Go(func() { serve(ctx, listener) })
	t.Cleanup(func() { cancel(); serving.Wait() })
	return listener
}

// get returns the body, or the error. trusted is a server whose certificate to accept.
func (p *proxied) get(trusted *httptest.Server, address string) string {
	transport := trusted.Client().Transport.(*http.Transport).Clone()
	transport.Proxy, transport.DisableKeepAlives = http.ProxyURL(p.url), true
	response, err := (&http.Client{Transport: transport}).Get(address)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func newSite(t testing.TB, start func(http.Handler) *httptest.Server) (site *httptest.Server, port string) {
	site = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "reached ", r.RequestURI) }))
	t.Cleanup(site.Close)
	return site, site.URL[strings.LastIndex(site.URL, ":"):]
}

func TestTheProxyReachesOnlyAllowedHostsAndSaysWhyNot(t *testing.T) {
	for scheme, start := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		site, port := newSite(t, start)
		// The test certificate is for example.com and the names below it.
		names := map[string]string{}
		for _, name := range []string{"named", "below.wild", "approved", "stranger"} {
			names[name+".example.com"] = "127.0.0.1"
		}
		p := newProxy(t, direct, names, "named.example.com"+port, "*.wild.example.com"+port, "public:approved.example.com"+port,
			"unknown.example.com"+port)
		for host, want := range map[string]string{
			"named.example.com":      "reached /a%2Fb?c=d;e",
			"stranger.example.com":   "does not allow stranger.example.com" + port + ". Ask a person",
			"below.wild.example.com": "leads to a private address",
			"approved.example.com":   "leads to a private address",
			"unknown.example.com":    "no such host",
			"127.0.0.1":              "does not allow localhost" + port,
		} {
			if got := p.get(site, scheme+"://"+host+port+"/a%2Fb?c=d;e"); !strings.Contains(got, want) {
				t.Errorf("%s://%s: got %q, want %q", scheme, host, got, want)
			}
		}
		if slices.Contains(p.lookups, "stranger.example.com") {
			t.Error("a refused name was looked up, which can carry data out")
		}
		if !slices.Contains(p.records, "named.example.com false") || !slices.Contains(p.records, "stranger.example.com true") {
			t.Errorf("recorded %q", p.records)
		}
		p.pending = []string{"stranger.example.com" + port}
		if got := p.get(site, scheme+"://stranger.example.com"+port+"/"); got != "reached /" {
			t.Errorf("once it is allowed: %q", got)
		}
	}
}

func TestTheProxyGoesThroughTheUsersOwn(t *testing.T) {
	site, _ := newSite(t, httptest.NewTLSServer)
	var mu sync.Mutex
	var asked []string
	// The company's proxy sends every tunnel to the site.
	company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		asked = append(asked, r.Method+" "+r.Host+" "+r.Header.Get("Proxy-Authorization"))
		mu.Unlock()
		if r.Method != http.MethodConnect {
			fmt.Fprint(w, "reached by the company")
			return
		}
		far, _ := net.Dial("tcp", site.Listener.Addr().String())
		near, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		_, _ = io.Copy(near, far)
		_ = near.Close()
	}))
	defer company.Close()
	via := strings.Replace(company.URL, "//", "//pat:secret@", 1)
	p := newProxy(t, map[string]string{"HTTPS_PROXY": via, "HTTP_PROXY": via, "NO_PROXY": "none.invalid"},
		map[string]string{"public.example.com": "192.0.2.1", "mixed.example.com": "192.0.2.1 127.0.0.1"}, "*.example.com")

	for _, try := range [][2]string{
		{"https://public.example.com/", "reached /"},
		{"https://known-only-to-the-proxy.example.com/", "reached /"},
		{"http://public.example.com/", "reached by the company"},
		{"https://mixed.example.com/", "private address"},
		{"https://other.test/", "does not allow"},
	} {
		if got := p.get(site, try[0]); !strings.Contains(got, try[1]) {
			t.Errorf("%s: got %q, want %q", try[0], got, try[1])
		}
	}
	const password = " Basic cGF0OnNlY3JldA=="
	if want := []string{
		"CONNECT public.example.com:443" + password, "CONNECT known-only-to-the-proxy.example.com:443" + password,
		"GET public.example.com" + password,
	}; !slices.Equal(asked, want) {
		t.Errorf("the company's proxy was asked %q", asked)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
