package proc

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"
)

// acceptRetry is the pause after a failed accept, as when the process is out of descriptors.
const acceptRetry = 50 * time.Millisecond

// Loopback is a set of services that this process offers to sandboxed trees on 127.0.0.1. A tree with a network
// namespace gets a socket there for each service that exists when it starts. Any other tree uses the machine's loopback.
// The zero value has no services.
type Loopback struct {
	mu       sync.Mutex
	services map[uint16]*service
}

// Listen opens a service on a free port, which has the same number on the machine and in every tree.
func (l *Loopback) Listen() (net.Listener, error) {
	host, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := l.add(portOf(host), host)
	if s == nil {
		// The port is one of ListenInside's. Hold it until another is found.
		defer host.Close()
		return l.Listen()
	}
	go s.acceptFrom(host)
	return s, nil
}

// ListenInside opens a service on a port of the trees' own loopback, and nothing on the machine's. A tree that has no
// network namespace is instead allowed to connect to whatever has that port on the machine.
func (l *Loopback) ListenInside(port uint16) (net.Listener, error) {
	s := l.add(port, nil)
	if s == nil {
		return nil, fmt.Errorf("port %d already has a service", port)
	}
	return s, nil
}

// Serves reports whether there is a service on the port.
func (l *Loopback) Serves(port uint16) bool { return l.service(port) != nil }

// add returns nil if the port is taken.
func (l *Loopback) add(port uint16, host net.Listener) *service {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.services[port] != nil {
		return nil
	}
	if l.services == nil {
		l.services = map[uint16]*service{}
	}
	s := &service{port: port, connections: make(chan net.Conn), closed: make(chan struct{})}
	s.close = sync.OnceValue(func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.services, port)
		close(s.closed)
		if host == nil {
			return nil
		}
		return host.Close()
	})
	l.services[port] = s
	return s
}

func (l *Loopback) service(port uint16) *service {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.services[port]
}

func (l *Loopback) ports() []uint16 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.services))
}

// adopt serves the listening sockets of one tree's namespace. The caller closes the returned listeners when the tree ends.
func (l *Loopback) adopt(sockets []*os.File) (listeners []net.Listener, err error) {
	defer closeAll(sockets...)
	for _, socket := range sockets {
		listener, err := net.FileListener(socket)
		if err != nil {
			return listeners, err
		}
		listeners = append(listeners, listener)
		if s := l.service(portOf(listener)); s != nil {
			go s.acceptFrom(listener)
		}
	}
	return listeners, nil
}

func portOf(listener net.Listener) uint16 {
	return netip.MustParseAddrPort(listener.Addr().String()).Port()
}

// service is a net.Listener that merges the connections of one port, from the machine and from any number of trees.
type service struct {
	port        uint16
	connections chan net.Conn
	closed      chan struct{}
	close       func() error
}

// acceptFrom passes on the connections of a socket until that is closed.
func (s *service) acceptFrom(socket net.Listener) {
	for {
		conn, err := socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptRetry)
			continue
		}
		select {
		case s.connections <- conn:
		case <-s.closed:
			_ = conn.Close() // nothing was written
		}
	}
}

func (s *service) Accept() (net.Conn, error) {
	select {
	case conn := <-s.connections:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *service) Close() error { return s.close() }

func (s *service) Addr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(s.port)}
}
