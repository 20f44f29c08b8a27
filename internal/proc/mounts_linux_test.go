package proc_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/testenv"
)

func TestATreeCannotReadTheUsersTerminal(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer terminal.Close()
	check(t, unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPTN)
	check(t, err)
	open := fmt.Sprintf(": </dev/pts/%d", number)
	wantAllowed(t, nil, "/", map[string]bool{open: true})

	eachLevel(t, func(t *testing.T, sandbox proc.Sandbox) {
		wantAllowed(t, &sandbox, "/", map[string]bool{open: false, "exec 3<>/dev/ptmx; test -c /dev/pts/0": sandbox.Enforced().Namespaces})
		wantAllowed(t, sandbox.With([]string{"/"}, []string{"/dev"}), "/", map[string]bool{open: false})
	})
}

func TestWhatATreeMayNotWriteKeepsItsMode(t *testing.T) {
	testenv.Namespaces(t)
	// One folder is in /tmp, which is replaced, and one is not.
	elsewhere, err := os.MkdirTemp(".", "scratch-")
	check(t, err)
	defer os.RemoveAll(elsewhere)
	for _, dir := range []string{t.TempDir(), elsewhere} {
		dir, err := filepath.Abs(dir)
		check(t, err)
		for _, name := range []string{"closed", "read", "write"} {
			check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		}
		wantAllowed(t, systemSandbox(proc.Policy{}).With([]string{dir + "/read"}, []string{dir + "/write"}), dir, map[string]bool{
			"chmod 644 closed": false, "chmod 644 read": false, "touch -d 2001-01-01 read": false, "touch beside": false,
			"chmod 644 write && cat read": true,
			// A namespace of its own cannot undo the mounts.
			"unshare -Urm sh -c 'mount -o remount,bind,rw read; chmod 644 read'": false,
		})
	}
}

func TestATreeHasItsOwnTempFoldersAndProcesses(t *testing.T) {
	testenv.Namespaces(t)
	name := "belay-" + filepath.Base(filepath.Dir(t.TempDir()))
	for _, temp := range []string{"", t.TempDir()} {
		sandbox := systemSandbox(proc.Policy{})
		sandbox.Temp = temp
		wantAllowed(t, &sandbox, "/", map[string]bool{
			fmt.Sprintf("for folder in /tmp /var/tmp /dev/shm; do echo own >$folder/%s || exit; done", name): true,
			fmt.Sprintf("test -e /proc/%d", os.Getpid()):                                                     false,
			`test -z "$(ls -A /run 2>/dev/null)"`:                                                            true,
		})
		// Only a Temp lasts from one tree to the next.
		wantAllowed(t, &sandbox, "/", map[string]bool{"test -e /tmp/" + name: temp != "", "test -e /dev/shm/" + name: false})
	}
	for _, folder := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		if err := os.Remove(filepath.Join(folder, name)); err == nil {
			t.Errorf("the tree wrote to the machine's %s", folder)
		}
	}
}

func TestLinksThroughTheTempFolderStillLeadToWhatIsAllowed(t *testing.T) {
	testenv.Namespaces(t)
	dir := testenv.TempDir(t)
	check(t, os.MkdirAll(dir+"/versions/1/bin", 0o700))
	check(t, os.WriteFile(dir+"/versions/1/bin/tool", []byte("#!/bin/sh\necho ran\n"), 0o700))
	check(t, os.Symlink("1", dir+"/versions/default"))
	check(t, os.Symlink(dir+"/versions/default", dir+"/shell"))
	spec := proc.Spec{Argv: []string{"tool"}, Env: []string{"PATH=" + dir + "/shell/bin"}}
	spec.Sandbox = systemSandbox(proc.Policy{}).With([]string{dir + "/versions/1"}, nil)
	spec.Sandbox.Temp = t.TempDir()
	// An earlier tree has left a link where the mount points go.
	top, _, _ := strings.Cut(strings.TrimPrefix(dir, "/tmp/"), "/")
	if top != "" {
		check(t, os.Symlink("/etc", filepath.Join(spec.Sandbox.Temp, top)))
	}
	if out, err := output(t, spec); out != "ran\n" || err != nil {
		t.Errorf("got %q, %v", out, err)
	}
}

// A closed path turns its allowed parent into the parent's other entries, which other programs may remove at any moment.
func TestATreeStartsWhileAllowedPathsComeAndGo(t *testing.T) {
	dir := testenv.TempDir(t)
	for _, name := range []string{"closed", "stays"} {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	var churn sync.WaitGroup
	t.Cleanup(churn.Wait)
	churn.Go(func() {
		const alive = 100
		for i := 0; t.Context().Err() == nil; i++ {
			if path := filepath.Join(dir, fmt.Sprint(i)); i%2 == 0 {
				_ = os.Mkdir(path, 0o700)
			} else {
				_ = os.WriteFile(path, nil, 0o600)
			}
			_ = os.Remove(filepath.Join(dir, fmt.Sprint(i-alive)))
			time.Sleep(100 * time.Microsecond) // so that an entry lives about as long as a tree takes to start
		}
	})
	eachLevel(t, func(t *testing.T, sandbox proc.Sandbox) {
		sandbox.Closed = []string{dir + "/closed"}
		for range 5 {
			wantAllowed(t, sandbox.With([]string{dir}, nil), "/", map[string]bool{"cat " + dir + "/stays": true, "cat " + dir + "/closed": false})
			wantAllowed(t, sandbox.With(nil, []string{dir}), "/", map[string]bool{": >" + dir + "/stays": true, "cat " + dir + "/closed": false})
		}
	})
}
