package cli

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// agentRequest holds the flags of belay do that select and configure the agent.
type agentRequest struct {
	name, model, baseURL string
	provider             enum.Provider
	effort               enum.Effort
	network              enum.Network
	skills, argv, allow  []string
	// readable lists the files in argv that are not in the workspace, which the sandbox must let the agent read.
	readable []string
}

const effortUsage = "how much the model reasons: low, medium, high, xhigh or max"

func (r *agentRequest) validate() error {
	switch {
	case !slices.Contains([]enum.Effort{"", enum.EffortLow, enum.EffortMedium, enum.EffortHigh, enum.EffortXHigh, enum.EffortMax}, r.effort):
		return fault.New(fault.Usage, "--effort is %q; use low, medium, high, xhigh or max", r.effort)
	case r.provider != "" && r.provider != enum.ProviderCommand && !slices.Contains(providerNames(), string(r.provider)):
		return fault.New(fault.Usage, "--provider is %q; use one of %s, or give a command after --",
			r.provider, strings.Join(providerNames(), ", "))
	case r.provider == "" && len(r.argv) > 0:
		r.provider = enum.ProviderCommand
	case r.provider == enum.ProviderCommand && len(r.argv) == 0 && r.name == "":
		return fault.New(fault.Usage, "--provider command needs the command, as in: belay do TASK -- ./agent.sh")
	}
	return checkNetworkFlags(r.network, r.allow)
}

// locateFiles rewrites the file paths in argv so that they work from the workspace. A relative path to a committed file is
// made to refer to the workspace's copy. Any other path is made absolute and added to r.readable, so that the sandbox lets
// the agent read it.
func (r *agentRequest) locateFiles(ctx context.Context, dir string, repo checkout) {
	for i, arg := range r.argv {
		path := arg
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, arg)
		}
		resolved, err := filepath.EvalSymlinks(path)
		if info, statErr := os.Stat(path); err != nil || statErr != nil || !info.Mode().IsRegular() || i == 0 && !strings.Contains(arg, "/") {
			continue
		}
		inRepo, err := filepath.Rel(repo.top, resolved)
		switch {
		case err != nil || filepath.IsAbs(arg) || !filepath.IsLocal(inRepo) || !repo.committed(ctx, inRepo):
			r.argv[i], r.readable = path, append(r.readable, resolved)
		case inRepo != filepath.Clean(arg):
			r.argv[i] = "./" + inRepo
		}
	}
}

// prepareAgent finds or creates the agent for a task, and sets up its API key and skills. If --agent names the agent, the
// other flags change that agent permanently. Otherwise the flags apply to this task only: they select a variant, which is a
// separate copy of the agent that would have been used, so that concurrent tasks never change each other's settings.
func (s *session) prepareAgent(ctx context.Context, r agentRequest, assigneeID *string) (org.Agent, error) {
	agents, err := listIn(ctx, s, route.ListAgents, client.All)
	if err != nil {
		return org.Agent{}, err
	}
	find := func(nameOrID string) org.Agent {
		// If no agent matches, this is the zero value, and the agent is created later.
		agent, _ := pick(agents, "agent", nameOrID, agentNames)
		return agent
	}
	base := find(cmp.Or(r.name, ptr.Value(assigneeID)))
	if r.provider == "" && base.ID == "" {
		if r.provider, err = s.pickProvider(agents); err != nil {
			return org.Agent{}, err
		}
	}
	if r.name == "" && r.provider != "" && r.provider != base.Provider {
		base = find(string(r.provider))
	}
	want := r.applyTo(base)
	if base.ID != "" && want.Provider != base.Provider {
		// Changing the provider would hand this agent's keys to another program.
		return base, fault.New(fault.Usage, "the agent %s runs %s, not %s; choose another name with --agent",
			base.Name, base.Provider, want.Provider)
	}
	// A base URL from the environment never changes the endpoint of an agent that the user named, or that the issue is assigned to.
	chosen := base.ID != "" && (r.name != "" || base.ID == ptr.Value(assigneeID))
	choice := endpointChoice{previous: base.BaseURL, byFlag: r.baseURL != "", followShell: !chosen}
	if err := s.prepareProvider(ctx, &want.Settings, choice); err != nil {
		return org.Agent{}, err
	}
	if len(r.skills) > 0 && want.HomeMode == enum.HomePreconfigured {
		return base, fault.New(fault.Usage,
			"the agent %s is preconfigured, so it gets no skill from Belay; leave --skill out, or choose another agent", base.Name)
	}
	added, err := s.importSkills(ctx, r.skills)
	if err != nil {
		return org.Agent{}, err
	}

	target := base
	differs := r.changesNetwork(base) || len(added) > 0 || len(r.argv) > 0 ||
		want.Model != base.Model || want.BaseURL != base.BaseURL || want.Effort != base.Effort
	if r.name == "" && differs {
		want.Name = variantName(base, want, added, r.changesNetwork(base))
		target = find(want.Name)
		// Another agent would not keep to a network that was chosen for this task.
		want.Fallback = slices.DeleteFunc(slices.Clone(want.Fallback), func(entry org.Fallback) bool {
			return entry.Agent != "" && (r.changesNetwork(base) || entry.Agent == target.ID)
		})
	}
	if target.ID != "" && target.Status != enum.AgentActive {
		return target, fault.New(fault.Conflict, "the agent %s is %s; resume it, or choose another with --agent", target.Name, target.Status)
	}
	agent, err := s.saveAgent(ctx, target, want)
	if err != nil {
		return agent, err
	}
	if target.ID == "" && r.name != "" {
		s.app.err.styled(dim, "Created the agent %s.", agent.Name)
	}
	if err := s.copyInstructions(ctx, base.ID, agent.ID); err != nil {
		return agent, err
	}
	return agent, s.giveSkills(ctx, base.ID, agent.ID, added)
}

func agentNames(agent org.Agent) []string { return []string{agent.ID, agent.Name} }

// applyTo returns base with the flags' settings applied. If base is the zero value, it starts from the defaults.
func (r agentRequest) applyTo(base org.Agent) org.Agent {
	want := base
	if base.ID == "" {
		want = org.DefaultAgent()
	}
	want.Provider = cmp.Or(r.provider, base.Provider)
	want.Name = cmp.Or(base.Name, r.name, string(want.Provider))
	want.Model, want.BaseURL = cmp.Or(r.model, base.Model), cmp.Or(r.baseURL, base.BaseURL)
	want.Effort = cmp.Or(r.effort, base.Effort)
	if len(r.argv) > 0 || base.ID == "" {
		want.Command = append([]string{}, r.argv...)
	}
	want.Sandbox.Read = slices.Compact(slices.Sorted(slices.Values(slices.Concat(base.Sandbox.Read, r.readable))))
	want.Sandbox.Network, want.Sandbox.Allow = cmp.Or(r.network, want.Sandbox.Network), slices.Clone(base.Sandbox.Allow)
	for _, entry := range r.allow {
		if !slices.Contains(want.Sandbox.Allow, entry) {
			want.Sandbox.Allow = append(want.Sandbox.Allow, entry)
		}
	}
	want.Env = map[string]org.EnvValue{}
	maps.Copy(want.Env, base.Env)
	return want
}

// changesNetwork reports whether the flags give a task another network than base's.
func (r agentRequest) changesNetwork(base org.Agent) bool {
	have, want := base.Sandbox.WithDefaults(), r.applyTo(base).Sandbox
	return want.Network != have.Network || len(want.Allow) != len(have.Allow)
}

// variantName derives a name from the base agent and the flags, so the same flags reuse the same variant.
func variantName(base, want org.Agent, skills []skill.Assignment, ownNetwork bool) string {
	parts := slices.Concat([]string{cmp.Or(base.Name, string(want.Provider)), want.Model, want.BaseURL}, want.Command)
	if want.Effort != "" {
		parts = append(parts, "effort", string(want.Effort))
	}
	if ownNetwork {
		parts = append(append(parts, string(want.Sandbox.Network)), want.Sandbox.Allow...)
	}
	for _, added := range skills {
		parts = append(parts, added.Key, ptr.Value(added.VersionID))
	}
	return string(want.Provider) + "-" + manifest.Digest([]byte(strings.Join(parts, "\x00")))[:6]
}

// saveAgent creates the agent want if current is the zero value. Otherwise it updates current, if its settings differ from
// those of want.
func (s *session) saveAgent(ctx context.Context, current, want org.Agent) (org.Agent, error) {
	fields := workingFields(want)
	switch {
	case current.ID == "":
		return sendIn(ctx, s, route.CreateAgent, org.AgentDraft{Name: want.Name, AgentFields: fields})
	case jsonx.Encode(workingFields(current)) == jsonx.Encode(fields):
		return current, nil
	default:
		return client.Send(ctx, s.Client, route.UpdateAgent.At(current.ID), org.AgentPatch{AgentFields: fields})
	}
}

// workingFields returns an agent's fields without its role, title and manager, which a variant does not inherit.
func workingFields(agent org.Agent) org.AgentFields {
	fields := jsonx.Convert[org.AgentFields](agent)
	fields.Role, fields.Title, fields.ReportsTo = nil, nil, jsonx.Clearable{}
	return fields
}

func (s *session) copyInstructions(ctx context.Context, fromID, toID string) error {
	if fromID == "" || fromID == toID {
		return nil
	}
	from, err := client.Call(ctx, s.Client, route.GetInstructions.At(fromID))
	if err != nil {
		return err
	}
	to, err := client.Call(ctx, s.Client, route.GetInstructions.At(toID))
	if err != nil || from.EntryPath == to.EntryPath && maps.Equal(from.Files, to.Files) && ptr.Value(from.Source) == ptr.Value(to.Source) {
		return err
	}
	draft := org.InstructionsDraft{EntryPath: from.EntryPath, Source: ptr.Value(from.Source)}
	if draft.Source == "" {
		draft.Files, draft.Executable = from.Files, from.Executable
	}
	_, err = client.Send(ctx, s.Client, route.PutInstructions.At(toID), draft)
	return err
}
