package cli

import (
	"context"

	"github.com/belay/belay/internal/control/org"
)

// sandboxFlags declares the flags for an agent's sandbox setting. The API replaces that setting whole, so the parts that no
// flag names are taken from the agent that current returns.
func sandboxFlags(f *form, to **org.SandboxPaths, current func(context.Context, *session) (org.Agent, error)) {
	when := func(flag string, change func(context.Context, *session, *org.SandboxPaths) error) {
		f.when(flag, func(ctx context.Context, s *session) error {
			if *to == nil {
				agent, err := current(ctx, s)
				if err != nil {
					return err
				}
				*to = &agent.Sandbox
			}
			return change(ctx, s, *to)
		})
	}
	flags := f.command.Flags()

	read := flags.StringArray("read", nil, "a path that it may read; --read and --write together replace all")
	write := flags.StringArray("write", nil, "a path that it may write")
	setPaths := func(_ context.Context, _ *session, sandbox *org.SandboxPaths) error {
		sandbox.Read, sandbox.Write = *read, *write
		return nil
	}
	when("read", setPaths)
	when("write", setPaths)

	projects := flags.StringArray("project", nil, "a project that it may see and change besides its issue's; together they replace all")
	when("project", func(ctx context.Context, s *session, sandbox *org.SandboxPaths) error {
		sandbox.Projects = nil
		for _, name := range *projects {
			if name == "" {
				continue
			}
			id, err := projectNoun.id(ctx, s, name)
			if err != nil {
				return err
			}
			sandbox.Projects = append(sandbox.Projects, id)
		}
		return nil
	})
}
