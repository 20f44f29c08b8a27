package claude

import (
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/textfile"
)

const (
	// toolPrefix starts the name of each of Belay's tools.
	toolPrefix     = "mcp__" + ownName + "__"
	sharedSettings = ".claude/settings.json"
)

// pathRule matches a permission rule about files.
var pathRule = regexp.MustCompile(`^(Read|Edit|Write)\((.+)\)$`)

// patternSyntax matches the characters that a rule does not take literally.
var patternSyntax = regexp.MustCompile(`[][*\\]`)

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
	Servers        map[string]json.RawMessage `json:"mcpServers"`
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
	var servers, broadRules []string
	for _, file := range run.ReadSettings(sharedSettings, ".claude/settings.local.json", ".mcp.json") {
		settings, err := parseSettings(file)
		conflict := settings.conflict(run)
		if file.Cut {
			conflict = provider.UnreadSetting
		}
		if file.Cut && !config.loaded {
			run.Error("Belay does not read the repository's " + file.Path + ", which is over 1 MiB, and passes on no deny rule from it")
		} else if !file.Cut && err != nil {
			run.Error("Claude Code ignores the repository's " + file.Path + ", which it cannot read: " + err.Error())
		}
		servers = slices.AppendSeq(servers, maps.Keys(settings.Servers))
		for _, rule := range settings.Permissions.Deny {
			if coversOwnTools(run, rule) {
				broadRules = append(broadRules, rule)
				run.Status("the rule %q in %s would deny Belay's tools, so it holds only for the repository's own MCP servers", rule, file.Path)
			} else {
				config.deny = append(config.deny, anchored(rule, filepath.Join(run.Workspace, path.Dir(path.Dir(file.Path))))...)
			}
		}
		if file.Path == sharedSettings && run.StartDir() != run.Workspace && !file.Cut {
			run.Status("Claude Code starts in %s, where it does not load the top %s; Belay passes on its deny rules", run.StartFolder, file.Path)
		} else if conflict != "" && config.loaded {
			config.loaded = false
			run.ReportKeptOut(Program(), file, conflict)
		}
	}
	config.replacesRules = len(broadRules) > 0
	for _, server := range servers {
		if server != ownName && slices.ContainsFunc(broadRules, func(rule string) bool { return covers(rule, "mcp__"+server+"__") }) {
			config.deny = append(config.deny, "mcp__"+server)
		}
	}
	return config
}

func parseSettings(file provider.SettingsFile) (settings repositorySettings, err error) {
	text, err := textfile.Decode(file.Path, file.Data)
	if err == nil && strings.TrimSpace(text) != "" {
		err = provider.DecodeSettings([]byte(text), &settings)
	}
	return settings, err
}

// anchored returns a deny rule and, if it has a relative path, the same rule for that path in folder. Belay's own settings
// would give the path another base than the repository's file does.
func anchored(rule, folder string) []string {
	match := pathRule.FindStringSubmatch(rule)
	if match == nil || strings.HasPrefix(match[2], "//") || strings.HasPrefix(match[2], "~") {
		return []string{rule}
	}
	pattern := match[2]
	if !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
		pattern = "**/" + pattern // as in a .gitignore, a bare name holds at any depth
	}
	// A wildcard, unlike a backslash, means the same to each of Claude Code's layers of unescaping.
	return []string{rule, match[1] + "(/" + path.Join(patternSyntax.ReplaceAllString(folder, "?"), pattern) + ")"}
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
	return strings.TrimSpace(rule) == "mcp__"+ownName ||
		slices.ContainsFunc(run.Tools, func(tool manifest.ToolDefinition) bool { return covers(rule, toolPrefix+tool.Name) })
}

func covers(rule, tool string) bool {
	pattern, _, _ := strings.Cut(strings.TrimSpace(rule), "(")
	matched, _ := path.Match(pattern, tool)
	return matched
}

// flags returns the arguments that say which settings and tools Claude Code has.
func (c repositoryConfig) flags(run *provider.Run) []string {
	// Work in another worktree would not be delivered, and the run would be over before a scheduled turn.
	disallowed := []string{"EnterWorktree", "ExitWorktree", "ScheduleWakeup", "CronCreate", "CronDelete", "CronList"}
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
