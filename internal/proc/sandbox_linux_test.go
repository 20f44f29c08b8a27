package proc_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testenv"
)

func systemSandbox(policy proc.Policy) proc.Sandbox {
	return proc.Sandbox{Policy: policy, Read: []string{"/usr", "/bin", "/lib", "/lib64", "/etc", "/proc"}, Write: []string{os.DevNull}}
}

// eachLevel runs test with namespaces and without, with the system folders readable.
func eachLevel(t *testing.T, test func(t *testing.T, sandbox proc.Sandbox)) {
	if !(proc.Policy{}).Enforced().Ports {
		t.Skip("this kernel's Landlock is too old")
	}
	t.Run("namespaces", func(t *testing.T) {
		testenv.Namespaces(t)
		test(t, systemSandbox(proc.Policy{}))
	})
	t.Run("landlock", func(t *testing.T) { test(t, systemSandbox(proc.Policy{NoNamespaces: true})) })
}

// eachABI runs test at each level, for each Landlock ABI version at which enforcement changes.
func eachABI(t *testing.T, test func(t *testing.T, sandbox proc.Sandbox)) {
	eachLevel(t, func(t *testing.T, sandbox proc.Sandbox) {
		for _, sandbox.MaxABI = range []int{1, 5, 8, 0} {
			t.Run(fmt.Sprint("maxABI=", sandbox.MaxABI), func(t *testing.T) { test(t, sandbox) })
		}
	})
}

// wantAllowed runs each script in dir, and checks whether it succeeds.
func wantAllowed(t *testing.T, sandbox *proc.Sandbox, dir string, scripts map[string]bool) {
	t.Helper()
	for script, allowed := range scripts {
		spec := shell(script)
		spec.Dir, spec.Sandbox = dir, sandbox
		if out, err := output(t, spec); (err == nil) != allowed {
			t.Errorf("%s: allowed is %v, but got %v: %s", script, allowed, err, out)
		}
	}
}

func TestSandboxOpensOnlyItsPaths(t *testing.T) {
	eachABI(t, func(t *testing.T, sandbox proc.Sandbox) {
		dir := t.TempDir()
		for _, folder := range []string{"read", "write", "other", "home/code", "home/belay/work"} {
			check(t, os.MkdirAll(filepath.Join(dir, folder), 0o700))
			check(t, os.WriteFile(filepath.Join(dir, folder, "file"), nil, 0o600))
		}
		check(t, os.WriteFile(filepath.Join(dir, "home/belay/db"), nil, 0o600))
		check(t, os.Symlink("belay", filepath.Join(dir, "home/link")))
		check(t, os.Symlink("../other", filepath.Join(dir, "write/link")))
		sandbox.Closed = []string{dir + "/home/belay"}
		confined := sandbox.With([]string{dir + "/read", dir + "/missing"}, []string{dir + "/write", dir + "/home", dir + "/home/belay/work"})

		wantAllowed(t, confined, dir, map[string]bool{
			"cat read/file":                     true,
			"echo x >write/new && rm write/new": true,
			"echo x >home/code/file":            true,
			"echo x >home/belay/work/file":      true,
			"echo x >read/file":                 false,
			"rm read/file":                      false,
			"cat other/file":                    false,
			"ls other":                          false,
			"cat write/link/file":               false,
			"ln other/file write/hard":          false,
			"cat home/belay/db":                 false,
			"cat home/link/db":                  false,
			"mv home/belay home/code":           false,
			"mknod write/device c 1 3":          false,
			"cat /proc/$PPID/environ":           false,
			fmt.Sprintf(environ, os.Getpid()):   false,
		})
	})
}

const environ = "cat /proc/%d/environ >/dev/null"

func TestOutsideProcessesCannotBeSignalledWhereThatIsReported(t *testing.T) {
	eachABI(t, func(t *testing.T, sandbox proc.Sandbox) {
		spec := shell(fmt.Sprint("kill -0 ", os.Getpid()))
		spec.Sandbox = &sandbox
		if out, err := output(t, spec); (err != nil) != sandbox.Enforced().Signals {
			t.Errorf("enforced %+v, but got %v: %s", sandbox.Enforced(), err, out)
		}
	})
}

func TestOutsideSocketIsClosedWhereThatIsReported(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	dir, err := os.MkdirTemp("/tmp", "belay-") // namespaces hide this folder, even from a kernel that cannot close sockets
	check(t, err)
	defer os.RemoveAll(dir)
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	check(t, err)
	defer func() { check(t, listener.Close()) }()

	eachABI(t, func(t *testing.T, sandbox proc.Sandbox) {
		spec := proc.Spec{Argv: []string{self, "unix", listener.Addr().String()}, Env: []string{roleVariable + "=dialer"}}
		spec.Sandbox = sandbox.With([]string{self}, nil)
		if out, err := output(t, spec); (err != nil) != (sandbox.Enforced().UnixSockets || sandbox.Enforced().Namespaces) {
			t.Errorf("enforced %+v, but got %v: %s", sandbox.Enforced(), err, out)
		}
		spec.Sandbox = sandbox.With([]string{self}, []string{dir})
		if out, err := output(t, spec); err != nil {
			t.Errorf("a socket in a writable folder: %v: %s", err, out)
		}
	})
}

func TestWithoutLandlockNothingIsEnforcedOrClaimed(t *testing.T) {
	spec := shell("ls /")
	spec.Sandbox = &proc.Sandbox{Policy: proc.Policy{MaxABI: -1}}
	if _, err := output(t, spec); err != nil || spec.Sandbox.Enforced() != (proc.Enforcement{}) {
		t.Errorf("got %v, %+v", err, spec.Sandbox.Enforced())
	}
}
