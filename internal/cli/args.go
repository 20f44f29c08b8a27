package cli

import (
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"
)

// exactly returns a validator that requires one positional argument for each name. Its error lists the names.
func exactly(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("%s takes %s", cmd.CommandPath(), strings.Join(names, " and "))
		}
		return nil
	}
}

// between returns a validator that requires between least and most positional arguments, inclusive. Its error quotes the
// arguments from the command's usage line.
func between(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("%s takes %s", cmd.CommandPath(), argumentsOf(cmd))
		}
		return nil
	}
}

var twoOrMore = between(2, math.MaxInt)

// noArgs refuses any argument. On a command that has subcommands, it reports an unknown command and suggests similar ones.
func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if !cmd.HasSubCommands() {
		return fmt.Errorf("%s takes no argument, but got %q", cmd.CommandPath(), args[0])
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q for %q; did you mean %s", args[0], cmd.CommandPath(), strings.Join(near, " or "))
	}
	return fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath())
}

func argumentsOf(command *cobra.Command) string {
	_, arguments, _ := strings.Cut(command.Use, " ")
	return arguments
}
