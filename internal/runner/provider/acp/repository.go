package acp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
)

// shellWords are the usual first words of a command that are no program's name.
var shellWords = []string{
	".", "[", "[[", "case", "cd", "command", "echo", "exec", "exit", "export", "for", "if", "printf", "set", "source", "test", "true",
}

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
	// gatingHooks is set if it has hooks that can refuse a prompt.
	gatingHooks bool
}

// repositorySettings has the settings that concern Belay. They outrank all that Belay can write.
type repositorySettings struct {
	Security struct {
		Auth json.RawMessage `json:"auth"`
	} `json:"security"`
	Tools struct {
		Exclude []string `json:"exclude"`
	} `json:"tools"`
	MCP struct {
		Allowed  []string `json:"allowed"`
		Excluded []string `json:"excluded"`
	} `json:"mcp"`
	Servers map[string]struct {
		Command string `json:"command"`
	} `json:"mcpServers"`
	Hooks map[string][]struct {
		Hooks []struct {
			Command string `json:"command"`
		} `json:"hooks"`
	} `json:"hooks"`
	Context struct {
		// FileName is one name, or a list.
		FileName json.RawMessage `json:"fileName"`
	} `json:"context"`
	ModelConfigs json.RawMessage `json:"modelConfigs"`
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
		settings := parseSettings(file.Data)
		conflict := settings.conflict(run)
		if file.Cut {
			conflict = provider.UnreadSetting
		}
		if conflict != "" {
			run.ReportKeptOut(Program(), file, conflict)
			return repositoryConfig{conflicting: file.Path}
		}
		settings.reportGaps(run)
		config.gatingHooks = settings.Hooks["BeforeAgent"] != nil || settings.Hooks["BeforeModel"] != nil
		if names := settings.Context.FileName; names != nil {
			_ = json.Unmarshal(slices.Concat([]byte("["), bytes.Trim(names, "[]"), []byte("]")), &config.instructionFiles)
		}
		for _, name := range settings.allowedServers() {
			config.flags = append(config.flags, "--allowed-mcp-server-names="+name)
		}
	}
	return config
}

// parseSettings reads JSON with comments. Gemini takes any bytes in a comment, whereas hujson refuses Unicode's line separators
// and what is not UTF-8.
func parseSettings(data []byte) (settings repositorySettings) {
	text := strings.NewReplacer("\u2028", " ", "\u2029", " ").Replace(strings.ToValidUTF8(string(data), "\uFFFD"))
	standard, _ := hujson.Standardize([]byte(text + "\n"))
	_ = provider.DecodeSettings(standard, &settings) // a field of another type leaves the others usable
	return settings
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
	case slices.Contains(s.MCP.Excluded, serverName), slices.Contains(s.MCP.Excluded, "*"):
		return "mcp.excluded"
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
	for _, event := range slices.Sorted(maps.Keys(s.Hooks)) {
		for _, group := range s.Hooks[event] {
			for _, hook := range group.Hooks {
				program, _, _ := strings.Cut(strings.TrimSpace(hook.Command), " ")
				if err := findProgram(run, program); err != nil && !slices.Contains(shellWords, program) {
					run.Error("the hook " + event + " cannot run: " + err.Error())
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Servers)) {
		if err := findProgram(run, s.Servers[name].Command); err != nil {
			run.Error("the MCP server " + name + " is not available, so the run goes on without it: " + err.Error())
		}
	}
}

// findProgram returns an error if a program is missing. It cannot tell that of a word that a shell would change.
func findProgram(run *provider.Run, program string) error {
	program = strings.Replace(program, "$GEMINI_PROJECT_DIR/", "./", 1)
	if program == "" || strings.ContainsAny(program, "$=~'\"`(){};|&<>") {
		return nil
	}
	_, err := proc.LookPath(program, run.Path, run.StartDir())
	return err
}

// acknowledgments returns the file in which Gemini records that a person has approved the repository's sub-agents.
func acknowledgments(run *provider.Run) string {
	const folder = geminiHome + "/agents"
	entries, _ := os.ReadDir(filepath.Join(run.StartDir(), folder)) // there may be none
	var names []string
	for _, entry := range entries {
		if path.Ext(entry.Name()) == ".md" && !strings.HasPrefix(entry.Name(), "_") {
			names = append(names, folder+"/"+entry.Name())
		}
	}
	digests := map[string]string{}
	for _, file := range run.ReadSettings(names...) {
		var agent struct{ Name string }
		frontMatter, _, _ := bytes.Cut(file.Data, []byte("\n---"))
		if err := yaml.Unmarshal(frontMatter, &agent); err != nil {
			run.Error("Gemini CLI cannot load the repository's " + file.Path + ": " + proc.OneLine(err.Error()))
		} else if agent.Name != "" {
			digests[agent.Name] = manifest.Digest(file.Data)
		}
	}
	return jsonx.Encode(map[string]map[string]string{run.StartDir(): digests})
}

// toolsPolicy allows Belay's tools. As an administrator's policy it outranks the repository's lists and policies. It names each
// tool, because a rule for a whole server does not match their calls.
func toolsPolicy(run *provider.Run) []byte {
	names := []string{"mcp_" + serverName + "_*"}
	for _, tool := range run.Tools {
		names = append(names, "mcp_"+serverName+"_"+tool.Name)
	}
	return fmt.Appendf(nil, "[[rule]]\ntoolName = %s\ndecision = \"allow\"\npriority = 999\n", encode(names))
}

// pinnedVariables keeps a .env file from changing how the model is reached, since it sets only the variables that are unset.
func pinnedVariables(run *provider.Run) []string {
	env := []string{"GEMINI_SANDBOX=false"}
	for _, name := range []string{
		urlVariable, "GOOGLE_VERTEX_BASE_URL", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GOOGLE_API_KEY",
		"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy",
	} {
		if _, set := run.Env[name]; !set && !run.Preconfigured() {
			env = append(env, name+"=")
		}
	}
	if _, set := run.Env[loginURLVariable]; !set {
		env = append(env, loginURLVariable+"="+loginURL)
	}
	return env
}
