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
	// loginURL is the endpoint for a login.
	loginURLVariable = "CODE_ASSIST_ENDPOINT"
	loginURL         = "https://cloudcode-pa.googleapis.com"
	geminiHome       = ".gemini"
	geminiLogin      = "oauth_creds.json"
)

// Program describes Gemini CLI, which an agent with no command runs.
func Program() provider.Program {
	return provider.Program{
		Provider: enum.ProviderACP, Title: "Gemini CLI", Command: "gemini", KeyVariable: KeyVariable,
		Clouds:       []provider.Cloud{vertex()},
		URLVariables: []string{urlVariable}, VendorURL: "https://generativelanguage.googleapis.com",
		Install:     "npm install -g @google/gemini-cli@0.61.0",
		LoginURLs:   []string{loginURL, "https://oauth2.googleapis.com"},
		LoginAdvice: "Gemini CLI has no login command: choose to sign in with Google, then type /quit.",
		LoginEnv:    func(dir string) []string { return []string{"GEMINI_CLI_HOME=" + dir} },
		Logins:      func(dir string) []string { return []string{filepath.Join(dir, geminiHome, geminiLogin)} },
		HostLogin:   filepath.Join(geminiHome, geminiLogin),
	}
}

func vertex() provider.Cloud {
	const url, key, project, location, file = "GOOGLE_VERTEX_BASE_URL", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION",
		"GOOGLE_APPLICATION_CREDENTIALS"
	return provider.Cloud{
		Title: "Google Vertex AI", Switch: "GOOGLE_GENAI_USE_VERTEXAI",
		Secrets: []string{key}, Settings: []string{project, location, url}, Files: []string{file},
		Needs: [][]string{{key, file}, {key, project}, {key, location}},
		URLs:  func(env provider.Getenv) []string { return append(provider.VertexURLs(env(location)), env(url)) },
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
