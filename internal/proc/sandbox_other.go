//go:build !linux

package proc

import (
	"errors"
	"os"
	"syscall"
)

// Only Linux has a sandbox. Elsewhere no tree has a confinement, so most of what follows is never called.

var errNoSandbox = errors.New("this system has no sandbox")

// ProbeOverlay fails, since overlays need Linux.
func ProbeOverlay(Overlay) error { return errNoSandbox }

// UsesCgroups is false, since cgroups need Linux.
func UsesCgroups() bool { return false }

func kernelABI() int                            { return 0 }
func probeNamespaces() error                    { return errNoSandbox }
func machineMemory() int64                      { return 0 }
func dieWithParent() error                      { return nil }
func newCgroup(Limits) *os.File                 { return nil }
func removeCgroup(*os.File)                     {}
func serveConnects(*os.File, []uint16)          {}
func treeOwnsPort(uint16) bool                  { return false }
func socketPair() (_, _ *os.File, _ error)      { return nil, nil, errNoSandbox }
func receiveFiles(*os.File) ([]*os.File, error) { return nil, errNoSandbox }

func supervisorAttributes(*confinement) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true}
}

func (*confinement) setUpNamespaces() error { return errNoSandbox }
func (*confinement) confineThread() error   { return errNoSandbox }

type watchdog struct{ met chan Resource }

func startWatchdog(*confinement) *watchdog { return &watchdog{} }
func (*watchdog) lastCheck() Resource      { return "" }
