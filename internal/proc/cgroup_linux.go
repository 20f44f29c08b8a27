package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	cgroupMount = "/sys/fs/cgroup"
	// ownCgroup is the child cgroup that this process moves to, since one with controllers cannot hold processes too.
	ownCgroup  = "belay"
	treePrefix = "tree-"
)

// UsesCgroups reports whether each tree gets a cgroup that enforces its limits on memory and processes. That needs this
// process to be alone in a cgroup v2 that it may write, as in a systemd service with Delegate=yes. The first call takes
// that cgroup over, so make it before starting any other process.
func UsesCgroups() bool { return delegatedCgroup() != "" }

var delegatedCgroup = sync.OnceValue(func() string {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	path, unified := strings.CutPrefix(strings.TrimSpace(string(membership)), "0::")
	dir, self := filepath.Join(cgroupMount, path), strconv.Itoa(os.Getpid())
	controllers := readFields(dir, "cgroup.controllers")
	if !unified || !slices.Contains(controllers, "memory") || !slices.Contains(controllers, "pids") ||
		!slices.Equal(readFields(dir, "cgroup.procs"), []string{self}) {
		return ""
	}
	own := filepath.Join(dir, ownCgroup)
	_ = os.Mkdir(own, 0o755) // if it does not exist now, the move fails
	if writeControl(own, "cgroup.procs", self) != nil || writeControl(dir, "cgroup.subtree_control", "+memory +pids") != nil {
		return ""
	}
	return dir
})

func readFields(dir, name string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, name)) // a missing file has none
	return strings.Fields(string(text))
}

func writeControl(dir, name, value string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(value), 0)
}

// newCgroup makes and opens a cgroup for one tree. It returns nil if the watchdog must enforce the limits.
func newCgroup(limits Limits) *os.File {
	if limits.MemoryBytes == 0 || limits.Processes == 0 || !UsesCgroups() {
		return nil
	}
	dir, err := os.MkdirTemp(delegatedCgroup(), treePrefix)
	if err != nil {
		return nil
	}
	// Without this, a tree at its limit would be swapped out. The file is missing where swap is not accounted.
	_ = writeControl(dir, "memory.swap.max", "0")
	cgroup, err := os.Open(dir)
	if errors.Join(err,
		os.Chmod(dir, 0o755), // runtimes such as the JVM size themselves by the limits that they read here
		writeControl(dir, "memory.max", strconv.FormatInt(limits.MemoryBytes, 10)),
		writeControl(dir, "pids.max", strconv.FormatInt(limits.Processes, 10)),
	) != nil {
		closeAll(cgroup)
		_ = os.Remove(dir)
		return nil
	}
	return cgroup
}

// removeCgroup is called once the tree is gone.
func removeCgroup(cgroup *os.File) {
	if cgroup != nil {
		closeAll(cgroup)
		_ = os.Remove(cgroup.Name()) // an empty cgroup costs little, and goes when the service stops
	}
}

// reportedKills is how many of the kernel's out-of-memory kills the supervisor has reported.
var reportedKills atomic.Int64

// cgroupLimitMet returns the limit that the kernel has enforced on the tree's cgroup since the last call, if any.
func cgroupLimitMet() Resource {
	if cgroupEvents("pids.events", "max") > 0 {
		return Processes
	}
	if kills := cgroupEvents("memory.events", "oom_kill"); reportedKills.Swap(kills) < kills {
		return Memory
	}
	return ""
}

// cgroupEvents reads one counter of the cgroup at cgroupFD.
func cgroupEvents(file, event string) (count int64) {
	fd, err := unix.Openat(cgroupFD, file, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	events := os.NewFile(uintptr(fd), file)
	defer events.Close()
	text, _ := io.ReadAll(events)
	for line := range strings.Lines(string(text)) {
		if _, err := fmt.Sscanf(line, event+" %d", &count); err == nil {
			return count
		}
	}
	return 0
}
