package claude

import (
	"path/filepath"
	"runtime"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider"
)

// KeyVariable names the API key in an agent's env.
const KeyVariable = "ANTHROPIC_API_KEY"

const (
	urlVariable = "ANTHROPIC_BASE_URL"
	// bearerVariable is the token of a gateway, and oauthVariable that of a subscription, from `claude setup-token`.
	bearerVariable = "ANTHROPIC_AUTH_TOKEN"
	oauthVariable  = "CLAUDE_CODE_OAUTH_TOKEN"
	loginName      = ".credentials.json"
)

// Program describes Claude Code.
func Program() provider.Program {
	return provider.Program{
		Provider: enum.ProviderClaude, Title: "Claude Code", Command: "claude", KeyVariable: KeyVariable,
		Tokens: []provider.Token{{Variable: bearerVariable}, {Variable: oauthVariable, Direct: true}}, Clouds: clouds(),
		URLVariables: []string{urlVariable}, VendorURL: "https://api.anthropic.com",
		Install:   "npm install -g @anthropic-ai/claude-code@2.1.328",
		LoginURLs: []string{"https://api.anthropic.com", "https://platform.claude.com"},
		LoginArgs: []string{"auth", "login"},
		LoginEnv: func(dir string) []string {
			return []string{"CLAUDE_CONFIG_DIR=" + dir, credentialsVariable + "=" + credentialsDir(dir)}
		},
		Logins: func(dir string) []string {
			logins := []string{filepath.Join(credentialsDir(dir), loginName)}
			if runtime.GOOS == "darwin" {
				// The credentials are in the keychain, and only the account is in a file.
				logins = append(logins, filepath.Join(dir, ".claude.json"))
			}
			return logins
		},
		CredentialsDir: credentialsDir,
		HostLogin:      filepath.Join(homeName, loginName),
	}
}

// credentialsVariable sets a separate folder for the login, so that runs can share the login without sharing settings.
const credentialsVariable = "CLAUDE_SECURESTORAGE_CONFIG_DIR"

func credentialsDir(loginDir string) string { return filepath.Join(loginDir, "credentials") }
