package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/provider/all"
	"github.com/belay/belay/internal/wire"
)

type runnerFlags struct {
	server string
	once   bool
	host   hostFlags
}

func (a *app) runnerCommand() *cobra.Command {
	var flags runnerFlags
	command := &cobra.Command{
		Use:   "runner --server URL",
		Short: "Take a server's runs on this machine, or manage runners' tokens",
		Long: `Dial a server with the token in BELAY_RUNNER_TOKEN, and execute the runs that it gives.

The first Ctrl-C or SIGTERM drains the runner: it takes no more runs, and exits when the live ones have ended. ` +
			`The second interrupts them; their work is delivered, and another runner goes on with it.`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runRunner(cmd.Context(), flags) },
	}
	command.Flags().StringVar(&flags.server, "server", "", "the server's URL; https unless it is on loopback (BELAY_URL)")
	command.Flags().BoolVar(&flags.once, "once", false, "take one run, and exit when it has ended")
	flags.host.declare(command)
	command.AddCommand(a.runnerVerbs()...)
	return command
}

func (a *app) runRunner(ctx context.Context, flags runnerFlags) error {
	url, token := strings.TrimRight(cmp.Or(flags.server, os.Getenv("BELAY_URL")), "/"), strings.TrimSpace(os.Getenv("BELAY_RUNNER_TOKEN"))
	switch {
	case url == "":
		return fault.New(fault.Usage, "give the server's URL with --server; see `belay runner --help`")
	case token == "":
		return fault.New(fault.Usage, "BELAY_RUNNER_TOKEN is not set; make a token on the server with `belay runner add NAME`")
	}
	if err := wire.CheckServerURL(url); err != nil {
		return err
	}
	// Git's helper programs inherit the environment, and must not get the token.
	if err := os.Unsetenv("BELAY_RUNNER_TOKEN"); err != nil {
		return err
	}
	settings, err := flags.host.settings()
	if err != nil {
		return err
	}
	lock, err := settings.Home.LockRunner()
	if errors.Is(err, home.ErrLocked) {
		return fault.New(fault.Conflict, "a runner already uses %s; give this one another BELAY_HOME", settings.Home)
	} else if err != nil {
		return err
	}
	defer lock.Release()
	config := runner.Config{
		Home: string(settings.Home), MaxRuns: settings.MaxRuns, Sandbox: settings.Sandbox, Log: settings.Log, Providers: all.Providers(),
		Host: wire.Host{Release: settings.Version, Labels: settings.Labels}, ServerURL: url, Once: flags.once,
		Linked: func() { a.announce("connected", "Connected to "+url) },
	}
	config.Host.Hostname, _ = os.Hostname() // it is only shown
	if config.Host.HostID, err = settings.Home.ReadOrCreate(home.RunnerIDFile, uuid.NewString); err != nil {
		return err
	}
	if config.Bundles, err = bundle.NewCache(settings.Home.Path(home.BundlesDir), runner.HubFiles{}); err != nil {
		return err
	}
	r, err := runner.New(config)
	if err != nil {
		return err
	}
	ctx, stop := a.drainOnSignal(ctx, r)
	defer stop()
	return r.Run(ctx, func(ctx context.Context) (wire.Link, error) { return wire.Dial(ctx, url, token) })
}

// announce prints a change in a runner's state.
func (a *app) announce(state, message string) {
	_ = a.report(struct { // a runner keeps working if its stdout is closed
		State   string `json:"state"`
		Message string `json:"message"`
	}{state, message}, "%s", message)
}

// drainOnSignal drains the runner at the first signal, and ends the returned context at the second.
func (a *app) drainOnSignal(first context.Context, r *runner.Runner) (context.Context, context.CancelFunc) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if first.Err() != nil {
		r.Drain()
	}
	ctx, interrupt := context.WithCancel(context.WithoutCancel(first))
	go func() {
		defer signal.Stop(signals)
		defer interrupt()
		for i, notice := range []string{
			"Draining: the live runs go on to their end. Signal again to interrupt them.", "Interrupting the live runs.",
		} {
			select {
			case <-signals:
				r.Drain()
				a.announce([]string{"draining", "interrupting"}[i], notice)
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, interrupt
}
