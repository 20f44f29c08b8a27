package proc

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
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
	p := &Process{stop: make(chan struct{}), done: make(chan struct{})}
	if err := p.startSupervisor(spec); err != nil {
		return nil, fmt.Errorf("start a supervisor for %s: %w", spec.Argv[0], err)
	}

	requests, reports := gob.NewEncoder(p.requests), gob.NewDecoder(p.reports)
	var first startReport
	if err = requests.Encode(request); err == nil {
		err = reports.Decode(&first)
	}
	if err != nil {
		first.Failure = "its supervisor did not answer: " + err.Error()
	}
	if first.Failure != "" {
		_ = p.release() // report the start failure, not this error
		return nil, fmt.Errorf("start %s: %s", spec.Argv[0], first.Failure)
	}
	go p.sendUpdates(ctx, requests, spec.Lease)
	go p.awaitExit(reports, first.PID, spec.Lease)
	return p, nil
}

// Wait returns once the whole tree has ended and its output is written, even if Stdin is still open.
// Its error is nil only for exit status 0. It may be called more than once.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop sends SIGTERM to the tree, and SIGKILL to whatever outlives the grace period. It does not wait.
func (p *Process) Stop() { p.stopOnce.Do(func() { close(p.stop) }) }

func (p *Process) startSupervisor(spec Spec) (err error) {
	self, err := selfPath()
	if err != nil {
		return err
	}
	var pipes pipeSet
	defer func() { pipes.closeAfterStart(err == nil) }()
	childRequests, requests := pipes.toChild()
	childReports, reports := pipes.fromChild()
	p.requests, p.reports = requests, reports
	p.supervisor = &exec.Cmd{
		Path:       self,
		Args:       []string{supervisorName},
		Env:        []string{},
		ExtraFiles: append([]*os.File{childRequests, childReports, spec.Executable}, spec.Locks...),
		// A new session has no controlling terminal, so Ctrl-C reaches only this process, which then stops the tree cleanly.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	p.streams = connect(p.supervisor, spec, &pipes)
	if pipes.err != nil {
		return pipes.err
	}
	if err := p.supervisor.Start(); err != nil {
		return err
	}
	p.streams.start()
	return nil
}

// sendUpdates forwards stop requests and lease changes to the supervisor. A write fails only after the supervisor has exited.
func (p *Process) sendUpdates(ctx context.Context, requests *gob.Encoder, lease *Lease) {
	stop, cancelled := p.stop, ctx.Done()
	for {
		next := update{Stop: stop == nil}
		var changed <-chan struct{}
		if lease != nil {
			next.Term, changed = lease.watch()
		}
		if requests.Encode(next) != nil {
			return
		}
		select {
		case <-changed:
		case <-stop:
			stop, cancelled = nil, nil
		case <-cancelled:
			stop, cancelled = nil, nil
		case <-p.done:
			return
		}
	}
}

// awaitExit reads the supervisor's final report, sets p.err and closes p.done.
func (p *Process) awaitExit(reports *gob.Decoder, pid int, lease *Lease) {
	defer close(p.done)
	var last exitReport
	if err := reports.Decode(&last); err != nil {
		_ = syscall.Kill(-pid, syscall.SIGKILL) // without the supervisor, only the process group can be found
		p.err = errors.New("its supervisor was killed")
	} else {
		p.err = last.err()
	}
	if last.LeaseEnded {
		// Revoke this side's lease too. If only this process was stopped, its awake clock is behind the supervisor's.
		lease.Revoke()
	}
	if err := p.release(); err != nil && p.err == nil {
		p.err = fmt.Errorf("keep the program's output: %w", err)
	}
}

// release waits for the supervisor and for the output, and returns an output writer's error.
func (p *Process) release() error {
	closeAll(p.requests, p.reports)
	_ = p.supervisor.Wait() // the exit report is more precise than this status
	return p.streams.finish()
}
