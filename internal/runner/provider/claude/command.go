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

	// dayMillis stands for no limit, since the run has a time limit of its own.
	dayMillis = "86400000"
)

// descriptorVariables name, for a credential's variable, the one that gives a file descriptor in its place.
var descriptorVariables = map[string]string{
	KeyVariable: "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR", oauthVariable: "CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR",
}

// keyByDescriptor returns a shell script that moves a credential from the environment, which the agent's shell commands
// could read, to file descriptor 3, which Claude Code reads once. It then execs its arguments.
func keyByDescriptor(variable string) string {
	return "key=$" + variable + "; unset " + variable + "; exec \"$@\" 3<<END\n$key\nEND"
}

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
	if strings.Contains(argv[0], "/") && !filepath.IsAbs(argv[0]) {
		argv[0] = filepath.Join(run.Workspace, argv[0])
	}
	dir, err := os.MkdirTemp(run.TempDir, "claude-")
	if err != nil {
		return provider.Command{}, err
	}
	argv = append(argv, "--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose",
		"--include-partial-messages", "--include-hook-events", "--replay-user-messages",
		"--permission-mode=acceptEdits", "--permission-prompt-tool=stdio")
	// These are files because any user can read a command line.
	for _, file := range [][2]string{
		{"append-system-prompt-file", run.InstructionsFor(s.repository.loaded, instructionFiles...)},
		{"mcp-config", mcpConfig(run)},
		{"settings", settingsFor(run, s.repository)},
	} {
		argv = append(argv, "--"+file[0]+"="+filepath.Join(dir, file[0]))
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o600))
	}
	plugin := filepath.Join(dir, "plugin")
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
	if run.Agent.Effort != "" {
		argv = append(argv, "--effort="+string(run.Agent.Effort))
	}
	argv = append(argv, s.repository.flags(run)...)

	command := provider.Command{Dir: run.StartDir(), Env: environment(run, s.repository), Read: s.signIn.Files}
	if !run.Preconfigured() {
		command.Write = []string{run.Transcripts}
	}
	if descriptor := descriptorVariables[s.signIn.Variable]; descriptor != "" && s.signIn.APIKey != "" {
		argv = append([]string{"/bin/sh", "-c", keyByDescriptor(s.signIn.Variable), "claude"}, argv...)
		command.Env = append(command.Env, s.signIn.Variable+"="+s.signIn.APIKey, descriptor+"=3")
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

func environment(run *provider.Run, config repositoryConfig) []string {
	env := []string{
		"CLAUDE_CODE_TMPDIR=" + run.TempDir,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1",
		"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
		"BASH_MAX_TIMEOUT_MS=" + cmp.Or(run.Agent.Env["BASH_MAX_TIMEOUT_MS"], dayMillis),
	}
	if !run.Preconfigured() {
		env = append(env, "CLAUDE_CONFIG_DIR="+filepath.Join(run.Home, homeName))
	}
	if managesSignIn(run) {
		env = append(env, "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST=1")
	}
	if !run.Preconfigured() && !config.loaded {
		env = append(env, "CLAUDE_CODE_DISABLE_CLAUDE_MDS=1")
	}
	if baseURL := cmp.Or(run.GatewayURL, run.Agent.BaseURL); baseURL != "" {
		env = append(env, urlVariable+"="+baseURL)
	}
	return env
}

// makePlugin wraps the skills folder in a plugin. That gives the skills names that no skill of the repository can take,
// and works with Claude Code's setting sources off.
func makePlugin(dir, skillsDir string) error {
	manifest := filepath.Join(dir, ".claude-plugin", "plugin.json")
	return errors.Join(
		os.MkdirAll(filepath.Dir(manifest), 0o700),
		os.WriteFile(manifest, []byte(`{"name":"`+ownName+`"}`), 0o600),
		os.Symlink(skillsDir, filepath.Join(dir, "skills")),
	)
}
