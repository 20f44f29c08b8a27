package proc_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/proc"
)

// detachers starts three stubborn processes: in the background, in a new session and by a double fork.
const detachers = `sh -c "$1" & setsid sh -c "$1" & (setsid sh -c "$1" &); `

func TestDetachedDescendantsEndWithTheTree(t *testing.T) {
	for _, ending := range []string{"exit", "stop"} {
		for name, sandbox := range map[string]*proc.Sandbox{
			"confined": {Read: []string{"/"}, Write: []string{os.DevNull}}, "unconfined": nil,
			"no namespaces": {Read: []string{"/"}, Write: []string{os.DevNull}, Policy: proc.Policy{NoNamespaces: true}},
		} {
			t.Run(ending+"/"+name, func(t *testing.T) {
				input, release := io.Pipe()
				spec := shell(detachers+"cat", stubborn)
				spec.Stdin, spec.Sandbox = input, sandbox
				p, out := start(t.Context(), t, spec)
				pids := []int{readPID(t, out), readPID(t, out), readPID(t, out)}
				if ending == "stop" {
					p.Stop()
					_ = p.Wait()
				}
				check(t, release.Close())
				if err := p.Wait(); (err == nil) != (ending == "exit") {
					t.Errorf("Wait: %v", err)
				}
				wantGone(t, pids...)
			})
		}
	}
}

func TestTreeThatKeepsForkingIsEnded(t *testing.T) {
	p, out := start(t.Context(), t, shell(`trap '' TERM; `+sayPID+`; while :; do (setsid sleep 1000 &); done`))
	pid := readPID(t, out)
	p.Stop()
	_ = p.Wait()
	wantGone(t, pid)
}

func TestTreeEndsAndOnlyThenFreesItsLockWhenItsParentFails(t *testing.T) {
	for name, test := range map[string]struct {
		signal syscall.Signal
		lease  string
	}{
		"killed": {syscall.SIGKILL, "1h"},
		"hung":   {syscall.SIGSTOP, "2s"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			parent := exec.Command(os.Args[0], `set -- "`+strings.ReplaceAll(stubborn, "$", `\$`)+`"; `+detachers+stubborn, dir, test.lease)
			parent.Env = []string{roleVariable + "=parent"}
			pipe, err := parent.StdoutPipe()
			check(t, err)
			check(t, parent.Start())
			defer func() { _, _ = parent.Process.Kill(), parent.Wait() }()
			out := bufio.NewReader(pipe)
			pids := []int{readPID(t, out), readPID(t, out), readPID(t, out), readPID(t, out)}

			if test.signal == syscall.SIGSTOP {
				exited := watchExits(t, pids)
				check(t, parent.Process.Signal(syscall.SIGSTOP))
				exited()
			}
			check(t, parent.Process.Kill())
			lock, err := proc.Lock(t.Context(), dir, nil)
			check(t, err)
			wantGone(t, pids...)
			check(t, lock.Close())
		})
	}
}

// watchExits returns a function that waits until the processes have exited.
func watchExits(t *testing.T, pids []int) func() {
	var fds []int
	for _, pid := range pids {
		fd, err := unix.PidfdOpen(pid, 0)
		check(t, err)
		fds = append(fds, fd)
	}
	return func() {
		for _, fd := range fds {
			for ready := 0; ready <= 0; {
				ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
			}
			check(t, unix.Close(fd))
		}
	}
}

func TestProgramDiesWithAKilledSupervisor(t *testing.T) {
	eachLevel(t, func(t *testing.T, sandbox proc.Sandbox) {
		spec := shell(stubborn)
		spec.Sandbox = &sandbox
		p, out := start(t.Context(), t, spec)
		program, err := procfs.NewProc(readPID(t, out))
		check(t, err)
		stat, err := program.Stat()
		check(t, err)
		exited := watchExits(t, []int{program.PID})
		check(t, syscall.Kill(stat.PPID, syscall.SIGKILL))
		if err := p.Wait(); err == nil || !strings.Contains(err.Error(), "supervisor was killed") {
			t.Errorf("got %v", err)
		}
		exited()
	})
}

func TestTreeIsOutOfTheTerminalsReach(t *testing.T) {
	_, out := start(t.Context(), t, shell(stubborn))
	theirs, err := unix.Getsid(readPID(t, out))
	check(t, err)
	ours, err := unix.Getsid(0)
	check(t, err)
	if theirs == ours {
		t.Error("the program shares this process's session")
	}
}

func TestProgramInheritsNoDescriptorsOfItsSupervisor(t *testing.T) {
	lock, err := proc.Lock(t.Context(), t.TempDir(), nil)
	check(t, err)
	spec := shell(`ls /proc/$$/fd; true`)
	spec.Locks, spec.Sandbox = []*os.File{lock}, &proc.Sandbox{Read: []string{"/"}}
	if got, err := output(t, spec); got != "0\n1\n2\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	check(t, lock.Close())
}
