package testenv

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

// Proxy is a TCP proxy on loopback between a runner and its server, with which a test simulates network failures.
type Proxy struct {
	URL string

	mu     sync.Mutex
	target string
	conns  []net.Conn
	// deaf drops what the server sends.
	deaf bool
}

// NewProxy forwards to the server at an http URL until the test ends.
func NewProxy(t testing.TB, serverURL string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{URL: "http://" + listener.Addr().String()}
	p.Point(serverURL)
	t.Cleanup(func() { _ = listener.Close(); p.Cut() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			p.forward(near)
		}
	}()
	return p
}

// Point forwards new connections to the given server.
func (p *Proxy) Point(serverURL string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target, p.deaf = strings.TrimPrefix(serverURL, "http://"), false
}

// Cut closes every connection, and refuses new ones until Point is called.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns, p.target = nil, ""
}

// Deafen drops everything that the server sends until Point is called. Requests still reach the server.
func (p *Proxy) Deafen() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deaf = true
}

func (p *Proxy) forward(near net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.target == "" {
		_ = near.Close()
		return
	}
	far, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = near.Close()
		return
	}
	p.conns = append(p.conns, near, far)
	go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
	go func() { _, _ = io.Copy(hearing{p, near}, far); _ = near.Close() }()
}

type hearing struct {
	proxy *Proxy
	to    io.Writer
}

func (h hearing) Write(data []byte) (int, error) {
	h.proxy.mu.Lock()
	deaf := h.proxy.deaf
	h.proxy.mu.Unlock()
	if deaf {
		return len(data), nil
	}
	return h.to.Write(data)
}
