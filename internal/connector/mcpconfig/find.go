package mcpconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// projectSettings are where Claude Code, Codex, Cursor, VS Code and Gemini CLI keep a project's servers.
var projectSettings = []string{
	".mcp.json", ".codex/config.toml", ".cursor/mcp.json", ".vscode/mcp.json", ".vscode/settings.json", ".gemini/settings.json",
}

// Find returns the settings files of the project in the working directory, and then the user's.
func (m Machine) Find() (found []string) {
	var places []string
	for _, dir := range projectFolders(m.Dir) {
		for _, name := range projectSettings {
			places = append(places, filepath.Join(dir, name))
		}
	}
	apps := cmp.Or(m.getenv("XDG_CONFIG_HOME"), filepath.Join(m.Home, ".config"))
	if runtime.GOOS == "darwin" {
		apps = filepath.Join(m.Home, "Library", "Application Support")
	}
	places = append(places,
		filepath.Join(cmp.Or(m.getenv("CLAUDE_CONFIG_DIR"), m.Home), ".claude.json"),
		filepath.Join(apps, "Claude", "claude_desktop_config.json"),
		filepath.Join(cmp.Or(m.getenv("CODEX_HOME"), filepath.Join(m.Home, ".codex")), "config.toml"),
		filepath.Join(m.Home, ".cursor", "mcp.json"),
		filepath.Join(cmp.Or(m.getenv("GEMINI_CLI_HOME"), m.Home), ".gemini", "settings.json"),
		filepath.Join(cmp.Or(m.getenv("COPILOT_HOME"), filepath.Join(m.Home, ".copilot")), "mcp-config.json"),
	)
	for _, edition := range []string{"Code", "Code - Insiders"} {
		user := filepath.Join(apps, edition, "User")
		places = slices.Concat(places, []string{filepath.Join(user, "mcp.json"), filepath.Join(user, "settings.json")},
			glob(user, "profiles/*/mcp.json"))
	}
	for _, place := range places {
		if _, err := os.Stat(place); !os.IsNotExist(err) && !slices.Contains(found, place) {
			found = append(found, place)
		}
	}
	return found
}

// projectFolders returns dir and, if it is inside a git repository, each folder above it up to the repository's top.
func projectFolders(dir string) (folders []string) {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		folders = append(folders, at)
		if exists(filepath.Join(at, ".git")) {
			return folders
		}
	}
	return []string{dir}
}
