package codex

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/runner/provider"
)

// toolsNote is needed because the thread keeps the tools that a run gave it, whose calls Codex's interface refuses.
const toolsNote = "While a person is at the terminal, Belay's tools, such as finish_task, work only through the MCP server belay, " +
	"or in the shell as `belay tool NAME 'JSON'`. A direct call fails. In a later run without that server, call them directly again.\n"

// Interactive resumes the thread in Codex's own interface. It is a provider.Interactive.
func Interactive(run *provider.Run) (launch provider.Command, cleanUp func(), err error) {
	home, err := prepareHome(run)
	if err != nil {
		return launch, func() {}, err
	}
	var relay *refreshRelay
	cleanUp = func() {
		if relay != nil {
			relay.close()
		}
		if !home.isHostHome {
			_ = run.RemoveFolder(homeName) // as at the end of a session
		}
	}
	launch = command(run, home)
	launch.Dir = run.StartDir()
	if home.loginDir != "" {
		if relay, err = startRefreshRelay(run, home.loginDir); err != nil {
			return launch, cleanUp, fmt.Errorf("prepare to refresh Codex's login: %w", err)
		}
		launch.Env = append(launch.Env, relay.env...)
	}
	// What a run gives through the protocol must go on the command line here.
	settings := []string{
		"mcp_servers.belay={url=" + tomlString(run.ToolsURL+"/mcp") +
			`,bearer_token_env_var="BELAY_RUN_TOKEN",default_tools_approval_mode="approve"}`,
	}
	if !home.isHostHome {
		if err := writeInHome(run, "AGENTS.md", []byte(toolsNote)); err != nil {
			return launch, cleanUp, err
		}
	}
	switch {
	case home.APIKey == "":
	case !home.isHostHome:
		settings = append(settings, `cli_auth_credentials_store="file"`)
		login := jsonx.Bytes(map[string]string{"auth_mode": "apikey", KeyVariable: home.APIKey})
		if err := writeInHome(run, loginName, login); err != nil {
			return launch, cleanUp, fmt.Errorf("give Codex its key: %w", err)
		}
	case run.BaseURL(Program()) != "":
		settings = append(settings, "model_providers.belay.requires_openai_auth=false", "model_providers.belay.env_key="+tomlString(KeyVariable))
	default:
		run.Status("Belay writes no key in your home, so Codex asks you to sign in for this session")
	}
	for _, setting := range settings {
		launch.Argv = append(launch.Argv, "-c", setting)
	}
	sandbox := "workspace-write"
	if run.Sandboxed {
		sandbox = "danger-full-access" // Codex's own sandbox cannot start inside Belay's
	}
	launch.Argv[slices.Index(launch.Argv, "app-server")] = "resume"
	launch.Argv = append(launch.Argv, "--no-daemon", "--sandbox", sandbox, "--ask-for-approval", "never", run.Resume.ID)
	return launch, cleanUp, nil
}

// writeInHome writes a file in the folder that prepareHome has just made.
func writeInHome(run *provider.Run, name string, content []byte) error {
	home, err := os.OpenRoot(run.Home)
	if err != nil {
		return err
	}
	defer home.Close()
	return home.WriteFile(filepath.Join(homeName, name), content, 0o600)
}
