package cli

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/fault"
)

// completionTimeout is how long a press of Tab may wait for the server.
const completionTimeout = 3 * time.Second

func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "completion SHELL", Short: "Print the completion script for bash, zsh or fish",
		Args: exactly("SHELL"), ValidArgs: []string{"bash", "zsh", "fish"},
		Long: "Print the completion script for bash, zsh or fish. " +
			"Issues, agents and other names complete while a server is running; completing never starts one.",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var script strings.Builder
			switch args[0] {
			case "bash":
				err = cmd.Root().GenBashCompletionV2(&script, true)
			case "zsh":
				err = cmd.Root().GenZshCompletion(&script)
			case "fish":
				err = cmd.Root().GenFishCompletion(&script, true)
			default:
				err = fault.New(fault.Usage, "there is no script for %q; choose bash, zsh or fish", args[0])
			}
			if err != nil {
				return err
			}
			return a.report(struct {
				Script string `json:"script"`
			}{script.String()}, "%s", script.String())
		},
	}
}

// flagArguments maps each flag whose value names an entity to a usage placeholder, such as AGENT. The flag gets the same
// shell completions as an argument with that placeholder.
var flagArguments = map[string]string{
	"agent": "AGENT", "reports-to": "AGENT", "inbound-agent": "AGENT", "project": "PROJECT", "inbound-project": "PROJECT",
	"issue": "ISSUE", "parent": "ISSUE", "blocked-by": "ISSUE", "run": "RUN", "user": "USER", "company": "COMPANY", "against": "AGENT",
	"connector": "CONNECTOR", "runtime": "RUNTIME", "client-secret": "SECRET",
}

// listedValues matches a list such as "a, b or c" in a flag's usage text. Shell completion offers these values, so it always
// agrees with the help.
var listedValues = regexp.MustCompile(`(?:^|: |by )((?:\w+, )*\w+ or \w+)(?:$|;| \(|, in )`)

// addCompletions sets up shell completion for a command's arguments and flags, from their usage texts.
func (a *app) addCompletions(command *cobra.Command) {
	if command.ValidArgs == nil && !command.HasSubCommands() {
		command.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			return a.complete(cmd.Context(), argumentAt(cmd, len(args)), typed)
		}
	}
	offer := func(flag *pflag.Flag) {
		// Registering fails only for a flag that is unknown or is registered twice.
		if argument := flagArguments[flag.Name]; argument != "" {
			_ = command.RegisterFlagCompletionFunc(flag.Name,
				func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
					return a.complete(cmd.Context(), argument, typed)
				})
		} else if listed := listedValues.FindStringSubmatch(flag.Usage); listed != nil {
			values := strings.Split(strings.Replace(listed[1], " or ", ", ", 1), ", ")
			_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
		}
	}
	command.Flags().VisitAll(offer)
	command.PersistentFlags().VisitAll(offer)
}

var placeholder = regexp.MustCompile(`[A-Z]+`)

// argumentAt returns the placeholder, such as AGENT, at the given argument position in the command's usage line, or "" if
// there is none.
func argumentAt(command *cobra.Command, position int) string {
	usage, _, _ := strings.Cut(argumentsOf(command), " |")
	words := strings.Fields(usage)
	if position >= len(words) && !strings.Contains(usage, "...") {
		return ""
	}
	word := placeholder.FindString(words[min(position, len(words)-1)])
	if word == "KEY" && command.Name() != "add" && command.Parent().Name() == "trust" {
		return "TRUSTED"
	}
	return word
}

// plainName matches names with no shell metacharacters. Only those are offered, since agents choose some names and
// completion scripts pass them through the shell.
var plainName = regexp.MustCompile(`^[\pL\pN][\pL\pN ._@/+-]*$`)

func (a *app) complete(ctx context.Context, argument, typed string) (offered []string, _ cobra.ShellCompDirective) {
	list := candidatesOf(argument)
	switch argument {
	case "FILE", "FOLDER", "PATH", "SOURCE", "RELEASE", "ARGV", "ARG":
		return nil, cobra.ShellCompDirectiveDefault
	}
	if list == nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	a.readOnly = true
	s, err := a.connect(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	candidates, _ := list(ctx, s) // Ignore the error, since its message would appear in the middle of the line being typed.
	for _, c := range candidates {
		if !plainName.MatchString(c.name) {
			c.name, c.about = shortID(c.id), c.name
		}
		if strings.HasPrefix(strings.ToLower(c.name), strings.ToLower(typed)) {
			offered = append(offered, strings.TrimSpace(c.name+"\t"+oneLine(c.about)))
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
