// Package cli implements the belay command line, with one file for each command. It changes data only through the API.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/fault"
)

// app holds the output streams and settings that all commands share.
type app struct {
	out, err *printer
	json     bool
	company  string
	// sample is the path of the demo's repository. It is set only while the demo runs.
	sample string
	// running becomes true once the command line has been parsed. Any error before that is reported as a usage error.
	running bool
	// readOnly prevents a command from starting a server or creating a company. Shell completion and belay doctor set it.
	readOnly bool
}

// Main runs the command line and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal cancels ctx for a clean shutdown. Signals are then no longer caught, so a second one kills the process.
	context.AfterFunc(ctx, stop)

	a := &app{out: newPrinter(os.Stdout), err: newPrinter(os.Stderr)}
	root := a.rootCommand()
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case !a.running && !fault.Is(err, fault.Usage):
		command, _, _ := root.Find(os.Args[1:])
		err = fault.New(fault.Usage, "%s; see `%s --help`", strings.Join(strings.Fields(err.Error()), " "), command.CommandPath())
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	a.err.line("%s", "belay: "+err.Error())
	return fault.ExitStatus(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "belay",
		Short: "Give tasks to coding agents, and keep them pinned, accountable and contained",
		Args:  noArgs, RunE: showHelp,
		Version: version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.SetVersionTemplate("belay {{.Version}}\n")
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { a.out.help(cmd) })
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	root.PersistentFlags().StringVar(&a.company, "company", "", "the company, by name, prefix or id (BELAY_COMPANY; by default the first)")
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Start here", a.doCommand(), a.demoCommand(), a.openCommand(), a.doctorCommand(), a.loginCommand())
	section("Follow the work", a.inboxCommand(), a.issueCommand(), a.runCommand(), a.approvalCommand(), a.documentCommand(), a.assetCommand())
	section("Equip agents", a.agentCommand(), a.skillCommand(), a.evalCommand(),
		a.connectionCommand(), a.connectorCommand(), a.secretCommand(), a.toolCommand())
	section("Organize a team", a.applyCommand(), a.exportCommand(), a.projectCommand(),
		a.routineCommand(), a.companyCommand(), a.userCommand(), a.tokenCommand(), a.webhookCommand(), a.forgeCommand())
	section("Spend and proof", a.usageCommand(), a.budgetCommand(), a.allowanceCommand(),
		a.priceCommand(), a.verifyCommand(), a.checkpointCommand(), a.publicKeyCommand())
	section("This machine", a.serveCommand(), a.stopCommand(), a.gcCommand(), a.runnerCommand(),
		a.backupCommand(), a.restoreCommand(), a.completionCommand(), a.versionCommand())
	root.SetHelpCommand(helpCommand())
	walk(root, a.markRunning)
	walk(root, addSynonyms)
	walk(root, a.addCompletions)
	return root
}

// Help lists commands in the order in which they are added, which puts the most common first.
func init() { cobra.EnableCommandSorting = false }

// walk calls visit for a command and, recursively, for each of its subcommands.
func walk(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, sub := range command.Commands() {
		walk(sub, visit)
	}
}

// synonyms maps a subcommand's name to its aliases, which are the names that other tools use for the same action.
var synonyms = map[string][]string{"list": {"ls"}, "add": {"create"}, "rm": {"delete", "remove"}}

func addSynonyms(command *cobra.Command) {
	command.Aliases = append(command.Aliases, synonyms[command.Name()]...)
}

func (a *app) markRunning(command *cobra.Command) {
	if run := command.RunE; run != nil {
		command.RunE = func(cmd *cobra.Command, args []string) error {
			a.running = true
			return run(cmd, args)
		}
	}
}

// group makes a command that only holds subcommands. On its own it shows its help.
func group(use, short string, verbs ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: noArgs, RunE: showHelp}
	command.AddCommand(verbs...)
	return command
}

// connected makes a cobra RunE that connects to the server and then calls run.
func (a *app) connected(run func(ctx context.Context, s *session, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.connect(cmd.Context())
		if err != nil {
			return err
		}
		defer s.close()
		return run(cmd.Context(), s, args)
	}
}
