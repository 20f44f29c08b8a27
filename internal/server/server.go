// Package server wires the services to a listener, a runner and their background work.
package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/server/api"
	"github.com/belay/belay/internal/server/console"
	"github.com/belay/belay/internal/server/hub"
	"github.com/belay/belay/internal/server/metrics"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

// shutdownGrace is how long the requests and tool calls under way get to finish.
const shutdownGrace = 10 * time.Second

// Server is an open server, which has locked its home and bound its port.
type Server struct {
	config   Config
	homeID   string
	url      string
	listener net.Listener
	traffic  traffic
	stopping atomic.Bool

	store   *store.Store
	runs    *run.Service
	pulls   *pull.Service
	evals   *eval.Service
	api     *api.API
	console *console.Console
	metrics *metrics.Metrics
	hub     *hub.Hub
	runner  *runner.Runner

	// releases are the clean-up functions for what Open acquired. They run in reverse order.
	releases []func()
}

// Open locks the home, binds the port and opens the database. Requests are not served until Run.
func Open(ctx context.Context, config Config) (*Server, error) {
	s := &Server{config: config}
	if err := s.open(ctx); err != nil {
		s.release()
		return nil, err
	}
	return s, nil
}

func (s *Server) open(ctx context.Context) error {
	lock, err := s.config.Home.LockServer()
	if errors.Is(err, home.ErrLocked) {
		return secondServer(s.config.Home)
	}
	if err != nil {
		return err
	}
	s.releases = append(s.releases, lock.Release)
	if err := s.listen(); err != nil {
		return err
	}
	if s.store, err = store.Open(ctx, s.config.DatabaseURL, s.config.Home.Path(home.DatabaseFile)); err != nil {
		return err
	}
	s.releases = append(s.releases, func() { _ = s.store.Close() }) // every commit is durable already
	if err := s.connect(ctx); err != nil {
		return err
	}
	announced, err := s.config.Home.Announce(home.Server{
		URL: s.url, PID: os.Getpid(), Background: s.config.Background, Path: os.Getenv("PATH"),
		NoRuns: s.runner == nil, SandboxGaps: s.config.Sandbox.Report().Gaps(),
	})
	if err == nil {
		s.releases = append(s.releases, announced.Release)
	}
	return err
}

func secondServer(h home.Home) error {
	if other, err := h.Running(); err == nil && other != nil {
		return fault.New(fault.Conflict,
			"a server already uses %s (%s, pid %d); use that one, end it with `belay stop`, or set another BELAY_HOME", h, other.URL, other.PID)
	}
	return fault.New(fault.Conflict, "another server is starting or stopping on %s; try again in a moment, or set another BELAY_HOME", h)
}

// bind binds the configured address. A background server may take any port, and takes the one that it had first whenever that is
// free, since an OAuth client is registered with its redirect address.
func (s *Server) bind() (net.Listener, error) {
	host, port, _ := net.SplitHostPort(s.config.Addr) // Listen reports a malformed address
	if !s.config.Background || port != "0" {
		return net.Listen("tcp", s.config.Addr)
	}
	if first, err := s.config.Home.Read(home.PortFile); err == nil {
		if listener, err := net.Listen("tcp", net.JoinHostPort(host, first)); err == nil {
			return listener, nil
		}
	}
	listener, err := net.Listen("tcp", s.config.Addr)
	if err != nil {
		return nil, err
	}
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	if _, err := s.config.Home.ReadOrCreate(home.PortFile, func() string { return port }); err != nil {
		s.config.Log.Warn("the port was not recorded, so the next server takes another", "error", err)
	}
	return listener, nil
}

func (s *Server) listen() (err error) {
	s.listener, err = s.bind()
	if errors.Is(err, syscall.EADDRINUSE) {
		return fault.New(fault.Conflict, "%s is in use by another program; choose another port with --addr", s.config.Addr)
	}
	if err != nil {
		return fault.New(fault.Usage, "cannot listen: %w; give --addr as HOST:PORT", err)
	}
	s.releases = append(s.releases, func() { _ = s.listener.Close() }) // Run may have closed it
	addr := *s.listener.Addr().(*net.TCPAddr)
	if s.config.LocalTrusted && (!addr.IP.IsLoopback() || len(s.config.AllowedHosts) > 0) {
		return fault.New(fault.Usage,
			"--auth local-trusted would let other machines in without a token; use a loopback --addr and no BELAY_ALLOWED_HOSTS")
	}
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	s.url = "http://" + addr.String()
	return nil
}

func (s *Server) release() {
	for _, release := range slices.Backward(s.releases) {
		release()
	}
}

// URL is where this machine reaches the server.
func (s *Server) URL() string { return s.url }

// Store is the server's database, which is open until Run returns.
func (s *Server) Store() *store.Store { return s.store }

// Run serves until ctx ends or a background server is idle. The runner stops first, so that the
// API and the hub are there to record how its runs ended.
func (s *Server) Run(ctx context.Context) error {
	defer s.release()
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)

	context.AfterFunc(ctx, func() { s.stopping.Store(true) })

	web := s.httpServer(serving)
	group.Go(func() error {
		if err := web.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error { return s.store.RunJobs(ctx, s.config.Log) })
	group.Go(func() error { return s.store.RelaySignals(serving, s.config.Log) })
	if s.config.StartsRuns() {
		group.Go(func() error { return s.runs.Dispatch(ctx) })
		group.Go(func() error { return s.pulls.Run(ctx) })
		group.Go(func() error { return s.evals.Run(ctx) })
	}
	group.Go(func() error {
		err := s.runRunner(ctx, serving, stopServing)
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		if web.Shutdown(grace) != nil {
			_ = web.Close()
		}
		s.hub.Wait()
		return err
	})
	if s.config.Background {
		if clients := s.awaitIdle(ctx); clients != nil {
			s.releases = slices.Insert(s.releases, 0, clients.Release)
			stop()
		}
	}
	return group.Wait()
}

// runRunner runs the built-in runner, if there is one. It returns once ctx has ended and the runner has reported how its
// runs ended.
func (s *Server) runRunner(ctx, serving context.Context, stopServing func()) error {
	defer stopServing()
	if s.runner == nil {
		<-ctx.Done()
		return nil
	}
	var links sync.WaitGroup
	defer links.Wait()
	defer stopServing() // this starts the grace period of tool calls that are still running
	return s.runner.Run(ctx, func(context.Context) (wire.Link, error) {
		hubEnd, runnerEnd := wire.Pipe()
		links.Go(func() { s.hub.Serve(serving, fleet.Access{}, hubEnd) })
		return runnerEnd, nil
	})
}

// SignInLink makes a link that signs the operator in to the console.
func (s *Server) SignInLink(ctx context.Context) (string, error) {
	link, err := s.api.Org.CreateSignInLink(ctx,
		control.Actor{Type: control.ActorSystem, Operator: true}, s.api.SignInURL, org.SignInLinkDraft{})
	return link.URL, err
}
