package mcpconfig

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/credential"
)

var (
	reference = regexp.MustCompile(`\$\{[^{}]+\}`)
	// geminiReference also matches $NAME, which only Gemini CLI expands.
	geminiReference = regexp.MustCompile(`\$\{[^{}]+\}|\$[A-Za-z_]\w*`)
	notInName       = regexp.MustCompile(`\W+`)
)

// expand replaces ${NAME}, ${NAME:-default} and ${env:NAME} with the entry's own variables or the environment's, and ${input:some-id}
// with the variable SOME_ID or the input's default. A variable that is not set stays, as ${NAME}.
func (e *entry) expand(text string) string {
	folders := map[string]string{
		"workspaceFolder": e.workspace, "workspaceRoot": e.workspace, "CLAUDE_PROJECT_DIR": e.workspace,
		"workspaceFolderBasename": filepath.Base(e.workspace), "userHome": e.Home, "/": "/", "pathSeparator": "/",
		"CLAUDE_PLUGIN_ROOT": strings.TrimSuffix(filepath.Dir(e.path), "/.claude-plugin"), "extensionPath": filepath.Dir(e.path),
	}
	pattern := reference
	if filepath.Base(filepath.Dir(e.path)) == ".gemini" {
		pattern = geminiReference
	}
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		name, fallback, optional := strings.Cut(strings.TrimPrefix(strings.Trim(match, "${}"), "env:"), ":-")
		if folder, known := folders[name]; known {
			return folder
		}
		if id, asked := strings.CutPrefix(name, "input:"); asked {
			name, fallback = strings.ToUpper(notInName.ReplaceAllString(id, "_")), e.inputDefault(id)
			optional = fallback != ""
		}
		value, set := e.server.Env[name]
		if !set {
			value, set = e.Lookup(name)
		}
		if !set && !optional {
			e.server.unset = append(e.server.unset, name)
			return "${" + name + "}"
		}
		if value == "" {
			return fallback
		}
		if credential.IsName(name) && credential.Is(name, value) {
			e.server.keys = append(e.server.keys, value)
		}
		return value
	})
}

func (f *file) inputDefault(id string) string {
	for _, holder := range []node{f.top, f.top.get("mcp")} {
		var inputs []struct{ ID, Default string }
		_ = json.Unmarshal(holder.get("inputs").raw, &inputs) // a malformed input has no default
		for _, input := range inputs {
			if input.ID == id {
				return input.Default
			}
		}
	}
	return ""
}
