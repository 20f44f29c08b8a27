package cli

import (
	"cmp"
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/server/home"
)

type serveFlags struct {
	addr       string
	noRunner   bool
	background bool
}

func (a *app) serveCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:     "serve",
		Short:   "Run the server and one runner",
		Example: "belay serve\nBELAY_DATABASE_URL=postgres://belay@localhost/belay belay serve --addr 127.0.0.1:8000",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), flags) },
	}
	command.Flags().StringVar(&flags.addr, "addr", "", "where to listen (BELAY_ADDR; by default "+server.DefaultAddr+")")
	command.Flags().BoolVar(&flags.noRunner, "no-runner", false, "serve the API and start no runs")
	command.Flags().BoolVar(&flags.background, "background", false, "report the start on stdout, and stop when idle")
	_ = command.Flags().MarkHidden("background")
	return command
}

func (a *app) serve(ctx context.Context, flags serveFlags) error {
	s, h, err := openServer(ctx, flags)
	switch {
	case err != nil && flags.background:
		_ = a.out.json(startReport{Error: fault.New(fault.From(err).Code, "%w", err)}) // err goes to the log too
		return err
	case err != nil:
		return err
	case flags.background:
		_ = a.out.json(startReport{URL: s.URL()}) // the command may have gone
	default:
		a.out.line("Belay is serving at %s", s.URL())
		a.out.line("The operator's token is in %s", h.Path(home.OperatorTokenFile))
	}
	return s.Run(ctx)
}

func openServer(ctx context.Context, flags serveFlags) (*server.Server, home.Home, error) {
	config, err := server.ConfigFrom(os.Getenv)
	if err != nil {
		return nil, "", err
	}
	if config.Home, err = openHome(); err != nil {
		return nil, "", err
	}
	config.Addr = cmp.Or(flags.addr, os.Getenv("BELAY_ADDR"), server.DefaultAddr)
	config.NoRunner, config.Background = flags.noRunner, flags.background
	config.Version, config.Log = version(), slog.New(slog.NewTextHandler(os.Stderr, nil))
	s, err := server.Open(ctx, config)
	return s, config.Home, err
}
