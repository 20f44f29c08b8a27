package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
)

type serveFlags struct {
	addr            string
	auth            string
	unsafeLocalRuns bool
	noRunner        bool
	background      bool
	host            hostFlags
}

func (a *app) serveCommand() *cobra.Command {
	var flags serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the server, its console and one runner",
		Args:  noArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), flags) },
	}
	command.Flags().StringVar(&flags.addr, "addr", "", "where to listen (BELAY_ADDR; by default "+server.DefaultAddr+")")
	command.Flags().BoolVar(&flags.noRunner, "no-runner", false, "serve the API and start no runs")
	command.Flags().StringVar(&flags.auth, "auth", "",
		"token, or local-trusted to let in loopback requests that have none (BELAY_AUTH; by default token)")
	command.Flags().BoolVar(&flags.unsafeLocalRuns, "unsafe-local-runs", false,
		"start runs under local-trusted, where an agent can drop its token and act as the operator")
	command.Flags().BoolVar(&flags.background, "background", false, "report the start on stdout, and stop when idle")
	_ = command.Flags().MarkHidden("background")
	flags.host.declare(command)
	return command
}

func (a *app) serve(ctx context.Context, flags serveFlags) error {
	s, config, err := openServer(ctx, flags)
	switch {
	case err != nil && flags.background:
		_ = a.out.json(startReport{Error: fault.New(fault.From(err).Code, "%w", err)}) // if this write fails, err is still logged
		return err
	case err != nil:
		return err
	case flags.background:
		_ = a.out.json(startReport{URL: s.URL()}) // the command that started the server may have exited
	case a.json:
		link, _ := s.SignInLink(ctx) // on error print no link; belay open reports the cause
		_ = a.out.json(struct {
			URL        string `json:"url"`
			SignInURL  string `json:"signInUrl,omitempty"`
			TokenFile  string `json:"tokenFile"`
			StartsRuns bool   `json:"startsRuns"`
		}{s.URL(), link, config.Home.Path(home.OperatorTokenFile), config.StartsRuns()})
	default:
		a.out.line("Belay is serving at %s", s.URL())
		if link, err := s.SignInLink(ctx); err != nil {
			a.err.styled(yellow, "There is no sign-in link: %s", err)
		} else {
			a.out.line("Open the console with this link, which works once: %s", link)
		}
		a.out.line("The operator's token is in %s", config.Home.Path(home.OperatorTokenFile))
		if !config.StartsRuns() {
			a.err.styled(yellow, "No run starts under --auth local-trusted, since an agent could drop its token; --unsafe-local-runs accepts that.")
		}
	}
	return s.Run(ctx)
}

func openServer(ctx context.Context, flags serveFlags) (*server.Server, server.Config, error) {
	config, err := flags.host.settings()
	if err != nil {
		return nil, config, err
	}
	config.Addr = cmp.Or(flags.addr, os.Getenv("BELAY_ADDR"), server.DefaultAddr)
	config.NoRunner, config.Background = flags.noRunner, flags.background
	switch auth := cmp.Or(flags.auth, os.Getenv("BELAY_AUTH"), "token"); auth {
	case "token":
	case "local-trusted":
		config.LocalTrusted, config.UnsafeLocalRuns = true, flags.unsafeLocalRuns
	default:
		return nil, config, fault.New(fault.Usage, "--auth is %q; use token or local-trusted", auth)
	}
	s, err := server.Open(ctx, config)
	return s, config, err
}
