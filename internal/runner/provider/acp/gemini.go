package acp

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/stdio"
)

const (
	// contextFile is the instruction file that Gemini loads from its home and from anywhere in the workspace.
	contextFile = "GEMINI.md"
	byKey       = "gemini-api-key"
	byVertex    = "vertex-ai"
	byLogin     = "oauth-personal"
)

// gemini holds the setup that is specific to Gemini CLI and not covered by the protocol.
type gemini struct {
	run        *provider.Run
	signIn     provider.SignIn
	repository repositoryConfig
	// bridge is the path of the script through which Gemini calls Belay's tools, or empty if it uses MCP directly.
	bridge string
}

// prepare returns the command that starts Gemini. Unless the agent is preconfigured, it also creates Gemini's home
// folder, with the briefing as its context file.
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
	command.Dir, command.Read = run.StartDir(), g.signIn.Files
	if command.Dir != run.Workspace {
		command.Argv = append(command.Argv, "--include-directories="+run.Workspace)
	}
	command.Argv = append(command.Argv, g.repository.flags...)
	command.Env = []string{"GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_CLI_HOME=" + run.Home}
	if g.repository.loaded {
		policy := filepath.Join(run.TempDir, "belay-"+rand.Text()+".toml")
		if err := os.WriteFile(policy, toolsPolicy(run), 0o600); err != nil {
			return command, err
		}
		command.Argv = append(command.Argv, "--admin-policy="+policy)
		command.Env = append(command.Env, pinnedVariables(run)...)
	}
	if baseURL := cmp.Or(run.GatewayURL, run.Agent.BaseURL); baseURL != "" {
		command.Env = append(command.Env, urlVariable+"="+baseURL)
	}
	run.ReportSystemSettings(Program(), systemSettingsDir())
	if run.Preconfigured() {
		run.ReportPreconfigured(Program(), filepath.Join(run.HostHome, geminiHome)+" and in the workspace")
		// In a folder that it does not trust, Gemini contacts no MCP server.
		command.Env = append(command.Env, "GEMINI_CLI_TRUST_WORKSPACE=true")
		return command, nil
	}

	if err := g.renameTranscripts(); err != nil {
		return command, fmt.Errorf("prepare the thread's transcripts: %w", err)
	}
	files := map[string]string{contextFile: briefing}
	if found := g.keptOut(); found != "" {
		run.Status("to keep %s out, Gemini CLI does not trust the workspace, and calls its tools through a command", found)
		g.bridge = filepath.Join(run.Home, geminiHome, bridgeName)
		files[bridgeName] = bridgeScript
	}
	if g.repository.loaded {
		files["acknowledgments/agents.json"] = acknowledgments(run)
	}
	files["settings.json"] = g.settings()
	// Clear the key's variable, since the agent's shell inherits all of Gemini's environment. authenticate sends the
	// key instead.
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

func (g *gemini) instructions() string {
	return g.run.InstructionsFor(g.repository.loaded, g.repository.instructionFiles...)
}

// keptOut returns the path of a file that Gemini would load and may not, or "" if there is none.
func (g *gemini) keptOut() string {
	if g.repository.loaded {
		return ""
	}
	return cmp.Or(g.repository.conflicting, wouldLoad(g.run.Workspace))
}

// authenticate sends Gemini its API key. It does nothing if g is nil (another ACP agent), or in the host's home, where
// authenticating would rewrite the user's settings and remove their login.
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

// transcript returns a reader for Gemini's transcript files, or nil if g is nil (another ACP agent).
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
