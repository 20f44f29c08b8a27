package proc

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	// watchInterval is the shortest pause between two measurements. After a slow one, the pause is watchRest times as
	// long as the measurement took, up to longestPause.
	watchInterval = time.Second
	watchRest     = 50
	longestPause  = 10 * time.Second

	// processSlack puts the kernel's limit on processes a little above the tree's, so that the watchdog sees the tree
	// pass its limit before a fork fails.
	processSlack = 64

	blockBytes = 512
)

func machineMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad pointer
	return int64(info.Totalram) * int64(info.Unit)
}

// limitForks makes the kernel refuse a fork that would take the tree far past its limit, which a watchdog would be too
// slow for. The kernel counts all the threads of the user in a user namespace, and exempts root.
func (c *confinement) limitForks() error {
	if c.InCgroup || c.Limits.Processes == 0 {
		return nil
	}
	limit := uint64(c.Limits.Processes + processSlack)
	if !c.Namespaces {
		var info unix.Sysinfo_t
		_ = unix.Sysinfo(&info) // it fails only for a bad pointer
		limit += uint64(info.Procs)
	}
	var current unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &current); err != nil {
		return err
	}
	return unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: min(limit, current.Cur), Max: min(limit, current.Max)})
}

// watchdog measures a tree against its limits, in the supervisor.
type watchdog struct {
	*confinement
	// met receives a resource whenever the tree is found past its limit.
	met chan Resource
}

func startWatchdog(c *confinement) *watchdog {
	w := &watchdog{confinement: c, met: make(chan Resource)}
	if c == nil {
		return w
	}
	if c.Limits.MemoryBytes > 0 || c.Limits.Processes > 0 {
		go w.repeat(w.checkProcesses)
	}
	if c.Limits.TempBytes > 0 && c.Temp != "" {
		go w.repeat(w.checkTemp)
	}
	return w
}

func (w *watchdog) repeat(check func() Resource) {
	for pause := watchInterval; ; {
		time.Sleep(pause)
		began := time.Now()
		resource := check()
		pause = min(max(watchInterval, watchRest*time.Since(began)), longestPause)
		if resource != "" {
			w.met <- resource
		}
	}
}

// lastCheck looks for a limit that the kernel enforced since the last measurement. It is for a program that has failed.
func (w *watchdog) lastCheck() Resource {
	if w.confinement == nil {
		return ""
	}
	return w.checkProcesses()
}

// checkProcesses returns the limit that the tree's processes have passed, if any. If that is the one on memory, the
// largest of them has been killed.
func (w *watchdog) checkProcesses() Resource {
	if w.InCgroup {
		return cgroupLimitMet()
	}
	var threads, resident int64
	tree := descendants()
	files, _ := w.unnamedFiles(tree)
	files += w.filesInMemory()
	for _, process := range tree {
		threads += int64(process.NumThreads)
		resident += int64(process.ResidentMemory())
	}
	switch limits := w.Limits; {
	case limits.Processes > 0 && threads > limits.Processes:
		return Processes
	case limits.MemoryBytes == 0 || len(tree) == 0 || resident+files < limits.MemoryBytes:
		return ""
	// The sum of resident sizes counts shared pages many times. The exact figure is slow to get.
	case proportionalMemory(tree)+files < limits.MemoryBytes:
		return ""
	}
	largest := slices.MaxFunc(tree, func(a, b procfs.ProcStat) int { return cmp.Compare(a.RSS, b.RSS) })
	_ = syscall.Kill(largest.PID, syscall.SIGKILL) // it may have ended already
	return Memory
}

// proportionalMemory divides each shared page among the processes that use it.
func proportionalMemory(tree []procfs.ProcStat) (total int64) {
	for _, stat := range tree {
		process, err := procfs.NewProc(stat.PID)
		if err != nil {
			continue
		}
		if rollup, err := process.ProcSMapsRollup(); err == nil {
			total += int64(rollup.Pss)
		} else {
			total += int64(stat.ResidentMemory())
		}
	}
	return total
}

// filesInMemory is the size of the tree's own in-memory folders.
func (w *watchdog) filesInMemory() (total int64) {
	for _, folder := range w.inMemory {
		var stat unix.Statfs_t
		if unix.Statfs(folder, &stat) == nil {
			total += int64(stat.Blocks-stat.Bfree) * stat.Bsize
		}
	}
	return total
}

// unnamedFiles is the size of the files that the tree holds open and that no folder lists: those of memfd_create, and the
// deleted ones on the temp folder's file system.
func (w *watchdog) unnamedFiles(tree []procfs.ProcStat) (inMemory, inTemp int64) {
	var temp unix.Stat_t
	_ = unix.Stat(w.Temp, &temp) // without the folder, no file is on its device
	seen := map[[2]uint64]bool{}
	for _, process := range tree {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process.PID)) // the pattern is valid
		for _, descriptor := range descriptors {
			// Only a deleted file is examined, since a network file system can be slow to answer.
			name, _ := os.Readlink(descriptor)
			var file unix.Stat_t
			if !strings.HasSuffix(name, " (deleted)") || unix.Stat(descriptor, &file) != nil || seen[[2]uint64{file.Dev, file.Ino}] {
				continue
			}
			seen[[2]uint64{file.Dev, file.Ino}] = true
			if strings.HasPrefix(name, "/memfd:") {
				inMemory += file.Blocks * blockBytes
			} else if file.Dev == temp.Dev {
				inTemp += file.Blocks * blockBytes
			}
		}
	}
	return inMemory, inTemp
}

func (w *watchdog) checkTemp() Resource {
	_, total := w.unnamedFiles(descendants())
	_ = filepath.WalkDir(w.Temp, func(path string, _ fs.DirEntry, _ error) error {
		var stat unix.Stat_t
		if unix.Lstat(path, &stat) == nil {
			total += stat.Blocks * blockBytes
		}
		return nil // files come and go during the walk
	})
	if total > w.Limits.TempBytes {
		return TempSpace
	}
	return ""
}
