package testenv

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/proc"
)

// ProcessName returns shell code for one word that identifies a process to FindProcess. pid is shell code too, such as
// $$ or $!. The number alone would not do: in a sandbox it belongs to a pid namespace, and outside to another process.
func ProcessName(pid string) string {
	return pid + `@$(if read -r stat 2>/dev/null </proc/` + pid + `/stat; then set -- $stat; echo ${22}@$(/bin/readlink /proc/$1/ns/pid); fi)`
}

// FindProcess returns this machine's id of the process that a ProcessName identifies, or 0 if it is gone.
func FindProcess(t testing.TB, name string) int {
	t.Helper()
	parts := strings.Split(strings.TrimSpace(name), "@")
	inner, err := strconv.Atoi(parts[0])
	switch {
	case err != nil || len(parts) < 2:
		t.Fatalf("%q does not name a process", name)
	case len(parts) == 2 && syscall.Kill(inner, 0) == nil: // there is no /proc, and so no namespace
		return inner
	case len(parts) == 2:
		return 0
	}
	const startField = 21
	folders, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, folder := range folders {
		// These reads fail if the process has ended.
		if namespace, _ := os.Readlink(folder + "/ns/pid"); namespace != parts[2] {
			continue
		}
		stat, _ := os.ReadFile(folder + "/stat")
		status, _ := os.ReadFile(folder + "/status")
		_, ids, _ := strings.Cut(string(status), "\nNSpid:")
		ids, _, _ = strings.Cut(ids, "\n")
		fields := strings.Fields(string(stat))
		if len(fields) > startField && fields[startField] == parts[1] && strings.HasSuffix(ids, "\t"+parts[0]) {
			outer, _ := strconv.Atoi(filepath.Base(folder))
			return outer
		}
	}
	return 0
}

// WantGone fails the test if the process that a ProcessName identifies still exists.
func WantGone(t testing.TB, name string) {
	t.Helper()
	if pid := FindProcess(t, name); pid != 0 {
		t.Errorf("process %d is still there", pid)
	}
}

// Namespaces skips a test on a machine that refuses the sandbox its namespaces. Under .ci/run it fails the test.
func Namespaces(t testing.TB) {
	t.Helper()
	if err := (proc.Policy{}).NamespaceRefusal(); err != nil {
		missing(t, "the sandbox has no namespaces here ("+err.Error()+"): see `belay doctor`")
	}
}
