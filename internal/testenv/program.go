package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Program finds one of the machine's own tools on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	Slow(t)
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name+" is not on PATH")
	}
	return path
}

// PostgresPrograms is the folder of initdb and postgres, for a test that needs a server of its own.
func PostgresPrograms(t testing.TB) string {
	t.Helper()
	Slow(t)
	dir, err := filepath.EvalSymlinks(filepath.Join(moduleRoot(), ".tools", "postgres"))
	if err != nil {
		printed, _ := exec.Command("pg_config", "--bindir").Output()
		dir = strings.TrimSpace(string(printed))
	}
	if _, err := os.Stat(filepath.Join(dir, "initdb")); err != nil {
		missing(t, "no PostgreSQL server found: run `.ci/install postgres`, or put its pg_config on PATH")
	}
	return dir
}
