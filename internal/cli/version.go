package cli

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

// stampedVersion is set by the linker in a release.
var stampedVersion string

// version returns the version that the linker set in a release build, or else the module version that the go command
// recorded, or else "devel".
func version() string {
	if stampedVersion != "" {
		return stampedVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print Belay's version",
		Args:  noArgs,
		RunE: func(*cobra.Command, []string) error {
			if a.json {
				return a.out.json(struct {
					Version string `json:"version"`
				}{version()})
			}
			a.out.line("belay %s", version())
			return nil
		},
	}
}
