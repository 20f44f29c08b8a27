package servertest

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/provider/all"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

// Runner is a real runner with a home of its own, linked by a WebSocket through a proxy.
type Runner struct {
	*runner.Runner
	*testenv.Proxy
	ID, Token, Home string
	// Ended waits for the runner to exit. Stop tells it to exit and then waits.
	Ended func() error
	Stop  func()
}

// Runner makes a token and connects a runner with it. Adjust may be nil.
func (c Company) Runner(name string, adjust func(*runner.Config)) *Runner {
	t := c.s.t
	t.Helper()
	made := c.s.Post(c.Path+"/runners", M{"name": name}).Created()
	r := &Runner{ID: made.ID(), Token: made.Text("token"), Home: testenv.TempDir(t), Proxy: testenv.NewProxy(t, c.s.URL)}
	linked := make(chan struct{})
	config := runner.Config{
		Home: r.Home, Host: wire.Host{HostID: store.NewID(), Hostname: name}, Providers: all.Providers(), ServerURL: r.URL,
		Linked: sync.OnceFunc(func() { close(linked) }), Log: c.s.Config.Log,
	}
	if adjust != nil {
		adjust(&config)
	}
	var err error
	config.Bundles, err = bundle.NewCache(filepath.Join(r.Home, "bundles"), runner.HubFiles{})
	must(t, err)
	r.Runner, err = runner.New(config)
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		ended <- r.Run(ctx, func(ctx context.Context) (wire.Link, error) { return wire.Dial(ctx, r.URL, r.Token) })
	}()
	r.Ended = sync.OnceValue(func() error { return <-ended })
	r.Stop = func() { cancel(); _ = r.Ended() }
	t.Cleanup(r.Stop)
	select {
	case <-linked:
	case err := <-ended:
		ended <- err
		t.Fatalf("the runner ended: %v", err)
	}
	return r
}
