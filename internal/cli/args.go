package cli

import (
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"
)

// exactly names the arguments that a command takes when it gets others.
func exactly(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("%s takes %s", cmd.CommandPath(), strings.Join(names, " and "))
		}
		return nil
	}
}

// between is exactly for a command with optional arguments, which its usage names.
func between(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("%s takes %s", cmd.CommandPath(), argumentsOf(cmd))
		}
		return nil
	}
}

var twoOrMore = between(2, math.MaxInt)

// noArgs takes a word after a noun for a misspelt verb.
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
