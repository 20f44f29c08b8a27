//go:build integration && linux

package faults

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// process is one start of a server, a runner or PostgreSQL. It is the campaign's own child, and is signalled only through
// its os.Process, which refuses to signal a child that has been reaped.
type process struct {
	*os.Process
	name string
	// stopSignal is the signal that ends the process and its children.
	stopSignal syscall.Signal
	// ready is set once the process has printed its ready text, to the rest of that line.
	ready *string
	// mayExit is true while an exit would be no surprise.
	mayExit bool
	exit    *os.ProcessState
	gone    chan struct{}
}

// start runs a command until it prints the ready text, and again if it exits first, as a service manager
// would: a server does not start without its database.
func (c *campaign) start(name, ready string, stopSignal syscall.Signal, command func() *exec.Cmd) (p *process) {
	c.need(c.poll(patience, func() (err error) {
		p = c.launch(name, ready, stopSignal, command())
		c.await(name+" to start", func() bool {
			if p.ready == nil {
				err = fmt.Errorf("%s does not start: %v", name, p.exit)
			} else {
				err = nil
			}
			return p.ready != nil || p.exit != nil
		})
		return err
	}))
	return p
}

func (c *campaign) launch(name, ready string, stopSignal syscall.Signal, command *exec.Cmd) *process {
	log, err := os.OpenFile(c.path("logs", name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	c.need(err)
	output, input, err := os.Pipe()
	c.need(err)
	defer input.Close()
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.Stdout, command.Stderr, command.SysProcAttr.Pdeathsig = input, input, stopSignal
	// The kernel hangs up a process group that is orphaned while a member is stopped, as when the shell of a background test exits.
	command.SysProcAttr.Setpgid = true
	p := &process{name: name, stopSignal: stopSignal, mayExit: true, gone: make(chan struct{})}
	c.update(func() {
		if err = c.ctx.Err(); err == nil {
			err = command.Start()
		}
		p.Process = command.Process
		if err == nil {
			c.processes = append(c.processes, p)
		}
	})
	c.need(err)
	go func() {
		defer log.Close()
		defer output.Close()
		for lines, size := bufio.NewReader(output), 0; ; {
			line, err := lines.ReadString('\n')
			_, _ = log.WriteString(line)
			if err != nil {
				return
			}
			size += len(line)
			if size > maxLogBytes {
				c.need(fmt.Errorf("%s floods its log", name))
			}
			if _, rest, found := strings.Cut(line, ready); found {
				c.update(func() {
					if p.ready == nil {
						p.ready, p.mayExit = new(strings.TrimSpace(rest)), false
					}
				})
			}
		}
	}()
	c.helpers.Go(func() {
		defer close(p.gone)
		_ = command.Wait() // the outcome is read from ProcessState
		if c.ctx.Err() == nil && !look(c, func() bool { return p.mayExit }) {
			c.violated("no crash", "%s ended by itself: %v", name, command.ProcessState)
			c.stop()
		}
		c.update(func() { p.exit = command.ProcessState })
	})
	return p
}

// end sends a signal, and waits for the exit.
func (c *campaign) end(p *process, signal syscall.Signal) *os.ProcessState {
	c.update(func() { p.mayExit = true })
	c.need(p.Signal(signal))
	c.await(p.name+" to exit", func() bool { return p.exit != nil })
	return p.exit
}

func (c *campaign) endProcesses() {
	for _, p := range look(c, func() []*process { return c.processes }) {
		_ = p.Signal(p.stopSignal) // most have ended
		<-p.gone
	}
}
