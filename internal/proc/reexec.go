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

// A re-execution never returns from here. That is before most of the program's other packages are
// initialized, which would take several times as long as all that a supervisor does.
func init() {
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
