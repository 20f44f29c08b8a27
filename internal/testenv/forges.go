package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Gitea is the path of the project's Gitea.
func Gitea(t testing.TB) string {
	t.Helper()
	Slow(t)
	path, err := filepath.EvalSymlinks(filepath.Join(moduleRoot(), ".tools", "bin", "gitea"))
	if err != nil {
		missing(t, "Gitea is not installed: run `.ci/install gitea` (it needs micromamba)")
	}
	return path
}

// ForgeMocks is the node_modules folder that holds emulate and GitHub's API description.
func ForgeMocks(t testing.TB) string {
	t.Helper()
	Slow(t)
	dir := filepath.Join(moduleRoot(), ".tools", "forges", "node_modules")
	if _, err := os.Stat(dir); err != nil {
		missing(t, "emulate and GitHub's API description are not installed: run `.ci/install forge-mocks` (it needs npm)")
	}
	return dir
}
