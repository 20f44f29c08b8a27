package cli

import (
	_ "embed"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/fault"
)

// examples holds the example command lines, one on each line. Each is shown in the help of the command that it runs.
//
//go:embed examples.txt
var examples string

var invocation = regexp.MustCompile(`\bbelay((?: [a-z-]+)+)`)

// examplesOf returns a command's examples. A group also gets the first example of each of its first three subcommands.
func examplesOf(command *cobra.Command) (lines []string) {
	for line := range strings.Lines(examples) {
		if words := invocation.FindStringSubmatch(line); words != nil {
			if found, _, _ := command.Root().Find(strings.Fields(words[1])); found == command {
				lines = append(lines, strings.TrimSpace(line))
			}
		}
	}
	verbs := command.Commands()
	for _, verb := range verbs[:min(len(verbs), 3)] {
		if borrowed := examplesOf(verb); len(borrowed) > 0 {
			lines = append(lines, borrowed[0])
		}
	}
	return lines
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help [COMMAND...]", Short: "Show a command's help", Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			found, rest, err := cmd.Root().Find(args)
			if err == nil {
				err = noArgs(found, rest)
			}
			if err != nil {
				return fault.New(fault.Usage, "%w", err)
			}
			return found.Help()
		},
	}
}

func usageOf(command *cobra.Command) string {
	if command.HasSubCommands() && argumentsOf(command) == "" {
		return command.CommandPath() + " COMMAND"
	}
	return strings.TrimSpace(command.CommandPath() + " " + argumentsOf(command))
}

// help prints a command's help. It wraps prose to the terminal's width, but not the examples, which people copy.
func (p *printer) help(command *cobra.Command) {
	width := 100
	if columns, _, err := term.GetSize(os.Stdout.Fd()); err == nil && columns >= 40 {
		width = min(columns, 120)
	}
	about := command.Long
	if about == "" {
		about = command.Short + "."
	}
	for paragraph := range strings.Lines(about) {
		p.line("%s", wrap(paragraph, 0, width))
	}
	p.styled(bold, "\nUsage")
	p.line("  %s", usageOf(command))
	p.styled(bold, "\nExamples")
	for _, example := range examplesOf(command) {
		p.styled(cyan, "  %s", example)
	}
	p.subcommands(command, width)
	if flags := command.LocalFlags(); flags.HasAvailableFlags() {
		p.styled(bold, "\nFlags")
		p.write(plain, flags.FlagUsagesWrapped(width))
	}
	if command.HasParent() {
		p.styled(dim, "\nEvery command also takes --json and --company.")
	}
}

func (p *printer) subcommands(command *cobra.Command, width int) {
	verbs := slices.DeleteFunc(slices.Clone(command.Commands()), func(verb *cobra.Command) bool { return verb.Hidden })
	longest := 0
	for _, verb := range verbs {
		longest = max(longest, len(verb.Name()))
	}
	for i, verb := range verbs {
		if i == 0 && verb.GroupID == "" {
			p.styled(bold, "\nCommands")
		} else if i == 0 || verb.GroupID != verbs[i-1].GroupID {
			p.styled(bold, "\n%s", verb.GroupID)
		}
		p.line("  %-*s  %s", longest, verb.Name(), wrap(verb.Short, longest+4, width))
	}
}

// wrap breaks text into lines of the given width. The text starts at column indent, and so does each later line.
func wrap(text string, indent, width int) string {
	var wrapped strings.Builder
	column := indent
	for i, word := range strings.Fields(text) {
		if i > 0 && column+1+len(word) > width {
			wrapped.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		} else if i > 0 {
			word = " " + word
		}
		wrapped.WriteString(word)
		column += len(word)
	}
	return wrapped.String()
}
