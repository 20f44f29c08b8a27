package claude

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
)

const (
	// ownName names Belay's MCP server, and the plugin that carries the pinned skills.
	ownName = "belay"

	// keyByDescriptor is a shell script that moves the API key from the environment, which the agent's shell commands
	// could read, to file descriptor 3, which Claude Code reads once. It then execs its arguments.
	keyByDescriptor = "key=$" + KeyVariable + "; unset " + KeyVariable + "; exec \"$@\" 3<<END\n$key\nEND"
)

// command returns the command that starts Claude Code. It writes the files that the command refers to into a new
// temporary folder, which no earlier process can have tampered with.
func (s *session) command() (provider.Command, error) {
	run := s.run
	argv := slices.Clone(run.Agent.Command)
	if len(argv) == 0 {
		argv = []string{Program().Command}
	}
	// Check for the program here, because the wrapper shell that passes the key would give a less clear error.
	if _, err := proc.LookPath(argv[0], run.Path, run.Workspace); err != nil {
		return provider.Command{}, err
	}
	dir, err := os.MkdirTemp(run.TempDir, "claude-")
	if err != nil {
		return provider.Command{}, err
	}
	instructions, plugin := filepath.Join(dir, "instructions.md"), filepath.Join(dir, "plugin")
	argv = append(argv, "--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose",
		"--include-partial-messages", "--replay-user-messages", "--permission-mode=dontAsk",
		"--append-system-prompt-file", instructions, "--mcp-config", mcpConfig(run), "--settings", settingsFor(run))
	err = os.WriteFile(instructions, []byte(run.Instructions), 0o600)
	if len(s.skills) > 0 {
		argv = append(argv, "--plugin-dir", plugin)
		err = errors.Join(err, makePlugin(plugin, run.SkillsDir))
	}
	if run.Resume.ID != "" {
		argv = append(argv, "--resume="+s.threadID)
	} else {
		argv = append(argv, "--session-id="+s.threadID)
	}
	if run.Agent.Model != "" {
		argv = append(argv, "--model="+run.Agent.Model)
	}

	command := provider.Command{Env: environment(run)}
	if run.Preconfigured() {
		argv = append(argv, "--setting-sources=user")
	} else {
		argv = append(argv, "--setting-sources=", "--strict-mcp-config", "--tools="+strings.Join(builtInTools, ","))
		command.Write = []string{run.Transcripts}
	}
	if s.signIn.APIKey != "" {
		argv = append([]string{"/bin/sh", "-c", keyByDescriptor, "claude"}, argv...)
		command.Env = append(command.Env, KeyVariable+"="+s.signIn.APIKey, "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR=3")
	} else if run.Agent.Auth == enum.AuthLogin {
		command.Env = append(command.Env, KeyVariable+"=")
	}
	if s.signIn.Login != "" {
		// Claude Code replaces the file when it renews the login, so it needs the folder.
		credentials := credentialsDir(run.LoginDir)
		command.Env = append(command.Env, credentialsVariable+"="+credentials)
		command.Write = append(command.Write, credentials)
	}
	command.Argv = argv
	return command, err
}

func environment(run *provider.Run) []string {
	env := []string{
		"CLAUDE_CODE_TMPDIR=" + run.TempDir,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1",
		// Otherwise Belay's tools are hidden until the model searches for them.
		"ENABLE_TOOL_SEARCH=false",
		// When a background task ends, it would start a turn that Belay has not asked for.
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
	}
	if !run.Preconfigured() {
		// Belay passes on the repository's CLAUDE.md itself.
		env = append(env, "CLAUDE_CONFIG_DIR="+filepath.Join(run.Home, homeName), "CLAUDE_CODE_DISABLE_CLAUDE_MDS=1")
	}
	if baseURL := cmp.Or(run.GatewayURL, run.Agent.BaseURL); baseURL != "" {
		env = append(env, urlVariable+"="+baseURL)
	}
	return env
}

// makePlugin wraps the skills folder in a plugin. That is the only way to give Claude Code skills while its setting
// sources are turned off.
func makePlugin(dir, skillsDir string) error {
	manifest := filepath.Join(dir, ".claude-plugin", "plugin.json")
	return errors.Join(
		os.MkdirAll(filepath.Dir(manifest), 0o700),
		os.WriteFile(manifest, []byte(`{"name":"`+ownName+`"}`), 0o600),
		os.Symlink(skillsDir, filepath.Join(dir, "skills")),
	)
}
