package proc

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
)

// spawn starts the program as a child of the supervisor and returns once it is executing.
func spawn(o order) (int, error) {
	if err := adoptOrphans(); err != nil {
		return 0, fmt.Errorf("become a subreaper: %w", err)
	}
	if o.Dir != "" {
		if err := os.Chdir(o.Dir); err != nil {
			return 0, err
		}
	}
	attr := &syscall.ProcAttr{Files: []uintptr{0, 1, 2}, Sys: childAttributes()}
	if o.Sandbox != nil || o.ByDescriptor {
		return spawnConfined(o, attr)
	}
	attr.Env = o.Env
	pid, err := syscall.ForkExec(o.Program, o.Argv, attr)
	return pid, explainExec(err)
}

func spawnConfined(o order, attr *syscall.ProcAttr) (int, error) {
	self, err := selfPath()
	if err != nil {
		return 0, err
	}
	var pipes pipeSet
	theirOrders, orders := pipes.toChild()
	theirFailure, failure := pipes.fromChild()
	if pipes.err != nil {
		return 0, pipes.err
	}
	attr.Files = append(attr.Files, theirOrders.Fd(), theirFailure.Fd())
	if o.ByDescriptor {
		attr.Files = append(attr.Files, executableFD)
	}
	pid, err := syscall.ForkExec(self, []string{confinerName}, attr)
	pipes.handOver(err == nil)
	if err != nil {
		return 0, err
	}
	defer closeAll(orders, failure)
	if err := gob.NewEncoder(orders).Encode(o); err != nil {
		return 0, err
	}
	// The pipe closes empty when the confiner becomes the program.
	reason, err := io.ReadAll(failure)
	if len(reason) > 0 {
		_, _ = syscall.Wait4(pid, nil, 0, nil) // it exits right after writing
		return 0, errors.New(string(reason))
	}
	return pid, err
}

// confineAndExec applies the sandbox, if any, to this thread and replaces the process with the program.
func confineAndExec() {
	runtime.LockOSThread()
	failure := inherit(reportsFD)
	var o order
	err := gob.NewDecoder(inherit(ordersFD)).Decode(&o)
	if o.ByDescriptor {
		syscall.CloseOnExec(executableFD)
	}
	if err == nil && o.Sandbox != nil {
		err = o.Sandbox.confineThread()
	}
	if err == nil {
		err = dieWithParent()
	}
	if err == nil {
		err = explainExec(syscall.Exec(o.Program, o.Argv, o.Env))
	}
	_, _ = io.WriteString(failure, err.Error()) // nobody else is left to tell
}

// explainExec words the errors whose usual text misleads, given that the program's file exists.
func explainExec(err error) error {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return errors.New("its interpreter is missing; check its #! line")
	case errors.Is(err, syscall.ENOEXEC):
		return errors.New("it is not a program for this machine; a script needs a #! line")
	case errors.Is(err, syscall.EACCES):
		return errors.New("permission denied; it or its interpreter may lie outside the sandbox's readable paths")
	}
	return err
}
