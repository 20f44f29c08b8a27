package claude

import (
	"encoding/json"

	"github.com/belay/belay/internal/runner/provider"
)

// builtInTools leaves out sub-agents, the web, and whatever needs a person.
var builtInTools = []string{"Bash", "Read", "Edit", "Write", "Glob", "Grep", "Skill"}

type settings struct {
	Permissions struct {
		Allow []string `json:"allow"`
	} `json:"permissions"`
	Sandbox sandboxSettings `json:"sandbox"`
	*isolation
}

// isolation turns off the features that would give the model input that is not in the pinned context.
type isolation struct {
	NoBundledSkills bool            `json:"disableBundledSkills"`
	NoHooks         bool            `json:"disableAllHooks"`
	AutoMemory      bool            `json:"autoMemoryEnabled"`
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

func settingsFor(run *provider.Run) string {
	var s settings
	s.Permissions.Allow = []string{"mcp__" + ownName, "Bash", "Read", "Glob", "Grep", "Skill"}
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

// mcpConfig returns the value of --mcp-config. Any user can read a command line, so it contains a reference to the
// token's variable, which Claude Code expands, rather than the token.
func mcpConfig(run *provider.Run) string {
	server := mcpServer{Type: "http", URL: run.ToolsURL + "/mcp", Headers: map[string]string{"Authorization": "Bearer ${BELAY_RUN_TOKEN}"}}
	return `{"mcpServers":{"` + ownName + `":` + encode(server) + `}}`
}

func encode(value any) string {
	text, _ := json.Marshal(value) // these are plain structs
	return string(text)
}
