package egress

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/belay/belay/internal/allowlist"
)

// Forward connects whatever arrives at listener to a port of this machine's loopback, until ctx ends. It calls connected
// for each connection.
func Forward(ctx context.Context, listener net.Listener, port uint16, connected func()) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var open sync.WaitGroup
	defer open.Wait()
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		open.Go(func() {
			defer near.Close()
			connected()
			target := allowlist.Target{Host: allowlist.Localhost, Port: port}
			if far, err := dialChecked(withChecked(ctx, loopbackAddresses(port)), "tcp", target.String()); err == nil {
				relay(ctx, near, far)
			}
		})
	}
}

// relay copies in both directions until both have ended or ctx does, and closes the connections. Between two TCP
// connections the kernel moves the bytes.
func relay(ctx context.Context, a, b net.Conn) {
	closeBoth := func() { _, _ = a.Close(), b.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	pass := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, canHalfClose := to.(interface{ CloseWrite() error }); err != nil || !canHalfClose || half.CloseWrite() != nil {
			closeBoth()
		}
	}
	var upward sync.WaitGroup
	upward.Go(func() { pass(b, a) })
	pass(a, b)
	upward.Wait()
}
