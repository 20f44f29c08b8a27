package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// startDir is read before any test can change the working directory.
var startDir, _ = os.Getwd()

// Codex is the path of the Codex binary that the project installed for its tests. It is never
// one from PATH, whose version and settings are the user's own.
func Codex(t testing.TB) string {
	t.Helper()
	arch := runtime.GOARCH
	if arch == "amd64" {
		arch = "x64"
	}
	dir := agentsDir()
	found, _ := filepath.Glob(filepath.Join(dir, "node_modules/@openai/codex-"+runtime.GOOS+"-"+arch, "vendor/*/bin/codex"))
	if len(found) == 0 {
		missing(t, "Codex is not installed in "+dir+": run `make agents` (it needs npm), or set BELAY_TEST_AGENTS to an npm prefix that has @openai/codex")
	}
	return found[0]
}

func agentsDir() string {
	if dir := os.Getenv("BELAY_TEST_AGENTS"); dir != "" {
		return dir
	}
	return filepath.Join(moduleRoot(), ".tools", "agents")
}

func moduleRoot() string {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return startDir
}
