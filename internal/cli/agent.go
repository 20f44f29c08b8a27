package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/server"
)

var agentNoun = noun[org.Agent]{
	singular: "agent", plural: "agents", names: agentNames, header: []string{"NAME", "STATUS", "PROVIDER", "MODEL", "ROLE"},
	listRoute: route.ListAgents, getRoute: route.GetAgent,
	row: func(a org.Agent) []string {
		return []string{a.Name, string(a.Status), string(a.Provider), a.Model, a.Role}
	},
	details: func(a org.Agent) []string {
		return []string{
			"Title", a.Title, "Command", strings.Join(a.Command, " "), "Endpoint",
			a.BaseURL, "Env", strings.Join(slices.Sorted(maps.Keys(a.Env)), ", "),
			"Auth", string(a.Auth), "Home", string(a.HomeMode), "Working copy", string(a.WorkingCopy), "API tools", fmt.Sprint(a.APITools),
			"Runner labels", labelsText(a.RunnerLabels), "Reads", strings.Join(a.Sandbox.Read, ", "), "Writes", strings.Join(a.Sandbox.Write, ", "),
			"Network", string(a.Sandbox.Network), "Hosts", strings.Join(a.Sandbox.Allow, ", "),
			"Effort", string(a.Effort), "Repository's config", fmt.Sprint(a.RepositoryConfig),
			"Limits", fmt.Sprintf("%d s in all, %d s silent", a.TimeoutSeconds, a.SilenceSeconds),
		}
	},
	related: func(ctx context.Context, s *session, a org.Agent) []string {
		var names []string
		for _, id := range a.Sandbox.Projects {
			names = append(names, projectNoun.nameOf(ctx, s, &id))
		}
		return []string{"Other projects", strings.Join(names, ", "), "Fallback", s.fallbackInWords(ctx, a.Fallback)}
	},
}

func (a *app) agentCommand() *cobra.Command {
	n := agentNoun
	var draft org.AgentDraft
	var patch org.AgentPatch
	add := addCommand(a, n, route.CreateAgent, &draft.Name, &draft, func(f *form) {
		agentFlags(f, &draft.AgentFields)
		sandboxFlags(f, &draft.Sandbox, func(context.Context, *session) (org.Agent, error) { return org.DefaultAgent(), nil })
	})
	edit := editCommand(a, n, route.UpdateAgent, &patch, func(f *form) {
		f.text(&patch.Name, "name", "its new name")
		agentFlags(f, &patch.AgentFields)
		sandboxFlags(f, &patch.Sandbox, func(ctx context.Context, s *session) (org.Agent, error) {
			return n.find(ctx, s, f.command.Flags().Arg(0))
		})
	})
	command := group("agent", "Manage agents", n.list(a), n.show(a), withArgv(add),
		withArgv(edit), n.rm(a, route.DeleteAgent), a.agentInstructions(),
		n.action(a, route.PauseAgent, "pause", "Paused", "Cancel an agent's runs, and start none until it is resumed"),
		n.action(a, route.ResumeAgent, "resume", "Resumed", "Let a paused agent work again"),
		n.action(a, route.TerminateAgent, "terminate", "Terminated", "Retire an agent for good"))
	command.AddCommand(a.grantVerbs()...)
	return command
}

// withArgv lets a command take an agent's argv after --, which it stores in the hidden flag --command.
func withArgv(command *cobra.Command) *cobra.Command {
	check := command.Args
	command.Use += " [-- ARGV...]"
	command.Args = func(cmd *cobra.Command, args []string) error {
		dash := cmd.ArgsLenAtDash()
		if dash < 0 {
			return check(cmd, args)
		}
		for _, arg := range args[dash:] {
			if err := cmd.Flags().Set("command", arg); err != nil {
				return err
			}
		}
		return check(cmd, args[:dash])
	}
	return command
}

func agentFlags(f *form, to *org.AgentFields) {
	flags := f.command.Flags()
	named(f, &to.Provider, "provider", "codex, claude, acp or command")
	f.text(&to.Model, "model", "the model")
	named(f, &to.Effort, "effort", effortUsage+"; empty for the program's default")
	f.boolean(&to.RepositoryConfig, "repository-config", "load what the repository has committed for agents (by default true)")
	fallbackFlag(f, &to.Fallback)
	f.text(&to.BaseURL, "base-url", "the model's endpoint, if not the vendor's")
	f.text(&to.Role, "role", "its kind of work")
	f.text(&to.Title, "title", "its title")
	f.clearable(&to.ReportsTo, "reports-to", "the agent that it reports to", agentNoun.id)
	named(f, &to.Auth, "auth", "api_key, direct_key or login")
	named(f, &to.HomeMode, "home-mode", "isolated or preconfigured")
	named(f, &to.WorkingCopy, "working-copy", "none, entry or files")
	f.boolean(&to.APITools, "api-tools", "give it search_api, call_api and hire_agent (by default true)")
	f.boolean(&to.WakeOnDemand, "wake-on-demand", "let comments and answers wake it (by default true)")
	f.number(&to.TimeoutSeconds, "timeout", "the seconds that a run may take")
	f.number(&to.SilenceSeconds, "silence", "the seconds that a run may be silent")
	optional(f, &to.Command, "command", flags.StringArray("command", nil, ""))
	_ = flags.MarkHidden("command")

	labels := flags.StringArray("runner-label", nil, "a label that its runner must have, as KEY=VALUE; together they replace all")
	f.when("runner-label", func(context.Context, *session) error {
		parsed, err := server.ParseLabels(*labels)
		to.RunnerLabels = &parsed
		return err
	})

	texts := flags.StringArray("env", nil, "a variable, as NAME=TEXT; --env and --secret together replace all")
	secrets := flags.StringArray("secret", nil, "a variable from a secret, as NAME=KEY or just KEY")
	setEnv := func(context.Context, *session) error {
		env, err := envOf(*texts, *secrets)
		to.Env = &env
		return err
	}
	f.when("env", setEnv)
	f.when("secret", setEnv)
}

func envOf(texts, secrets []string) (map[string]org.EnvValue, error) {
	env := map[string]org.EnvValue{}
	for _, entry := range texts {
		name, text, found := strings.Cut(entry, "=")
		if found {
			env[name] = org.EnvValue{Text: text}
		} else if entry != "" {
			return nil, fault.New(fault.Usage, "--env takes NAME=TEXT")
		}
	}
	for _, entry := range secrets {
		name, key, found := strings.Cut(entry, "=")
		if !found {
			key = name
		}
		env[name] = org.EnvValue{Secret: key}
	}
	return env, nil
}

var approvalNoun = noun[connection.Approval]{
	singular: "approval", plural: "approvals", header: []string{"APPROVAL", "STATUS", "ASKED", "FOR"},
	listRoute: route.ListApprovals, getRoute: route.GetApproval,
	names: func(r connection.Approval) []string { return []string{r.ID, shortID(r.ID)} },
	row: func(r connection.Approval) []string {
		status := string(r.Status)
		if r.Scope != enum.ApproveCall {
			status += " (" + string(r.Scope) + ")"
		}
		return []string{shortID(r.ID), status, when(r.CreatedAt), r.Summary}
	},
	details: func(r connection.Approval) []string {
		if r.ToolCall == nil {
			return nil
		}
		return []string{"Tool", r.ToolCall.Tool, "Arguments", string(r.ToolCall.Arguments)}
	},
}

func (a *app) approvalCommand() *cobra.Command {
	n := approvalNoun
	var scope string
	approve := n.on(a, "approve", "Grant a request", func(ctx context.Context, s *session, item connection.Approval) error {
		at := route.Approve.Where(connection.ApprovalScopeQuery{Scope: enum.ApprovalScope(scope)})
		return sendChange(ctx, s, n, "Granted", at.At(item.ID), route.None{})
	})
	approve.Flags().StringVar(&scope, "scope", "",
		"call, the default; issue, for this tool on this issue; or always, for this tool from now on")
	return group("approval", "Decide on what agents have asked for", n.list(a), n.show(a), approve,
		n.action(a, route.RejectApproval, "reject", "Refused", "Refuse a request"),
		n.action(a, route.RevokeApproval, "revoke", "Revoked", "Make a tool's later calls ask again"))
}
