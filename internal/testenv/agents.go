package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// startDir is read before any test can change the working directory.
var startDir, _ = os.Getwd()

// Codex is the path of the Codex binary that the project installs for its tests. No agent is ever taken from PATH, because
// that copy has the user's own version and settings.
func Codex(t testing.TB) string {
	t.Helper()
	return agent(t, "@openai/codex", "-"+platform()+"/vendor/*/bin/codex")
}

// Claude is the path of the project's Claude Code binary.
func Claude(t testing.TB) string {
	t.Helper()
	return agent(t, "@anthropic-ai/claude-code", "-"+platform()+"/claude")
}

// Gemini is the path of the project's Gemini CLI, a script that needs node on its PATH.
func Gemini(t testing.TB) string {
	t.Helper()
	return agent(t, "@google/gemini-cli", "/bundle/gemini.js")
}

// Path is a PATH that has only the named programs of this machine, and so none of its agents.
func Path(t testing.TB, programs ...string) string {
	t.Helper()
	Slow(t)
	dir := TempDir(t)
	for _, name := range programs {
		path, err := exec.LookPath(name)
		if err != nil {
			missing(t, name+" is not on PATH: install it")
		}
		if err := os.Symlink(path, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func agent(t testing.TB, npmPackage, pattern string) string {
	t.Helper()
	Slow(t)
	dir := agentsDir()
	found, _ := filepath.Glob(filepath.Join(dir, "node_modules", npmPackage+pattern))
	if len(found) == 0 {
		missing(t, npmPackage+" is not installed in "+dir+
			": run `make agents` (it needs npm), or set BELAY_TEST_AGENTS to an npm prefix that has it")
	}
	return found[0]
}

// platform is npm's name for this operating system and architecture.
func platform() string {
	return runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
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
