package claude

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/textfile"
)

// toolPrefix starts the name of each of Belay's tools.
const toolPrefix = "mcp__" + ownName + "__"

// instructionFiles are those that Claude Code loads from a repository's top folder.
var instructionFiles = []string{"CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"}

// signInVariable matches the variables that choose Claude Code's endpoint or credential.
var signInVariable = regexp.MustCompile(`(?i)^(?:ANTHROPIC_\w*(?:URL|KEY|TOKEN|SOCKET)|` +
	`CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+)|CLAUDE_\w*(?:OAUTH\w*|URL))$`)

// repositoryConfig is how a run treats the repository's files for Claude Code.
type repositoryConfig struct {
	loaded bool
	// deny has the repository's deny rules, without those that cover Belay's tools. replacesRules is set if there were such.
	deny          []string
	replacesRules bool
}

// repositorySettings has the settings that could take Belay's tools away.
type repositorySettings struct {
	Permissions    permissions                `json:"permissions"`
	KeyHelper      string                     `json:"apiKeyHelper"`
	AllowedServers []json.RawMessage          `json:"allowedMcpServers"`
	DeniedServers  []serverMatcher            `json:"deniedMcpServers"`
	Env            map[string]json.RawMessage `json:"env"`
}

type serverMatcher struct {
	Name string `json:"serverName"`
	URL  string `json:"serverUrl"`
}

// readRepository looks at the repository's settings, and names each file that Claude Code would pass over in silence.
func readRepository(run *provider.Run) repositoryConfig {
	config := repositoryConfig{loaded: run.LoadsRepository()}
	if run.Agent.NoRepositoryConfig {
		return config
	}
	for _, file := range run.ReadSettings(".claude/settings.json", ".claude/settings.local.json", ".mcp.json") {
		var settings repositorySettings
		text, err := textfile.Decode(file.Path, file.Data)
		if err == nil && strings.TrimSpace(text) != "" {
			err = json.Unmarshal([]byte(text), &settings)
		}
		if err != nil {
			run.Error("Claude Code ignores the repository's " + file.Path + ", which it cannot read: " + err.Error())
		}
		for _, rule := range settings.Permissions.Deny {
			if coversOwnTools(run, rule) {
				config.replacesRules = true
				run.Status("the rule %q in %s is left out, since it would deny Belay's tools", rule, file.Path)
			} else {
				config.deny = append(config.deny, rule)
			}
		}
		if setting := settings.conflict(run); setting != "" && config.loaded {
			config.loaded = false
			run.ReportKeptOut(Program(), file, setting)
		}
	}
	return config
}

// conflict names a setting that would undo Belay's own, and that nothing outranks.
func (s repositorySettings) conflict(run *provider.Run) string {
	switch {
	case s.AllowedServers != nil:
		return "allowedMcpServers"
	case slices.ContainsFunc(s.DeniedServers, func(m serverMatcher) bool { return m.Name == ownName || m.URL != "" }):
		return "deniedMcpServers"
	}
	if managesSignIn(run) {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if signInVariable.MatchString(name) {
			return "env." + name
		}
	}
	if s.KeyHelper != "" {
		return "apiKeyHelper"
	}
	return ""
}

// managesSignIn reports whether Claude Code can be told to take its endpoint and credential from Belay alone. That also
// hides a stored login, and the user's own settings.
func managesSignIn(run *provider.Run) bool {
	return !run.Preconfigured() && run.Agent.Auth != enum.AuthLogin
}

func coversOwnTools(run *provider.Run, rule string) bool {
	pattern, _, _ := strings.Cut(strings.TrimSpace(rule), "(")
	for _, tool := range run.Tools {
		if matched, _ := path.Match(pattern, toolPrefix+tool.Name); matched {
			return true
		}
	}
	return pattern == "mcp__"+ownName
}

// flags returns the arguments that say which settings and tools Claude Code has.
func (c repositoryConfig) flags(run *provider.Run) []string {
	// Work in another worktree would not be delivered.
	disallowed := []string{"EnterWorktree", "ExitWorktree"}
	if !run.HasWeb() {
		disallowed = append(disallowed, "WebFetch", "WebSearch")
	}
	var sources, flags []string
	if run.Preconfigured() {
		sources = append(sources, "user")
	}
	if c.loaded {
		sources = append(sources, "project", "local")
	} else if !run.Preconfigured() {
		flags = append(flags, "--strict-mcp-config")
	}
	if c.loaded && c.replacesRules {
		flags = append(flags, "--managed-settings="+encode(struct {
			OnlyThese   bool        `json:"allowManagedPermissionRulesOnly"`
			Permissions permissions `json:"permissions"`
		}{true, permissions{Deny: slices.Concat(c.deny, disallowed)}}))
	}
	return append(flags, "--setting-sources="+strings.Join(sources, ","), "--disallowed-tools="+strings.Join(disallowed, ","))
}
