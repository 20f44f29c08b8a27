package proc

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// selfPath names this very binary, even after an upgrade has replaced its file.
func selfPath() (string, error) { return "/proc/self/exe", nil }

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// descendantsRemain is called when the supervisor has no children left. It is always false on Linux, where the
// supervisor is a subreaper and so inherits every orphaned descendant.
func descendantsRemain(int) bool { return false }

// signalTree signals every descendant of this process, parents first.
func signalTree(_ int, signals ...syscall.Signal) {
	children := childrenByParent()
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		for _, signal := range signals {
			_ = syscall.Kill(pid, signal) // it may have ended already
		}
		queue = append(queue, children[pid]...)
		delete(children, pid)
	}
}

func childrenByParent() map[int][]int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc") // a process missed now is found by the next round of SIGKILL
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil {
			continue
		}
		// The line is "pid (name) state ppid ...", and the name may hold anything.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) < 2 {
			continue
		}
		if parent, err := strconv.Atoi(string(fields[1])); err == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}
