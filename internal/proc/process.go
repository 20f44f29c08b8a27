package proc

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// Process is a supervised process tree.
type Process struct {
	supervisor *exec.Cmd
	streams    *streams
	requests   *os.File
	reports    *os.File
	// cgroup is the tree's own, or nil. listeners are the sockets in its network namespace.
	cgroup    *os.File
	listeners []net.Listener
	// dialer is set if the supervisor connects to the tree's servers, and onMachineLoopback if the tree reaches all of the machine's.
	dialer            *dialer
	onMachineLoopback bool

	stop     chan struct{}
	stopOnce sync.Once
	done     chan struct{}
	err      error
}

// Run starts a tree and waits for it.
func Run(ctx context.Context, spec Spec) error {
	p, err := Start(ctx, spec)
	if err != nil {
		return err
	}
	return p.Wait()
}

// Start returns once the program is executing. The tree is stopped when ctx ends.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	request, err := spec.startRequest()
	if err != nil {
		return nil, err
	}
	if spec.Lease != nil {
		if request.Term, err = spec.Lease.awaitValid(ctx); err != nil {
			return nil, err
		}
	}
	p, err := start(ctx, spec, request)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", spec.Argv[0], err)
	}
	return p, nil
}

func start(ctx context.Context, spec Spec, request startRequest) (*Process, error) {
	p := &Process{stop: make(chan struct{}), done: make(chan struct{})}
	if c := request.Confinement; c != nil {
		p.cgroup = newCgroup(c.Limits)
		c.InCgroup = p.cgroup != nil
	}
	handover, err := p.startSupervisor(spec, request.Confinement)
	if err != nil {
		removeCgroup(p.cgroup)
		return nil, fmt.Errorf("its supervisor did not start: %w", err)
	}
	defer closeAll(handover)

	requests, reports := gob.NewEncoder(p.requests), gob.NewDecoder(p.reports)
	var first startReport
	if err = requests.Encode(request); err == nil && handover != nil {
		err = p.serveLoopback(handover, spec)
	}
	if err == nil {
		err = reports.Decode(&first)
	}
	if err != nil {
		first.Failure = "its supervisor did not answer: " + err.Error()
	}
	if first.Failure != "" {
		_ = p.release() // report the start failure, not this error
		return nil, errors.New(first.Failure)
	}
	if request.Confinement.namespaced() {
		first.PID = 0 // the number means nothing outside the namespace
	}
	go p.sendUpdates(ctx, requests, spec.Lease, cmp.Or(spec.Terminal, &Terminal{}).Resized)
	go p.awaitExit(reports, first.PID, spec)
	return p, nil
}

// serveLoopback receives the listeners that the supervisor opens in the tree's network namespace.
func (p *Process) serveLoopback(handover *os.File, spec Spec) error {
	sockets, err := receiveFiles(handover)
	if err != nil || len(sockets) == 0 {
		closeAll(sockets...)
		return err
	}
	p.listeners, err = spec.Sandbox.Loopback.adopt(sockets)
	return err
}

// Wait returns once the whole tree has ended and its output is written, even if Stdin is still open.
// Its error is nil only for exit status 0. It may be called more than once.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop sends SIGTERM to the tree, and SIGKILL to whatever outlives the grace period. It does not wait.
func (p *Process) Stop() { p.stopOnce.Do(func() { close(p.stop) }) }

// startSupervisor returns the socket on which the supervisor will send its listeners, if the tree has its own network.
func (p *Process) startSupervisor(spec Spec, c *confinement) (handover *os.File, err error) {
	self, err := selfPath()
	if err != nil {
		return nil, err
	}
	var pipes pipeSet
	defer func() { pipes.closeAfterStart(err == nil) }()
	childRequests, requests := pipes.toChild()
	childReports, reports := pipes.fromChild()
	var childHandover *os.File
	if c.ownNetwork() {
		childHandover, handover = pipes.add(socketPair())
	}
	p.onMachineLoopback = !c.ownNetwork() && !c.limitsPorts()
	var childDials, dials *os.File
	if c.dialedBySupervisor() {
		childDials, dials = pipes.add(socketPair())
	}
	p.requests, p.reports = requests, reports
	p.supervisor = &exec.Cmd{
		Path:        self,
		Args:        []string{supervisorName},
		Env:         []string{},
		ExtraFiles:  append([]*os.File{childRequests, childReports, spec.Executable, childHandover, p.cgroup, childDials}, spec.Locks...),
		SysProcAttr: supervisorAttributes(c),
	}
	p.streams = connect(p.supervisor, spec, &pipes)
	if pipes.err != nil {
		return nil, pipes.err
	}
	if dials != nil {
		p.dialer = &dialer{}
		if p.dialer.socket, err = unixConn(dials); err != nil {
			return nil, err
		}
	}
	if err := p.supervisor.Start(); err != nil {
		p.dialer.close()
		return nil, err
	}
	p.streams.start()
	return handover, nil
}

// sendUpdates forwards stop requests, and changes of the lease and of the terminal's size to the supervisor. A write
// fails only after the supervisor has exited.
func (p *Process) sendUpdates(ctx context.Context, requests *gob.Encoder, lease *Lease, resized <-chan TerminalSize) {
	stop, cancelled := p.stop, ctx.Done()
	var resize *TerminalSize
	for {
		next := update{Stop: stop == nil, Resize: resize}
		resize = nil
		var changed <-chan struct{}
		if lease != nil {
			next.Term, changed = lease.watch()
		}
		if requests.Encode(next) != nil {
			return
		}
		select {
		case <-changed:
		case size := <-resized:
			resize = size.orDefault()
		case <-stop:
			stop, cancelled = nil, nil
		case <-cancelled:
			stop, cancelled = nil, nil
		case <-p.done:
			return
		}
	}
}

// awaitExit reads the supervisor's reports, sets p.err and closes p.done. group is the program's process group, or 0 if
// the tree has a pid namespace, whose processes all die with the supervisor.
func (p *Process) awaitExit(reports *gob.Decoder, group int, spec Spec) {
	defer close(p.done)
	var last report
	for !last.Last {
		last = report{}
		if err := reports.Decode(&last); err != nil {
			break
		}
		if !last.Last && spec.OnLimit != nil {
			spec.OnLimit(last.Met)
		}
	}
	if last.Last {
		p.err = last.err(cmp.Or(spec.Sandbox, &Sandbox{}).Limits)
	} else {
		if group != 0 {
			_ = syscall.Kill(-group, syscall.SIGKILL) // without the supervisor, only the process group can be found
		}
		p.err = errors.New("its supervisor was killed")
	}
	if last.LeaseEnded {
		// Revoke this side's lease too. If only this process was stopped, its awake clock is behind the supervisor's.
		spec.Lease.Revoke()
	}
	if err := p.release(); err != nil && p.err == nil {
		p.err = fmt.Errorf("keep the program's output: %w", err)
	}
}

// release waits for the supervisor and for the output, and returns an output writer's error.
func (p *Process) release() error {
	closeAll(p.requests, p.reports)
	_ = p.supervisor.Wait() // the exit report is more precise than this status
	removeCgroup(p.cgroup)
	p.dialer.close()
	for _, listener := range p.listeners {
		_ = listener.Close() // it holds no data
	}
	return p.streams.finish()
}
