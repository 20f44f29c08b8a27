package claude

import (
	"cmp"
	"encoding/json"

	"github.com/belay/belay/internal/runner/provider"
)

// pinnedVariables keep the run's values whatever a settings file says, since they decide how the model and the tools are reached.
var pinnedVariables = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"BELAY_TOOLS_URL", "BELAY_RUN_TOKEN",
}

// settings outrank the repository's and the user's.
type settings struct {
	Permissions permissions       `json:"permissions"`
	Sandbox     sandboxSettings   `json:"sandbox"`
	Env         map[string]string `json:"env"`
	// Agent is empty, because a main agent's own list of tools would leave Belay's out.
	Agent string `json:"agent"`
	// NoFetchPreflight spares WebFetch a question to Anthropic, which the sandbox does not reach.
	NoFetchPreflight bool  `json:"skipWebFetchPreflight"`
	AutoMemory       *bool `json:"autoMemoryEnabled,omitempty"`
	*isolation
}

type permissions struct {
	Allow []string `json:"allow,omitempty"`
	Deny  []string `json:"deny,omitempty"`
}

// isolation turns off the features that would give the model input that is not in the pinned context.
type isolation struct {
	NoBundledSkills bool            `json:"disableBundledSkills"`
	NoHooks         bool            `json:"disableAllHooks"`
	Plugins         map[string]bool `json:"enabledPlugins"`
}

type sandboxSettings struct {
	Enabled     bool `json:"enabled"`
	Unsandboxed bool `json:"allowUnsandboxedCommands"`
	Files       struct {
		Write []string `json:"allowWrite,omitempty"`
	} `json:"filesystem"`
	Network struct {
		Domains  []string `json:"allowedDomains,omitempty"`
		Loopback bool     `json:"allowLocalBinding"`
	} `json:"network"`
}

func settingsFor(run *provider.Run, config repositoryConfig) string {
	// With tool search, Belay's tools would be hidden until the model looks for them.
	s := settings{NoFetchPreflight: true, Env: map[string]string{"ENABLE_TOOL_SEARCH": "false"}}
	s.Env["MCP_TOOL_TIMEOUT"] = cmp.Or(run.Agent.Env["MCP_TOOL_TIMEOUT"], dayMillis)
	for _, name := range pinnedVariables {
		if value, set := run.Env[name]; set || !run.Preconfigured() {
			s.Env[name] = value
		}
	}
	s.Permissions.Allow = []string{"mcp__" + ownName, "Bash", "Read", "Glob", "Grep", "Skill", "WebFetch", "WebSearch"}
	s.Permissions.Deny = config.deny
	if run.Sandboxed {
		s.Permissions.Allow = append(s.Permissions.Allow, "Edit", "Write")
	} else {
		// Claude Code's sandbox covers only the shell, so the file tools are limited by permission rules. In a rule, an
		// absolute path starts with two slashes.
		for _, path := range run.Writable() {
			s.Permissions.Allow = append(s.Permissions.Allow, "Edit(/"+path+"/**)")
		}
		s.Sandbox.Enabled = run.CanSandboxItself(Program(), "bwrap", "socat")
		s.Sandbox.Files.Write = run.Writable()
		s.Sandbox.Network.Domains, s.Sandbox.Network.Loopback = []string{"*"}, true
	}
	if !run.Preconfigured() {
		s.AutoMemory = new(false)
	}
	if !run.Preconfigured() && !config.loaded {
		s.isolation = &isolation{NoBundledSkills: true, NoHooks: true, Plugins: map[string]bool{
			"cc-plugin-agents-md@builtin": false, "cc-plugin-plugin-authoring@builtin": false,
		}}
	}
	return encode(s)
}

type mcpServer struct {
	Type    string            `json:"type"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
}

func mcpConfig(run *provider.Run) string {
	server := mcpServer{Type: "http", URL: run.ToolsURL + "/mcp", Headers: map[string]string{"Authorization": "Bearer " + run.Token}}
	return `{"mcpServers":{"` + ownName + `":` + encode(server) + `}}`
}

func encode(value any) string {
	text, _ := json.Marshal(value) // these are plain structs
	return string(text)
}
