package cli

import (
	"context"
	"maps"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
)

// hostFlags are the flags shared by the commands that run agents on this machine.
type hostFlags struct {
	command        *cobra.Command
	labels         []string
	maxRuns        int
	requireSandbox bool
}

func (f *hostFlags) declare(command *cobra.Command) {
	f.command = command
	command.Flags().StringArrayVar(&f.labels, "label", nil, "a label of this runner, as KEY=VALUE; may be repeated (BELAY_RUNNER_LABELS)")
	command.Flags().IntVar(&f.maxRuns, "max-runs", 0, "how many runs may be live here at once (BELAY_MAX_RUNS; by default 8)")
	command.Flags().BoolVar(&f.requireSandbox, "require-sandbox", false,
		"refuse to start unless every part of the sandbox is enforced (BELAY_REQUIRE_SANDBOX)")
}

// settings returns the configuration from the environment variables, with the flags overriding them. It also opens BELAY_HOME.
func (f *hostFlags) settings() (server.Config, error) {
	config, err := server.ConfigFrom(os.Getenv)
	if err != nil {
		return config, err
	}
	labels, err := server.ParseLabels(f.labels)
	if err != nil {
		return config, err
	}
	maps.Copy(config.Labels, labels)
	if f.command.Flags().Changed("max-runs") {
		config.MaxRuns = f.maxRuns
		if f.maxRuns < 1 {
			return config, fault.New(fault.Usage, "--max-runs must be 1 or more")
		}
	}
	if f.command.Flags().Changed("require-sandbox") {
		config.Sandbox.Required = f.requireSandbox
	}
	config.Version = version()
	config.Home, err = openHome()
	return config, err
}

// requireSandbox fails unless every run of this session's server would be fully sandboxed.
func (s *session) requireSandbox(ctx context.Context) error {
	var running *home.Server
	if s.home != "" {
		running, _ = s.home.Running() // nil is refused below
	}
	if running == nil {
		return fault.New(fault.Usage, "--require-sandbox cannot speak for another machine; give it to that server and its runners")
	}
	if !running.NoRuns && running.SandboxGaps != "" {
		return fault.New(fault.Conflict, "the sandbox is required, but this machine cannot confine %s; see `belay doctor`", running.SandboxGaps)
	}
	runners, err := runnerNoun.all(ctx, s)
	for _, r := range runners {
		for _, host := range r.Hosts {
			if gaps := host.Sandbox.Gaps(); gaps != "" && host.Status == fleet.HostOnline {
				return fault.New(fault.Conflict, "the sandbox is required, but the runner on %s cannot confine %s", host.Hostname, gaps)
			}
		}
	}
	return err
}
