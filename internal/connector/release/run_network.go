package release

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"slices"
	"sync"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/proc"
)

// runProxyPort is where a connector with a network namespace finds its run's network.
const runProxyPort = 61080

// IsPerRun implements connector.RunScoped.
func (p *Program) IsPerRun() bool { return slices.Contains(p.permissions(), runNetwork) }

// IsConfined implements connector.RunScoped. Without a sandbox, nothing confines a connector.
func (p *Program) IsConfined() bool {
	enforced := p.Host.Enforced()
	return slices.Equal(slices.Compact(p.permissions()), []string{runNetwork}) && enforced.Files && (enforced.Namespaces || enforced.Ports)
}

// ForgetSession implements connector.RunScoped.
func (p *Program) ForgetSession(connectionID, session string) error {
	return proc.RemoveTree(filepath.Join(p.Host.Dir, p.ConnectorID, "state", connectionID, sessionsState, session))
}

func (p *Program) permissions() []string { return slices.Concat(p.Release.Permissions, p.Allow) }

// startInRun starts a process whose only way out is a proxy into its run's network. dial is nil if it only lists its tools.
func startInRun(ctx context.Context, spec proc.Spec, dial connector.Dialer) (*proc.Process, error) {
	spec.Sandbox.Loopback = &proc.Loopback{}
	listen := spec.Sandbox.Loopback.Listen
	if spec.Sandbox.Enforced().Namespaces {
		// Keep the proxy off the machine's loopback, since it asks for no password.
		listen = func() (net.Listener, error) { return spec.Sandbox.Loopback.ListenInside(runProxyPort) }
	}
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	// Chromium sends localhost to a proxy only with this exception.
	const noExceptions = "<-loopback>"
	proxy := "http://" + listener.Addr().String()
	spec.Env = append(spec.Env, "HTTP_PROXY="+proxy, "HTTPS_PROXY="+proxy, "ALL_PROXY="+proxy, "NO_PROXY="+noExceptions,
		"http_proxy="+proxy, "https_proxy="+proxy, "all_proxy="+proxy, "no_proxy="+noExceptions, "NODE_USE_ENV_PROXY=1")
	process, err := proc.Start(ctx, spec)
	if err != nil {
		_ = listener.Close() // it was never used
		return nil, err
	}
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		_ = process.Wait() // the caller reports how it ended
		stop()
		_ = listener.Close()
	}()
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go relayToRun(serving, near, dial)
		}
	}()
	return process, nil
}

func relayToRun(ctx context.Context, near net.Conn, dial connector.Dialer) {
	defer near.Close()
	if dial == nil {
		return
	}
	far, err := dial(ctx)
	if err != nil {
		return
	}
	// An error in either direction ends both, which is how the connector learns of it.
	closeBoth := sync.OnceFunc(func() { _, _ = near.Close(), far.Close() })
	defer closeBoth()
	go func() {
		defer closeBoth()
		_, _ = io.Copy(far, near)
	}()
	_, _ = io.Copy(near, far)
}
