package acp

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/enum"
)

// geminiSettings is the template of the user's settings.json, which a trusted workspace's own outranks. A command may
// print nothing for a day, since the run has a time limit of its own.
const geminiSettings = `{
  "security": {"auth": {"selectedType": %q}, "toolSandboxing": %t},
  "tools": {
    "sandboxAllowedPaths": %s, "sandboxNetworkAccess": true,
    "shell": {"enableInteractiveShell": false, "inactivityTimeout": 86400},
    "discoveryCommand": %s, "callCommand": %s, "exclude": %s
  },
  "context": {"importFormat": "flat"},
  "skills": {"enabled": %[7]t},
  "hooksConfig": {"enabled": %[7]t},
  "advanced": {"ignoreLocalEnv": %[8]t},
  "modelConfigs": {"customOverrides": [%s]},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "sessionRetention": {"enabled": false}},
  "privacy": {"usageStatisticsEnabled": false},
  "telemetry": {"enabled": false}
}`

// thinkingOverrides sets the effort for each family of models, whose settings have those names.
const thinkingOverrides = `
  {"match": {"model": "chat-base-3"}, "modelConfig": {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": %q}}}},
  {"match": {"model": "chat-base-2.5"}, "modelConfig": {"generateContentConfig": {"thinkingConfig": {"thinkingBudget": %d}}}}`

// settings uses the flat import format, which keeps Gemini from rewriting text such as @reviewer.
func (g *gemini) settings() string {
	auth := byKey
	if g.signIn.Login != "" {
		auth = byLogin
	} else if g.signIn.Cloud != nil {
		auth = byVertex
	}
	// Gemini splits discoveryCommand into words like a shell, so it must be quoted. It does not split callCommand.
	discovery := ""
	if g.bridge != "" {
		discovery = "'" + strings.ReplaceAll(g.bridge, "'", `'\''`) + "'"
	}
	// Leaving the plan mode takes a person at Gemini's own terminal.
	excluded := []string{"enter_plan_mode", "exit_plan_mode"}
	if !g.run.HasWeb() {
		excluded = append(excluded, "google_web_search", "web_fetch")
	}
	ownSandbox := !g.run.Sandboxed && g.run.CanSandboxItself(Program(), "bwrap")
	return fmt.Sprintf(geminiSettings, auth, ownSandbox, encode(g.run.Writable()), encode(discovery), encode(g.bridge), encode(excluded),
		g.repository.loaded, !g.repository.loaded, thinkingFor(g.run.Agent.Effort))
}

func thinkingFor(effort enum.Effort) string {
	switch effort {
	case enum.EffortLow:
		return fmt.Sprintf(thinkingOverrides, "LOW", 1024)
	case enum.EffortMedium:
		return fmt.Sprintf(thinkingOverrides, "MEDIUM", 8192)
	case enum.EffortHigh:
		return fmt.Sprintf(thinkingOverrides, "HIGH", 16384)
	case enum.EffortXHigh, enum.EffortMax:
		return fmt.Sprintf(thinkingOverrides, "HIGH", 24576)
	}
	return ""
}

func encode[T string | []string](value T) []byte {
	text, _ := json.Marshal(value) // strings always encode
	return text
}
