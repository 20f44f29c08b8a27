package testenv

import (
	"path/filepath"
	"testing"
)

// PNPM is the path of the project's pnpm, a native program.
func PNPM(t testing.TB) string {
	t.Helper()
	Slow(t)
	path, err := filepath.EvalSymlinks(filepath.Join(moduleRoot(), ".tools", "pnpm", "node_modules", "@pnpm", "exe."+platform(), "pnpm"))
	if err != nil {
		missing(t, "pnpm is not installed: run `.ci/install pnpm` (it needs npm)")
	}
	return path
}
