package cli

import "github.com/spf13/cobra"

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop this machine's server",
		Long:  "Stop the server that uses BELAY_HOME. Its live runs keep their work, and go on when a server next starts.",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			h, err := openHome()
			if err != nil {
				return err
			}
			running, err := h.Running()
			if err != nil {
				return err
			}
			if running == nil {
				a.err.line("No server is running on %s.", h)
				return nil
			}
			return stopServer(h, running.PID)
		},
	}
}
