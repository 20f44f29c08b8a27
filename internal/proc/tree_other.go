//go:build !linux

package proc

import (
	"os"
	"syscall"
)

// Without a subreaper the tree is the program's process group, and a process that leaves it is lost.

func selfPath() (string, error) { return os.Executable() }

func adoptOrphans() error { return nil }

func childAttributes(*confinement) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func descendantsRemain(group int) bool { return syscall.Kill(-group, 0) == nil }

func signalTree(group int, signals ...syscall.Signal) {
	for _, signal := range signals {
		_ = syscall.Kill(-group, signal) // it may be empty already
	}
}
