package cli

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/allowlist"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
)

const networkUsage = "allowlist (the default), open or none"

// checkNetworkFlags checks the values of --network and --allow, either of which may be empty.
func checkNetworkFlags(network enum.Network, allow []string) error {
	switch {
	case !slices.Contains([]enum.Network{"", enum.NetworkAllowlist, enum.NetworkOpen, enum.NetworkNone}, network):
		return fault.New(fault.Usage, "--network is %q; use %s", network, networkUsage)
	case len(allow) > 0 && network != "" && network != enum.NetworkAllowlist:
		return fault.New(fault.Usage, "--allow has no effect with --network %s; leave one of them out", network)
	}
	if _, err := allowlist.ParseAll(allow); err != nil {
		return fault.New(fault.Usage, "--allow: %w", err)
	}
	return nil
}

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

	network := flags.String("network", "", networkUsage)
	when("network", func(_ context.Context, _ *session, sandbox *org.SandboxPaths) error {
		sandbox.Network = enum.Network(*network)
		return nil
	})
	allow := flags.StringSlice("allow", nil, "a HOST[:PORT] that it may reach, or localhost:PORT; together they replace all")
	when("allow", func(_ context.Context, _ *session, sandbox *org.SandboxPaths) error {
		sandbox.Allow = *allow
		return checkNetworkFlags(enum.Network(*network), *allow)
	})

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
