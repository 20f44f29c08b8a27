package acp

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/runner/provider"
)

// Interactive resumes the thread in Gemini CLI's own interface. It is a provider.Interactive.
func Interactive(run *provider.Run) (command provider.Command, cleanUp func(), err error) {
	cleanUp = func() {}
	g := &gemini{run: run, repository: readRepository(run)}
	text, err := briefing(run, g.instructions())
	if err != nil {
		return command, cleanUp, err
	}
	if command, err = g.prepare(text); err != nil {
		return command, cleanUp, err
	}
	command.Argv = slices.DeleteFunc(command.Argv, func(argument string) bool { return argument == "--acp" })
	command.Argv = append(command.Argv, "--resume="+run.Resume.ID)
	if run.Sandboxed {
		command.Argv = append(command.Argv, "--approval-mode=yolo") // as in a run, the sandbox is the boundary
	}
	// A run gives the key and the tools through the protocol.
	command.Env = append(command.Env, KeyVariable+"="+g.signIn.APIKey)
	if run.Preconfigured() {
		run.Status("Belay writes no settings in your home, so Gemini CLI has Belay's tools only as `belay tool` in its shell")
	} else if g.bridge == "" {
		err = addToolServer(run)
	}
	return command, cleanUp, err
}

// addToolServer adds Belay's MCP server to the settings that prepare has just written.
func addToolServer(run *provider.Run) error {
	home, err := os.OpenRoot(run.Home)
	if err != nil {
		return err
	}
	defer home.Close()
	path := filepath.Join(geminiHome, "settings.json")
	text, err := home.ReadFile(path)
	if err != nil {
		return err
	}
	var settings map[string]json.RawMessage
	if err := json.Unmarshal(text, &settings); err != nil {
		return err
	}
	type server struct {
		URL     string            `json:"httpUrl"`
		Headers map[string]string `json:"headers"`
		Trust   bool              `json:"trust"`
	}
	settings["mcpServers"] = jsonx.Bytes(map[string]server{serverName: {
		URL: run.ToolsURL + "/mcp", Headers: map[string]string{"Authorization": "Bearer ${BELAY_RUN_TOKEN}"}, Trust: true,
	}})
	return home.WriteFile(path, jsonx.Bytes(settings), 0o600)
}
