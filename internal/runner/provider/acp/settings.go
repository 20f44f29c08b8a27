package acp

import (
	"encoding/json"
	"fmt"
	"strings"
)

// geminiSettings is the template of settings.json. It turns off every feature that would give the model input that is
// not in the pinned context. The flat import format keeps Gemini from rewriting text such as @reviewer.
const geminiSettings = `{
  "security": {"auth": {"selectedType": %q}, "toolSandboxing": %t},
  "tools": {
    "sandboxAllowedPaths": %s, "sandboxNetworkAccess": true, "shell": {"enableInteractiveShell": false},
    "discoveryCommand": %s, "callCommand": %s,
    "exclude": ["google_web_search", "web_fetch", "ask_user", "enter_plan_mode", "exit_plan_mode"]
  },
  "context": {"importFormat": "flat"},
  "skills": {"enabled": false},
  "hooksConfig": {"enabled": false},
  "experimental": {"enableAgents": false},
  "advanced": {"ignoreLocalEnv": true},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "sessionRetention": {"enabled": false}},
  "privacy": {"usageStatisticsEnabled": false},
  "telemetry": {"enabled": false}
}`

func (g *gemini) settings() string {
	auth := byKey
	if g.signIn.Login != "" {
		auth = byLogin
	}
	// Gemini splits discoveryCommand into words like a shell, so it must be quoted. It does not split callCommand.
	discovery := ""
	if g.bridge != "" {
		discovery = "'" + strings.ReplaceAll(g.bridge, "'", `'\''`) + "'"
	}
	ownSandbox := !g.run.Sandboxed && g.run.CanSandboxItself(Program(), "bwrap")
	return fmt.Sprintf(geminiSettings, auth, ownSandbox, encode(g.run.Writable()), encode(discovery), encode(g.bridge))
}

func encode[T string | []string](value T) []byte {
	text, _ := json.Marshal(value) // strings always encode
	return text
}
