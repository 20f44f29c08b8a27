package proc_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/proc"
)

// eachABI runs test once for each Landlock ABI version at which enforcement changes, with the system folders readable.
func eachABI(t *testing.T, test func(t *testing.T, sandbox proc.Sandbox)) {
	if !(proc.Sandbox{}).Enforced().Files {
		t.Skip("this kernel has no Landlock")
	}
	for _, abi := range []int{1, 2, 5, 6, 8, 0} {
		t.Run(fmt.Sprint("maxABI=", abi), func(t *testing.T) {
			test(t, proc.Sandbox{Read: []string{"/usr", "/bin", "/lib", "/lib64", "/etc", "/proc"}, Write: []string{os.DevNull}, MaxABI: abi})
		})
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

		for script, allowed := range map[string]bool{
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
		} {
			spec := shell(script)
			spec.Dir, spec.Sandbox = dir, confined
			if out, err := output(t, spec); (err == nil) != allowed {
				t.Errorf("%s: allowed is %v, but got %v: %s", script, allowed, err, out)
			}
		}
	})
}

const environ = "cat /proc/%d/environ >/dev/null"

func TestSupervisorCannotBeSignalledWhereSignalsAreScoped(t *testing.T) {
	eachABI(t, func(t *testing.T, sandbox proc.Sandbox) {
		spec := shell("kill -0 $PPID")
		spec.Sandbox = &sandbox
		if out, err := output(t, spec); (err != nil) != sandbox.Enforced().Signals {
			t.Errorf("enforced %+v, but got %v: %s", sandbox.Enforced(), err, out)
		}
	})
}

func TestOutsideSocketIsClosedWhereThatIsReported(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	dir := t.TempDir()
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	check(t, err)
	defer func() { check(t, listener.Close()) }()

	eachABI(t, func(t *testing.T, sandbox proc.Sandbox) {
		spec := proc.Spec{Argv: []string{self, listener.Addr().String()}, Env: []string{roleVariable + "=dialer"}}
		spec.Sandbox = sandbox.With([]string{self}, nil)
		if out, err := output(t, spec); (err != nil) != sandbox.Enforced().UnixSockets {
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
	spec.Sandbox = &proc.Sandbox{MaxABI: -1}
	if _, err := output(t, spec); err != nil || spec.Sandbox.Enforced() != (proc.Enforcement{}) {
		t.Errorf("got %v, %+v", err, spec.Sandbox.Enforced())
	}
}
