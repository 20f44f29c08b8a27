package testenv

import (
	"os/exec"
	"testing"
)

// Program finds one of the machine's own tools on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name+" is not on PATH")
	}
	return path
}
