package acp

import (
	_ "embed" // for the bridge
	"io/fs"
	"os"
	"path/filepath"
)

// Gemini contacts MCP servers only in a workspace that it trusts, and there it also loads the
// workspace's settings, hooks and context files. So a workspace that has any is not trusted, and
// Gemini gets its tools from the bridge, which costs a process for each call and longer descriptions.

const bridgeName = "belay.cjs"

//go:embed bridge.cjs
var bridgeScript string

// wouldLoad names something that Gemini would load from a trusted workspace, or is empty.
func wouldLoad(workspace string) (found string) {
	if _, err := os.Lstat(filepath.Join(workspace, geminiHome)); err == nil {
		return geminiHome
	}
	// It looks for these in the folders above too.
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
