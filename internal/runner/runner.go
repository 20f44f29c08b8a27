// Package runner executes the runs that a hub gives it: it prepares each one's bundles, workspace and
// sandbox, drives its provider, reports its events and delivers its branch.
//
// A run is held by a lease that the runner renews. The supervisors of the run's processes keep the
// deadline themselves, a little short of the hub's, so the processes are gone before the hub can give
// the issue to another run. A run that lost its lease still commits its work but does not push it.
package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/cache"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// DefaultMaxRuns is how many runs are live at once unless Config says otherwise.
const DefaultMaxRuns = 8

// Config is what a runner needs.
type Config struct {
	// Home is BELAY_HOME.
	Home    string
	MaxRuns int
	// Host is what the hub is told of this machine. New fills in its Sandbox.
	Host    wire.Host
	Sandbox SandboxPolicy
	// ServerURL, if set, is the URL at which agents reach the API. It overrides the URL that the hub sends.
	ServerURL string
	// Once makes the runner take a single run, and exit when that has ended.
	Once bool
	// Linked, if set, is called whenever the hub has accepted the runner.
	Linked func()
	// SweepEvery is how often the runner looks for merged or deleted issues and removes their files. The default is 30 seconds.
	SweepEvery time.Duration
	// SpareFrom is the number of files from which a repository's next clone is made ahead. The default is 5,000.
	SpareFrom int
	// Resolve, if set, replaces the system's resolver for the hosts that runs ask for.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Bundles *bundle.Cache
	// Providers maps a provider's name, as in an agent's settings, to the function that starts it.
	Providers map[enum.Provider]provider.Open
	Log       *slog.Logger
}

// Runner executes runs on this machine.
type Runner struct {
	config Config
	// executable is this binary, which a run finds on its PATH as belay.
	executable string
	// slots is a semaphore that limits the executing runs to MaxRuns.
	slots chan struct{}
	// timeouts bounds the waits of a runner that is shutting down.
	timeouts    shutdownTimeouts
	toolCache   toolCache
	toolAnswers toolAnswers
	// canOverlay reports whether caches can be mounted as overlays.
	canOverlay func() bool
	draining   chan struct{}
	drain      sync.Once
}

// New checks config and makes the runner's folders.
func New(config Config) (*Runner, error) {
	switch {
	case config.Home == "" || config.Bundles == nil:
		return nil, errors.New("a runner needs a home folder and a bundle cache")
	case !isFolderName(config.Host.HostID):
		return nil, fmt.Errorf("%q cannot be a runner's id", config.Host.HostID)
	case config.MaxRuns < 0:
		return nil, fmt.Errorf("a runner cannot have %d live runs; set BELAY_MAX_RUNS to 1 or more", config.MaxRuns)
	case config.MaxRuns == 0:
		config.MaxRuns = DefaultMaxRuns
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	if err := config.Sandbox.Check(); err != nil {
		return nil, err
	}
	config.Host.Sandbox = config.Sandbox.Report()
	config.Host.TakesJobs, config.Host.KnowsForges, config.Host.KnowsEvaluations = true, true, true
	home, err := filepath.Abs(config.Home)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Join(home, runsFolder), 0o700),
			os.MkdirAll(filepath.Join(home, outboxFolder, config.Host.HostID), 0o700))
	}
	if err == nil {
		// The sandbox compares real paths.
		config.Home, err = filepath.EvalSymlinks(home)
	}
	if err != nil {
		return nil, fmt.Errorf("prepare the runner's home: %w", err)
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find the belay program: %w", err)
	}
	return &Runner{
		config: config, executable: executable, slots: make(chan struct{}, config.MaxRuns),
		timeouts: defaultTimeouts, draining: make(chan struct{}),
		canOverlay: sync.OnceValue(func() bool {
			return config.Host.Sandbox.Level == wire.LevelNamespaces && cache.CanOverlay(filepath.Join(config.Home, runsFolder))
		}),
	}, nil
}

// Run serves a hub, and dials again whenever the link breaks. It returns nil once it has drained.
//
// When ctx ends it takes no more runs, stops the live ones, delivers their work, reports them as
// interrupted and returns nil. If the hub refuses it, it stops them without pushing, and returns why.
func (r *Runner) Run(ctx context.Context, dial Dial) error {
	collecting, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { r.collectBundles(collecting) })
	return newHubSession(r).serve(ctx, dial)
}

// Drain makes the runner take no more runs, and Run return once the live ones have ended by themselves.
func (r *Runner) Drain() { r.drain.Do(func() { close(r.draining) }) }

func (r *Runner) isDraining() bool {
	select {
	case <-r.draining:
		return true
	default:
		return false
	}
}
