package console

import (
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/route"
)

const (
	latestOnAPage = 10
	// pinnableVersions is how many of a skill's newest versions are offered when assigning the skill to an agent.
	pinnableVersions = 20
)

// program is an agent program that the page for a new agent offers.
type program struct {
	provider enum.Provider
	label    string
	// key is the variable from which the program reads its API key, and install is the command that installs it.
	key, install string
	// binary is the program's name on the PATH.
	binary string
}

var programs = []program{
	{provider: enum.ProviderCodex, label: "Codex", binary: "codex", key: "OPENAI_API_KEY", install: "npm install -g @openai/codex"},
	{
		provider: enum.ProviderClaude, label: "Claude Code", binary: "claude",
		key: "ANTHROPIC_API_KEY", install: "npm install -g @anthropic-ai/claude-code",
	},
	{provider: enum.ProviderACP, label: "Gemini CLI", binary: "gemini", key: "GEMINI_API_KEY", install: "npm install -g @google/gemini-cli"},
	{provider: enum.ProviderCommand, label: "A command"},
}

var providers = []option{
	{string(enum.ProviderCodex), "Codex"},
	{string(enum.ProviderClaude), "Claude Code"},
	{string(enum.ProviderACP), "ACP"},
	{string(enum.ProviderCommand), "Command"},
}

var efforts = []option{
	{"", "Its default"},
	{string(enum.EffortLow), "Low"},
	{string(enum.EffortMedium), "Medium"},
	{string(enum.EffortHigh), "High"},
	{string(enum.EffortXHigh), "Extra high"},
	{string(enum.EffortMax), "Maximum"},
}

func (v *visit) fallbackInWords(agent org.Agent) string {
	var names []string
	for _, entry := range agent.Fallback {
		if entry.Agent != "" {
			names = append(names, v.agentName(entry.Agent))
		} else {
			names = append(names, entry.Model)
		}
	}
	return strings.Join(names, ", then ")
}

// fallbackAgents returns the agents that this person may name as fallbacks. Only the operator may add one.
func fallbackAgents(v *visit, agent org.Agent, others []option) []option {
	return slices.DeleteFunc(slices.Clone(others), func(o option) bool {
		return !v.actor.Operator && !slices.Contains(agent.Fallback, org.Fallback{Agent: o.value})
	})
}

func agentListPage(v *visit) screen {
	return screen{title: "Agents", section: "agents", body: agentListView(v, v.agents())}
}

func newAgentPage(v *visit) screen {
	chosen := programs[max(0, slices.IndexFunc(programs, func(p program) bool { return string(p.provider) == v.query("provider") }))]
	var views []string
	for _, p := range programs {
		views = append(views, p.label, v.url("agents/new?provider=%s", p.provider))
	}
	return screen{title: "New agent", section: "agents", body: newAgentView(v, chosen, views, v.secretOptions())}
}

// agentTab makes the page of one of an agent's tabs.
func agentTab(tab string, load func(*visit, org.Agent) templ.Component) loader {
	return func(v *visit) screen {
		agent := get(v, route.GetAgent.At(v.PathValue("id")))
		v.own("agent", agent.CompanyID)
		return screen{title: agent.Name, section: "agents", body: agentView(v, agent, tab, load(v, agent))}
	}
}

func agentWork(v *visit, agent org.Agent) templ.Component {
	return agentWorkView(v, agent,
		list(v, v.issuesWhere(issue.Filter{AssigneeAgentID: agent.ID}), latestOnAPage),
		list(v, v.runsWhere(run.Filter{AgentID: agent.ID}), latestOnAPage))
}

func agentSettings(v *visit, agent org.Agent) templ.Component {
	var keys []org.Token
	if v.may(route.ListAgentKeys.At(agent.ID).Target) {
		keys = all(v, route.ListAgentKeys.At(agent.ID))
	}
	managers := slices.DeleteFunc(v.agentOptions(), func(o option) bool { return o.value == agent.ID })
	return agentSettingsView(v, agent, managers, keys)
}

// commandField returns the form field for an agent's command, with one argument on each line. If an argument is blank or has
// a line break, the field uses a JSON array instead.
func commandField(command []string) field {
	f := field{
		label: "Command", name: "command", as: asLines, rows: 3, code: true,
		hint: "The program, then each argument on a line of its own. Codex and Claude Code need none.",
	}
	f.value = strings.Join(command, "\n")
	if slices.ContainsFunc(command, func(arg string) bool {
		return strings.TrimSpace(arg) == "" || strings.ContainsAny(arg, "\r\n")
	}) {
		f.as, f.value, f.hint = asJSON, jsonx.Encode(command), "The program and its arguments, as a JSON array."
	}
	return f
}

func secondsField(label, name string, seconds int) field {
	return field{label: label, name: name, value: strconv.Itoa(seconds), as: asNumber, required: true, hint: "In seconds"}
}

func providerLabel(provider enum.Provider) string {
	return labelOf(providers, string(provider), string(provider))
}
