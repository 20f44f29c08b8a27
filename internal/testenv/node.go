package testenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Node is the path of the project's Node.js 22, which has npm beside it.
func Node(t testing.TB) string {
	t.Helper()
	Slow(t)
	path, err := filepath.EvalSymlinks(filepath.Join(moduleRoot(), ".tools", "nodejs-22", "bin", "node"))
	if err != nil {
		missing(t, "Node.js 22 is not installed: run `.ci/install node` (it needs micromamba)")
	}
	return path
}

// NPMEnv is an environment in which the project's Node.js comes first, and npm has the user's
// settings and a cache that outlives the test. It sets no HOME.
func NPMEnv(t testing.TB) []string {
	t.Helper()
	home, _ := os.UserHomeDir() // without a home there are no npm settings to read
	env := []string{
		"PATH=" + filepath.Dir(Node(t)) + ":/usr/bin:/bin",
		"npm_config_userconfig=" + filepath.Join(home, ".npmrc"),
		"npm_config_cache=" + filepath.Join(moduleRoot(), ".tools", "npm-cache"),
		"npm_config_prefer_offline=true",
	}
	for _, entry := range os.Environ() {
		switch name, _, _ := strings.Cut(strings.ToLower(entry), "="); name {
		case "http_proxy", "https_proxy", "no_proxy", "node_extra_ca_certs", "ssl_cert_file", "npm_config_registry", "npm_config_userconfig":
			env = append(env, entry)
		}
	}
	return env
}
