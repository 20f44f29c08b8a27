package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/route"
)

func (a *app) toolCommand() *cobra.Command {
	var callID string
	command := &cobra.Command{
		Use:   "tool [NAME] [JSON]",
		Short: "Call one of Belay's tools from inside a run",
		Long: "Call a tool and print its result. A refusal prints its error body and exits with 1. " +
			"With no name, list the run's tools. JSON may be - for stdin.",
		Args: between(0, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if os.Getenv("BELAY_TOOLS_URL") == "" {
				return fault.New(fault.Usage, "belay tool works only inside a run; try it in an agent: belay do TASK -- ./agent.sh")
			}
			tools := client.New(os.Getenv("BELAY_TOOLS_URL"), os.Getenv("BELAY_RUN_TOKEN"))
			if len(args) == 0 {
				return a.listTools(cmd.Context(), tools)
			}
			return a.callTool(cmd.Context(), tools, callID, args[0], append(args, "{}")[1])
		},
	}
	command.Flags().StringVar(&callID, "call-id", "", "name the call, so that repeating it changes nothing")
	return command
}

func (a *app) listTools(ctx context.Context, tools *client.Client) error {
	definitions, err := client.Call(ctx, tools, route.ListTools.At())
	if err != nil {
		return err
	}
	return printList(a, definitions, "This run has no tools.", []string{"NAME", "DESCRIPTION"},
		func(t manifest.ToolDefinition) []string { return []string{t.Name, t.Description} })
}

func (a *app) callTool(ctx context.Context, tools *client.Client, callID, name, text string) (err error) {
	if text, err = textOrStdin(text); err != nil {
		return err
	}
	arguments := []byte(text)
	if !json.Valid(arguments) {
		return fault.New(fault.Usage, `the arguments are not valid JSON; quote them as one object, such as '{"body": "text"}'`)
	}
	result, err := client.Send(ctx, tools, route.CallTool.At(name), route.ToolCall{CallID: callID, Arguments: arguments})
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return errors.Join(err, a.out.json(refusal))
	}
	if err != nil {
		return err
	}
	return a.out.json(result)
}
