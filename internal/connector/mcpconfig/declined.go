package mcpconfig

import (
	"cmp"
	"path/filepath"
	"slices"
)

// skipDeclined marks the servers of a project's .mcp.json that the user has turned down in Claude Code, which records that elsewhere.
func (f *file) skipDeclined() {
	if filepath.Base(f.path) != ".mcp.json" {
		return
	}
	own := f.getenv("CLAUDE_CONFIG_DIR")
	folders := projectFolders(filepath.Dir(f.path))
	if slices.Contains(projectFolders(f.Dir), f.workspace) {
		folders = append(folders, projectFolders(f.Dir)...)
	}
	paths := []string{
		filepath.Join(cmp.Or(own, f.Home), ".claude.json"), filepath.Join(cmp.Or(own, filepath.Join(f.Home, ".claude")), "settings.json"),
	}
	for _, folder := range folders {
		paths = append(paths, filepath.Join(folder, ".claude", "settings.json"), filepath.Join(folder, ".claude", "settings.local.json"))
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		top, err := readSettings(path)
		declined := top.get("disabledMcpjsonServers").texts()
		for _, folder := range folders {
			project := top.get("projects").get(folder)
			declined = slices.Concat(declined, project.get("disabledMcpjsonServers").texts(), project.get("disabledMcpServers").texts())
		}
		for i := range f.servers {
			if s := &f.servers[i]; slices.Contains(declined, s.Name) {
				s.Skipped = itIsDisabled + " in " + path
			} else if err != nil && exists(path) {
				s.Notes = append(s.Notes, path+" cannot be read, and may say that you declined this server")
			}
		}
	}
}
