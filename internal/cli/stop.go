package cli

import "github.com/spf13/cobra"

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop this machine's server",
		Long:  "Stop the server that uses BELAY_HOME. Its live runs keep their work, and go on when a server next starts.",
		Args:  noArgs,
		RunE: func(*cobra.Command, []string) error {
			h, err := openHome()
			if err != nil {
				return err
			}
			running, err := h.Running()
			if err != nil {
				return err
			}
			result := struct {
				Stopped bool `json:"stopped"`
			}{running != nil}
			if running == nil {
				return a.report(result, "No server is running on %s.", h)
			}
			progress := a.showProgress("Stopping the server")
			err = stopServer(h, running.PID)
			progress.end()
			if err != nil {
				return err
			}
			return a.report(result, "Stopped the server at %s.", running.URL)
		},
	}
}
