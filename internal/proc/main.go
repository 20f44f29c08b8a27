package proc

import (
	"os"
	"syscall"
)

// A re-execution is told apart by argv[0], which unlike a variable is not inherited.
const (
	supervisorName = "belay-supervisor"
	confinerName   = "belay-confine"
)

// Main must be the first call in main and in TestMain. It returns at once unless this process
// is one of the package's re-executions, and then it never returns.
func Main() {
	if len(os.Args) == 0 {
		return
	}
	switch os.Args[0] {
	case supervisorName:
		supervise()
	case confinerName:
		confineAndExec()
	default:
		return
	}
	// os.Exit would sleep for a second in a binary built with the race detector.
	syscall.Exit(0)
}
