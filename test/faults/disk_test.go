//go:build integration && linux

package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// namespaceVariable is set for the copy of the test process that has a mount namespace of its own.
const namespaceVariable = "FAULTS_IN_NAMESPACE"

// roomyDisk is the size of a machine's file system while it is not full. Only what is written takes memory.
const roomyDisk = "size=4g"

func mayMount() bool { return os.Getenv(namespaceVariable) != "" }

// runInNamespace runs the tests again in a user and a mount namespace, where any user may mount a tmpfs that nobody else sees.
// It fails if the machine refuses that.
func runInNamespace() (status int, err error) {
	attributes := &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
	}
	if os.Geteuid() == 0 { // PostgreSQL and Gitea run as other users
		everyone := []syscall.SysProcIDMap{{Size: 1 << 16}}
		attributes.UidMappings, attributes.GidMappings, attributes.GidMappingsEnableSetgroups = everyone, everyone, true
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	again := func(argument ...string) *exec.Cmd {
		command := exec.Command(self, argument...)
		command.Env, command.SysProcAttr = append(os.Environ(), namespaceVariable+"=1"), attributes
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		return command
	}
	runtime.LockOSThread() // Pdeathsig is sent when the thread ends
	if err := again(tryMountArgument).Run(); err != nil {
		return 0, err
	}
	tests := again(os.Args[1:]...)
	if err := tests.Run(); tests.ProcessState == nil {
		return 0, err
	}
	return tests.ProcessState.ExitCode(), nil
}

// tryMountArgument makes the test binary try a mount and exit. Some systems give a user namespace, and refuse mounts in it.
const tryMountArgument = "try-mount"

func tryMount() int {
	if err := unix.Mount("tmpfs", os.TempDir(), "tmpfs", 0, ""); mayMount() && err == nil {
		return 0
	}
	return 1
}

// mountDisk makes a machine's folder a file system of its own. A failed campaign keeps a copy of its files.
func (c *campaign) mountDisk(dir string) {
	must(c.t, unix.Mount("tmpfs", dir, "tmpfs", 0, roomyDisk+",mode=700"))
	c.t.Cleanup(func() {
		if c.t.Failed() {
			_ = exec.Command("cp", "-a", dir, dir+".kept").Run() // whatever could be copied is of use
		}
		must(c.t, unix.Unmount(dir, unix.MNT_DETACH))
	})
}

// fillDisk shrinks a machine's file system to what is in use, so that the kernel refuses every write that needs more room.
func (c *campaign) fillDisk(m *machine) {
	for {
		var usage unix.Statfs_t
		c.need(unix.Statfs(c.path(m.name), &usage))
		err := unix.Mount("", c.path(m.name), "", unix.MS_REMOUNT, fmt.Sprint("nr_blocks=", usage.Blocks-usage.Bfree))
		if !errors.Is(err, unix.EINVAL) { // more was written meanwhile
			c.need(err)
			return
		}
		c.pause(pollInterval / 100)
	}
}

// keepDiskFull takes away any room that is freed, until felt returns true and a seeded time has passed. It calls felt with mu locked.
func (c *campaign) keepDiskFull(v victim, felt func() bool) (heal func()) {
	m := v.machine()
	from := len(c.logOf(m))
	c.fillDisk(m)
	return func() {
		defer c.demandWork()()
		c.need(c.poll(patience, func() error {
			c.fillDisk(m)
			if !look(c, felt) {
				return fmt.Errorf("nothing meets the full disk of %s", m.name)
			}
			return nil
		}))
		c.linger(v)
		c.need(unix.Mount("", c.path(m.name), "", unix.MS_REMOUNT, roomyDisk))
		span := [2]int{from, len(c.logOf(m))}
		c.update(func() { m.fullDisks = append(m.fullDisks, span) })
	}
}

// fillServersDisk lasts until a call is refused, if the server keeps the database and the blobs.
func fillServersDisk(c *campaign, v victim) func() {
	before := look(c, func() pace { return c.pace })
	return c.keepDiskFull(v, func() bool {
		return c.pace.failedWrites > before.failedWrites || c.postgres != nil && c.pace.answers > before.answers+window
	})
}

// fillRunnersDisk lasts until an agent cannot write its files.
func fillRunnersDisk(c *campaign, v victim) func() {
	before := look(c, func() int { return v.agent.failedFiles })
	return c.keepDiskFull(v, func() bool { return v.agent.failedFiles > before || v.agent.gone })
}

func saysDiskIsFull(text string) bool {
	return strings.Contains(strings.ToLower(text), syscall.ENOSPC.Error()) || strings.Contains(text, "disk is full")
}

var runNews = regexp.MustCompile(`msg="run (started|ended)" run=(\S+)`)

// metFullDisk is the SQL condition for a run that says that it found no room, or that was live while its machine's disk was full.
// Git does not always give the cause of a failed write.
func (c *campaign) metFullDisk() string {
	ids := "''"
	for _, m := range c.machines() {
		log, started := c.logOf(m), map[string]int{}
		for _, at := range runNews.FindAllStringSubmatchIndex(log, -1) {
			id := log[at[4]:at[5]]
			if log[at[2]:at[3]] == "started" {
				started[id] = at[0]
			} else if slices.ContainsFunc(m.fullDisks, func(full [2]int) bool { return started[id] <= full[1] && at[0] >= full[0] }) {
				ids += ", '" + id + "'"
			}
		}
	}
	return `(id IN (` + ids + `) OR LOWER(reason || facts) LIKE '%no space left%' OR reason LIKE '%disk is full%')`
}
