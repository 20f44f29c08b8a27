package cli

import (
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/testenv/released"
)

func TestTheReleasedCommandsFlagsAndVariablesAreKept(t *testing.T) {
	names := released.Names{}
	walk(newRoot(), func(command *cobra.Command) {
		own := append([]string{}, command.Aliases...)
		command.LocalFlags().VisitAll(func(f *pflag.Flag) {
			own = append(own, "--"+f.Name+" "+f.Value.Type())
			if f.Shorthand != "" {
				own = append(own, "-"+f.Shorthand+" for --"+f.Name)
			}
		})
		names[command.CommandPath()] = own
	})
	for _, section := range settings {
		kind := map[bool]string{false: "variables that it reads", true: "variables that it sets"}[section.given]
		for _, s := range section.settings {
			names[kind] = append(names[kind], s.name)
		}
		slices.Sort(names[kind])
	}
	released.Keep(t, "testdata/commands.json", names, released.NamesBreak)
}
