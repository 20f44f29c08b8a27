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
	"os"
	"path/filepath"
	"sync"

	"github.com/belay/belay/internal/bundle"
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
	Bundles *bundle.Cache
	// Providers maps the name in an agent's settings to its opener.
	Providers map[string]provider.Open
	Log       *slog.Logger
}

// Runner executes runs on this machine. The program's main must call proc.Main first.
type Runner struct {
	config Config
	// executable is this binary, which a run finds on its PATH as belay.
	executable string
	// slots holds a value for each run that is executing.
	slots chan struct{}
	// patience bounds the waits of a runner that is shutting down.
	patience patience
}

// New checks config and makes the runner's folders.
func New(config Config) (*Runner, error) {
	switch {
	case config.Home == "" || config.Bundles == nil:
		return nil, errors.New("a runner needs a home folder and a bundle cache")
	case config.MaxRuns < 0:
		return nil, fmt.Errorf("a runner cannot have %d live runs; set BELAY_MAX_RUNS to 1 or more", config.MaxRuns)
	case config.MaxRuns == 0:
		config.MaxRuns = DefaultMaxRuns
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	home, err := filepath.Abs(config.Home)
	if err == nil {
		err = os.MkdirAll(filepath.Join(home, runsFolder), 0o700)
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
	return &Runner{config: config, executable: executable, slots: make(chan struct{}, config.MaxRuns), patience: defaultPatience}, nil
}

// Run serves the hub at the other end of link, and closes the link before it returns.
//
// When ctx ends it takes no more runs, stops the live ones, delivers their work, reports them as
// interrupted and returns nil. If the link breaks it stops them without pushing, and returns why.
func (r *Runner) Run(ctx context.Context, link wire.Link) error {
	collecting, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { r.collectBundles(collecting) })
	return newConnection(r, link).serve(ctx)
}
