package codex

import (
	"path/filepath"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider"
)

// KeyVariable names the API key in an agent's env.
const KeyVariable = "OPENAI_API_KEY"

// ownKeyVariable is the name under which `codex exec` takes a key.
const ownKeyVariable = "CODEX_API_KEY"

// Program describes Codex.
func Program() provider.Program {
	return provider.Program{
		Provider: enum.ProviderCodex, Title: "Codex", Command: "codex", KeyVariable: KeyVariable,
		Tokens:       []provider.Token{{Variable: ownKeyVariable}},
		URLVariables: []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"}, VendorURL: "https://api.openai.com/v1",
		Install:        "npm install -g @openai/codex@0.169.0",
		LoginURLs:      []string{"https://chatgpt.com", "https://auth.openai.com"},
		LoginArgs:      []string{"login", "-c", `cli_auth_credentials_store="file"`},
		LoginEnv:       func(dir string) []string { return []string{"CODEX_HOME=" + dir} },
		Logins:         func(dir string) []string { return []string{filepath.Join(dir, loginName)} },
		CredentialsDir: func(dir string) string { return dir },
		HostLogin:      filepath.Join(homeName, loginName),
	}
}
