package proc

import (
	"os"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// selfPath names this very binary, even after an upgrade has replaced its file.
func selfPath() (string, error) { return "/proc/self/exe", nil }

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func childAttributes(c *confinement) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, UseCgroupFD: c != nil && c.InCgroup, CgroupFD: cgroupFD}
}

// descendantsRemain is called when the supervisor has no children left. It is always false on Linux, where the
// supervisor is a subreaper and so inherits every orphaned descendant.
func descendantsRemain(int) bool { return false }

// signalTree signals every descendant of this process, parents first.
func signalTree(_ int, signals ...syscall.Signal) {
	// The first process of a pid namespace can signal all the others at once, which no fork can outrun.
	tree := []procfs.ProcStat{{PID: -1}}
	if os.Getpid() != 1 {
		tree = descendants()
	}
	for _, process := range tree {
		for _, signal := range signals {
			_ = syscall.Kill(process.PID, signal) // it may have ended already
		}
	}
}

// descendants lists the processes below this one, parents first. It can miss one that is being forked.
func descendants() []procfs.ProcStat {
	children := map[int][]procfs.ProcStat{}
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	tree := children[os.Getpid()]
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i].PID]...)
		delete(children, tree[i].PID)
	}
	return tree
}
