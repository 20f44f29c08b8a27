package proc

import (
	"os"
	"syscall"
)

// The values of argv[0] that select a role when the binary is re-executed. An environment variable would be inherited
// by the program; argv[0] is not.
const (
	supervisorName = "belay-supervisor"
	confinerName   = "belay-confine"
)

// init runs the supervisor or the confiner if the binary was re-executed as one, and then never returns. Doing this in
// init skips the initialization of most other packages, which takes several times as long as the supervisor's own work.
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
