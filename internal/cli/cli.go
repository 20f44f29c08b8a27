// Package cli is the command line: a file for each command. It changes data only through the API.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"charm.land/fang/v2"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/fault"
)

// app is what every command shares.
type app struct {
	out, err *printer
	json     bool
	company  string
	demo     bool
	// running is false while the command line is still being read, so an error then is one of usage.
	running bool
}

// Main runs the command line and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks for a clean end; a second one ends the process.
	context.AfterFunc(ctx, stop)

	a := &app{out: newPrinter(os.Stdout), err: newPrinter(os.Stderr)}
	root := a.rootCommand()
	err := fang.Execute(ctx, root, fang.WithVersion(version()), fang.WithoutManpage(), fang.WithErrorHandler(func(io.Writer, fang.Styles, error) {}))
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
		Example: `belay demo
belay do "make the failing test pass"
belay issue diff TASK-1`,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	root.PersistentFlags().StringVar(&a.company, "company", "", "the company, by name, prefix or id (BELAY_COMPANY; by default the first)")
	root.AddCommand(
		a.doCommand(), a.demoCommand(), a.issueCommand(), a.runCommand(), a.skillCommand(), a.agentCommand(), a.applyCommand(), a.exportCommand(),
		a.companyCommand(), a.userCommand(), a.tokenCommand(), a.projectCommand(), a.documentCommand(), a.routineCommand(), a.secretCommand(), a.assetCommand(), a.approvalCommand(), a.connectorCommand(), a.connectionCommand(),
		a.usageCommand(), a.priceCommand(), a.budgetCommand(), a.inboxCommand(), a.webhookCommand(),
		a.verifyCommand(), a.checkpointCommand(), a.publicKeyCommand(),
		a.serveCommand(), a.openCommand(), a.runnerCommand(), a.stopCommand(), a.loginCommand(), a.doctorCommand(), a.toolCommand(), a.versionCommand(),
	)
	a.markRunning(root)
	return root
}

func (a *app) markRunning(command *cobra.Command) {
	if run := command.RunE; run != nil {
		command.RunE = func(cmd *cobra.Command, args []string) error {
			a.running = true
			return run(cmd, args)
		}
	}
	for _, sub := range command.Commands() {
		a.markRunning(sub)
	}
}

// group is a noun with its verbs. An unknown verb is an error, and none shows the help.
func group(use, short string, verbs ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	command.AddCommand(verbs...)
	return command
}

// exactly names the arguments that a command takes when it gets others.
func exactly(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("%s takes %s", cmd.CommandPath(), strings.Join(names, " and "))
		}
		return nil
	}
}

// connected makes a command's body from a function that needs the server.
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
