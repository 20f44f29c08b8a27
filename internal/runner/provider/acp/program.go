package acp

import (
	"path/filepath"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/provider"
)

// KeyVariable names Gemini's API key in an agent's env.
const KeyVariable = "GEMINI_API_KEY"

const (
	urlVariable = "GOOGLE_GEMINI_BASE_URL"
	geminiHome  = ".gemini"
	geminiLogin = "oauth_creds.json"
)

// Program describes Gemini CLI, which an agent with no command runs.
func Program() provider.Program {
	return provider.Program{
		Provider: enum.ProviderACP, Title: "Gemini CLI", Command: "gemini", KeyVariable: KeyVariable,
		URLVariables: []string{urlVariable}, VendorURL: "https://generativelanguage.googleapis.com",
		Install:     "npm install -g @google/gemini-cli@0.61.0",
		LoginURLs:   []string{"https://cloudcode-pa.googleapis.com", "https://oauth2.googleapis.com"},
		LoginAdvice: "Gemini CLI has no login command: choose to sign in with Google, then type /quit.",
		LoginEnv:    func(dir string) []string { return []string{"GEMINI_CLI_HOME=" + dir} },
		Logins:      func(dir string) []string { return []string{filepath.Join(dir, geminiHome, geminiLogin)} },
		HostLogin:   filepath.Join(geminiHome, geminiLogin),
	}
}

// IsGemini reports whether an agent's command starts Gemini CLI, and not some other ACP agent.
func IsGemini(command []string) bool {
	if len(command) == 0 {
		return true
	}
	// The script may follow its interpreter.
	return filepath.Base(command[0]) == "gemini" || filepath.Base(command[0]) == "gemini.js" ||
		len(command) > 1 && filepath.Base(command[1]) == "gemini.js"
}
