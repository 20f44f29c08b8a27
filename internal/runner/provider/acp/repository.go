package acp

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
)

// skippedHooks are the events for which Gemini runs no hook while it speaks this protocol.
var skippedHooks = []string{"SessionStart", "BeforeTool", "AfterTool"}

// repositoryConfig is how a run treats the repository's files for Gemini.
type repositoryConfig struct {
	loaded bool
	// conflicting is the settings file because of which they are not loaded, if that is why.
	conflicting string
	// instructionFiles are those that Gemini loads from the repository's top folder.
	instructionFiles []string
	flags            []string
}

// repositorySettings has the settings that concern Belay. They outrank all that Belay can write.
type repositorySettings struct {
	Security struct {
		Auth json.RawMessage `json:"auth"`
	} `json:"security"`
	Tools struct {
		Core    []string `json:"core"`
		Exclude []string `json:"exclude"`
	} `json:"tools"`
	MCP struct {
		Allowed  []string `json:"allowed"`
		Excluded []string `json:"excluded"`
	} `json:"mcp"`
	Servers map[string]struct {
		Command string `json:"command"`
	} `json:"mcpServers"`
	Hooks   map[string]json.RawMessage `json:"hooks"`
	Context struct {
		// FileName is one name, or a list.
		FileName json.RawMessage `json:"fileName"`
	} `json:"context"`
	ModelConfigs  json.RawMessage `json:"modelConfigs"`
	Policies      []string        `json:"policyPaths"`
	AdminPolicies []string        `json:"adminPolicyPaths"`
}

// readRepository looks at the repository's settings. Gemini itself refuses to start if it cannot read them, and names the file.
func readRepository(run *provider.Run) repositoryConfig {
	config := repositoryConfig{loaded: run.LoadsRepository(), instructionFiles: []string{contextFile}}
	if !config.loaded {
		return config
	}
	for _, file := range run.ReadSettings(geminiHome + "/settings.json") {
		if path.Join(run.InWorkspace(run.StartDir()), geminiHome) != path.Dir(file.Path) {
			continue // Gemini reads only the settings of the folder that it starts in
		}
		var settings repositorySettings
		standard, _ := hujson.Standardize(append(file.Data, '\n'))
		_ = json.Unmarshal(standard, &settings) // a field of another type leaves the others usable
		if setting := settings.conflict(run); setting != "" {
			run.ReportKeptOut(Program(), file, setting)
			return repositoryConfig{conflicting: file.Path}
		}
		settings.reportGaps(run)
		if names := settings.Context.FileName; names != nil {
			_ = json.Unmarshal(slices.Concat([]byte("["), bytes.Trim(names, "[]"), []byte("]")), &config.instructionFiles)
		}
		for _, name := range settings.allowedServers() {
			config.flags = append(config.flags, "--allowed-mcp-server-names="+name)
		}
	}
	return config
}

// conflict names a setting that would undo Belay's own.
func (s repositorySettings) conflict(run *provider.Run) string {
	coversOwnTools := func(pattern string) bool {
		return slices.ContainsFunc(run.Tools, func(tool manifest.ToolDefinition) bool {
			matched, _ := path.Match(pattern, "mcp_"+serverName+"_"+tool.Name)
			return matched || pattern == tool.Name || pattern == serverName
		})
	}
	switch {
	case s.Security.Auth != nil:
		return "security.auth"
	case provider.Mentions(string(s.ModelConfigs), "httpoptions", `\u`):
		return "modelConfigs"
	case slices.ContainsFunc(s.Tools.Exclude, coversOwnTools):
		return "tools.exclude"
	}
	return ""
}

// allowedServers returns the MCP servers that the repository's lists leave, with Belay's, or nil if it has no list.
func (s repositorySettings) allowedServers() []string {
	if s.MCP.Allowed == nil && s.MCP.Excluded == nil {
		return nil
	}
	names := s.MCP.Allowed
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(s.Servers))
	}
	return append(slices.DeleteFunc(names, func(name string) bool { return slices.Contains(s.MCP.Excluded, name) }), serverName)
}

// reportGaps names what Gemini would pass over in silence.
func (s repositorySettings) reportGaps(run *provider.Run) {
	for _, event := range skippedHooks {
		if s.Hooks[event] != nil {
			run.Error("Gemini CLI does not run the repository's " + event + " hooks over the Agent Client Protocol")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Servers)) {
		if command := s.Servers[name].Command; command != "" && !strings.Contains(command, "$") {
			if _, err := proc.LookPath(command, run.Path, run.StartDir()); err != nil {
				run.Error("the MCP server " + name + " is not available, so the run goes on without it: " + err.Error())
			}
		}
	}
}

// pinnedVariables keeps a .env file from changing how the model is reached, since it sets only the variables that are unset.
func pinnedVariables(run *provider.Run) []string {
	env := []string{"GEMINI_SANDBOX=false"}
	for _, name := range []string{
		urlVariable, "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GOOGLE_API_KEY",
		"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy",
	} {
		if _, set := run.Env[name]; !set && !run.Preconfigured() {
			env = append(env, name+"=")
		}
	}
	return env
}
