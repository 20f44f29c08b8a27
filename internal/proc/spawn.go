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
func (s *supervisor) spawn() (int, error) {
	request := s.startRequest
	if err := adoptOrphans(); err != nil {
		return 0, fmt.Errorf("become a subreaper: %w", err)
	}
	if request.Confinement.namespaced() {
		if err := request.Confinement.setUpNamespaces(); err != nil || request.Program == "" {
			return 0, err
		}
	}
	if request.Dir != "" {
		if err := os.Chdir(request.Dir); err != nil {
			return 0, err
		}
	}
	attr := &syscall.ProcAttr{Files: []uintptr{0, 1, 2}, Sys: childAttributes(request.Confinement)}
	if request.Terminal != nil {
		terminal, slave, err := openTerminal(request.Terminal)
		if err != nil {
			return 0, err
		}
		defer slave.Close()
		s.terminal, attr.Files = terminal, []uintptr{slave.Fd(), slave.Fd(), slave.Fd()}
		// The leader of a session leads a process group too.
		attr.Sys.Setpgid, attr.Sys.Setsid, attr.Sys.Setctty = false, true, true
		if c := request.Confinement; c != nil {
			c.Write = append(c.Write, slave.Name(), "/dev/tty")
		}
	}
	if request.Confinement != nil || request.ByDescriptor {
		return spawnConfined(request, attr)
	}
	attr.Env = request.Env
	pid, err := syscall.ForkExec(request.Program, request.Argv, attr)
	return pid, explainExec(err)
}

func spawnConfined(request startRequest, attr *syscall.ProcAttr) (int, error) {
	self, err := selfPath()
	if err != nil {
		return 0, err
	}
	var pipes pipeSet
	childRequests, requests := pipes.toChild()
	childFailure, failure := pipes.fromChild()
	var childHandover, handover *os.File
	if request.Confinement.brokered() {
		childHandover, handover = pipes.add(socketPair())
	}
	if pipes.err != nil {
		return 0, pipes.err
	}
	// The descriptor of a nil file is -1, which leaves that number closed.
	attr.Files = append(attr.Files, childRequests.Fd(), childFailure.Fd(), (*os.File)(nil).Fd(), childHandover.Fd())
	if request.ByDescriptor {
		attr.Files[executableFD] = executableFD
	}
	pid, err := syscall.ForkExec(self, []string{confinerName}, attr)
	pipes.closeAfterStart(err == nil)
	if err != nil {
		return 0, err
	}
	defer closeAll(requests, failure, handover)
	if err := gob.NewEncoder(requests).Encode(request); err != nil {
		return 0, err
	}
	// The failure pipe is close-on-exec, so EOF with no data means that the confiner has exec'd the program.
	reason, err := io.ReadAll(failure)
	if len(reason) > 0 {
		_, _ = syscall.Wait4(pid, nil, 0, nil) // it exits right after writing
		return 0, errors.New(string(reason))
	}
	if handover != nil && err == nil {
		var listeners []*os.File
		listeners, err = receiveFiles(handover)
		for _, listener := range listeners {
			go serveConnects(listener, request.Confinement.Ports)
		}
	}
	return pid, err
}

// confineAndExec applies the sandbox, if any, to this thread and replaces the process with the program.
func confineAndExec() {
	runtime.LockOSThread()
	failure := inherit(reportsFD)
	var request startRequest
	err := gob.NewDecoder(inherit(requestsFD)).Decode(&request)
	if request.ByDescriptor {
		syscall.CloseOnExec(executableFD)
	}
	if request.Confinement.brokered() {
		syscall.CloseOnExec(handoverFD)
	}
	if err == nil && !request.ByDescriptor && !IsProgram(request.Program) {
		err = errors.New("it lies outside the sandbox's readable paths")
	}
	if err == nil && request.Confinement != nil {
		err = request.Confinement.confineThread()
	}
	if err == nil {
		err = dieWithParent()
	}
	if err == nil {
		err = explainExec(syscall.Exec(request.Program, request.Argv, request.Env))
	}
	_, _ = io.WriteString(failure, err.Error()) // there is nowhere else to report an error
}

// explainExec replaces exec errors whose standard text is misleading, given that the program's file is known to exist.
func explainExec(err error) error {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return errors.New("its interpreter is missing, or lies outside the sandbox; check its #! line")
	case errors.Is(err, syscall.ENOEXEC):
		return errors.New("it is not a program for this machine; a script needs a #! line")
	case errors.Is(err, syscall.EACCES):
		return errors.New("permission denied; it or its interpreter may lie outside the sandbox's readable paths")
	}
	return err
}
