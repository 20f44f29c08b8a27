package acp

import (
	_ "embed" // for the bridge
	"io/fs"
	"os"
	"path/filepath"
)

// bridgeName is the file name of a script through which Gemini can call Belay's tools without MCP. Gemini contacts MCP
// servers only in a trusted workspace, but then it also loads the workspace's settings, hooks and context files. A
// workspace that has any of those, and may not load them, is therefore marked untrusted and uses the bridge, at the cost of one process per
// call and longer tool descriptions.

const bridgeName = "belay.cjs"

//go:embed bridge.cjs
var bridgeScript string

// wouldLoad returns the path of a file or folder that Gemini would load if it trusted the workspace, or "" if there is none.
func wouldLoad(workspace string) (found string) {
	if _, err := os.Lstat(filepath.Join(workspace, geminiHome)); err == nil {
		return geminiHome
	}
	// Gemini also looks for these files in the workspace's parent folders.
	for dir := workspace; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for _, name := range []string{filepath.Join(geminiHome, ".env"), contextFile} {
			path := filepath.Join(filepath.Dir(dir), name)
			if _, err := os.Lstat(path); err == nil {
				return path
			}
		}
	}
	_ = fs.WalkDir(os.DirFS(workspace), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // Gemini cannot read it either
		case path == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == contextFile:
			found = path
			return fs.SkipAll
		}
		return nil
	})
	return found
}
