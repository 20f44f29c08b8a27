package acp

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/stdio"
)

const (
	// contextFile is loaded from Gemini's home, and from anywhere in the workspace.
	contextFile = "GEMINI.md"
	byKey       = "gemini-api-key"
	byLogin     = "oauth-personal"
)

// gemini is what Belay knows of Gemini CLI beyond the protocol.
type gemini struct {
	run    *provider.Run
	signIn provider.SignIn
	// bridge is the path of the tool command, or empty if Gemini speaks MCP itself.
	bridge string
}

// prepare makes Gemini's home, with the briefing as its context file, unless the agent is preconfigured.
func (g *gemini) prepare(briefing string) (command provider.Command, err error) {
	run := g.run
	if g.signIn, err = run.SignIn(Program()); err != nil {
		return command, err
	}
	command.Argv = slices.Clone(run.Agent.Command)
	if len(command.Argv) == 0 {
		command.Argv = []string{Program().Command}
	}
	if !slices.Contains(command.Argv, "--acp") {
		command.Argv = append(command.Argv, "--acp")
	}
	if run.Agent.Model != "" {
		command.Argv = append(command.Argv, "--model="+run.Agent.Model)
	}
	command.Env = []string{"GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_CLI_HOME=" + run.Home}
	if run.Agent.BaseURL != "" {
		command.Env = append(command.Env, urlVariable+"="+run.Agent.BaseURL)
	}
	run.NameSystemSettings(Program(), systemSettingsDir())
	if run.Preconfigured() {
		run.NamePreconfigured(Program(), filepath.Join(run.HostHome, geminiHome)+" and in the workspace")
		// In a folder that it does not trust, Gemini contacts no MCP server.
		command.Env = append(command.Env, "GEMINI_CLI_TRUST_WORKSPACE=true")
		return command, nil
	}

	if err := g.setTranscriptsAside(); err != nil {
		return command, fmt.Errorf("prepare the thread's transcripts: %w", err)
	}
	files := map[string]string{contextFile: briefing}
	if found := wouldLoad(run.Workspace); found != "" {
		run.Status("to keep %s out, Gemini CLI does not trust the workspace, and calls its tools through a command", found)
		g.bridge, files[bridgeName] = filepath.Join(run.Home, geminiHome, bridgeName), bridgeScript
	}
	files["settings.json"] = g.settings()
	// The key goes through the protocol, since the agent's shell gets all of Gemini's environment.
	command.Env = append(command.Env, "GEMINI_CLI_TRUST_WORKSPACE="+strconv.FormatBool(g.bridge == ""), KeyVariable+"=")
	command.Write = []string{run.Transcripts}
	if g.signIn.Login != "" {
		command.Write = append(command.Write, g.signIn.Login)
	}
	return command, run.MakeFolder(provider.Folder{
		Name:  geminiHome,
		Files: files,
		Links: map[string]string{geminiLogin: g.signIn.Login, "tmp": run.Transcripts},
	})
}

// authenticate does nothing for another agent, nor in the host's home, where it would rewrite settings and remove a login.
func (g *gemini) authenticate(ctx context.Context, conn *stdio.RPC) error {
	if g == nil || g.signIn.APIKey == "" || g.run.Preconfigured() {
		return nil
	}
	request := sdk.AuthenticateRequest{MethodId: byKey}
	if err := request.Meta.Set("api-key", g.signIn.APIKey); err != nil {
		return err
	}
	return conn.Call(ctx, sdk.AgentMethodAuthenticate, request, nil)
}

// transcript is nil for another agent.
func (g *gemini) transcript() *transcript {
	switch {
	case g == nil:
		return nil
	case g.run.Preconfigured():
		return &transcript{dir: filepath.Join(g.run.HostHome, geminiHome, "tmp")}
	}
	return &transcript{dir: g.run.Transcripts}
}

func systemSettingsDir() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/GeminiCli"
	}
	return "/etc/gemini-cli"
}
