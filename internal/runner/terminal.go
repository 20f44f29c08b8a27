package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/awake"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/runner/provider/all"
	"github.com/belay/belay/internal/wire"
)

// launcher starts a command in the run's sandbox.
type launcher func(context.Context, provider.Command) (provider.Process, error)

// checkTerminal refuses a terminal's program that this runner cannot start, before anything is prepared for it.
func (r *run) checkTerminal() error {
	switch r.start.Terminal {
	case "", wire.TerminalShell:
	case wire.TerminalAgent:
		if all.InteractiveOf(r.start.Agent) == nil {
			return fmt.Errorf("the program of the agent %s has no interactive session that Belay knows; drop --agent for a shell",
				r.start.Agent.Name)
		}
	default:
		return fmt.Errorf("this runner cannot open a terminal's %s; upgrade it", r.start.Terminal)
	}
	return nil
}

// runTerminal takes the place of the agent's turns. The run's time limit does not count while the person is there.
func (r *run) runTerminal(limit *awake.Timer) (next wire.NextStep, err error) {
	limit.Stop()
	defer limit.Reset(secondsOr(r.start.Agent.TimeoutSeconds, defaultTimeLimit))
	if r.workspace.Fresh {
		r.status("this runner had no workspace for the issue, so it has made one from the branch")
	}
	if r.start.Terminal == wire.TerminalAgent {
		err = r.resumeAgent()
	} else {
		err = r.openShell()
	}
	if err = cmp.Or(r.ctx.Err(), err); err != nil {
		return next, err
	}
	next, err = r.nextStep(1)
	next.Check, next.Summary = true, cmp.Or(next.Summary, r.start.Issue.Identifier+": Work done in a terminal")
	return next, err
}

// onlyLooked reports whether the person at a terminal has left the branch as it was, so that there is nothing new to check.
func (r *run) onlyLooked() bool {
	w := r.workspace
	return r.start.Terminal != "" && w.Repository != nil && (w.Head() == r.start.Issue.HeadCommit || w.Head() == w.BranchBase)
}

// openShell runs a shell with the agent's sandbox and environment, but no key of its model.
func (r *run) openShell() error {
	home := provider.Run{Agent: r.start.Agent, Home: r.folders.home}
	if err := home.RemoveStartupFiles(); err != nil {
		return err
	}
	shell, path := "/bin/sh", strings.Join(r.toolPath(), string(filepath.ListSeparator))
	for _, name := range []string{"bash", filepath.Base(os.Getenv("SHELL"))} {
		if found, err := proc.LookPath(name, path, "/"); err == nil && !slices.Contains([]string{"false", "nologin"}, name) {
			shell = found
		}
	}
	r.status("opening a shell in the issue's sandbox; when you leave it, your work is committed")
	command := provider.Command{Argv: []string{shell, "-i"}, Env: append(slices.Clone(r.env), "SHELL="+shell)}
	err := r.relayTerminal(command, func(ctx context.Context, c provider.Command) (provider.Process, error) {
		return r.launchIn(ctx, &r.sandbox, c)
	})
	if hasExited(err) {
		return nil // a shell's status is that of its last command
	}
	return err
}

// resumeAgent runs the agent program's own interface on the issue's thread.
func (r *run) resumeAgent() error {
	thread, err := r.openThread()
	if err != nil {
		return err
	}
	defer thread.close()
	if thread.resume.ID == "" {
		return fmt.Errorf("the agent has no session to resume, since %s; start one with `belay do --issue %s`, or drop --agent for a shell",
			cmp.Or(thread.whyNew, "none on this issue is kept on this runner"), r.start.Issue.Identifier)
	}
	resumed := thread.resume
	thread.save(resumed)
	defer func() {
		// The program's totals now include these calls, for which the next run must not be charged again.
		r.usage.mu.Lock()
		resumed.Spent = resumed.Spent.Plus(r.usage.charged)
		r.usage.mu.Unlock()
		resumed.Spent.ReportedCostMicros = 0
		thread.save(resumed)
	}()
	endGateways, err := r.openModelGateways()
	defer endGateways()
	if err != nil {
		return err
	}
	prepared := r.providerRun(thread)
	if err := prepared.RemoveStartupFiles(); err != nil {
		return err
	}
	command, cleanUp, err := all.InteractiveOf(r.start.Agent)(prepared)
	defer cleanUp()
	if err != nil {
		return err
	}
	if err = r.relayTerminal(command, prepared.Launch); hasExited(err) {
		return fmt.Errorf("the agent's program failed (%w); its own words are on the terminal", err)
	}
	return err
}

// relayTerminal runs a command on a terminal of its own, and joins that to the person's. The server is in between.
func (r *run) relayTerminal(command provider.Command, launch launcher) error {
	first, err := r.readTerminal(r.ctx, 1)
	if err != nil {
		return err
	}
	screen := &terminalScreen{run: r}
	defer screen.end()
	keys, typed := io.Pipe()
	resized := make(chan proc.TerminalSize, 1)
	ctx, cancel := context.WithCancel(r.ctx)
	var reading sync.WaitGroup
	defer reading.Wait()
	defer keys.Close()
	defer cancel()
	reading.Go(func() { r.passKeys(ctx, typed, resized) })

	command.Env = append(command.Env, "TERM="+cmp.Or(first.Term, "xterm"))
	command.Terminal = &proc.Terminal{Size: proc.TerminalSize{Rows: first.Rows, Columns: first.Columns}, Resized: resized}
	command.Stdin, command.Stdout = keys, screen
	// The client takes over the person's terminal at the first write, and the run's events so far must be shown before it.
	r.events.outbox.awaitStored(r.ctx, wire.EventStatus)
	_, _ = screen.Write(nil) // it never fails
	process, err := launch(r.ctx, command)
	if err != nil {
		return err
	}
	return process.Wait()
}

func (r *run) readTerminal(ctx context.Context, seq int64) (wire.TerminalFrame, error) {
	reply, err := r.hub.callWithRetry(ctx, wire.Message{ReadTerminal: &wire.ReadTerminal{Lease: r.start.Lease, Seq: seq}})
	if err != nil {
		return wire.TerminalFrame{}, err
	}
	return *cmp.Or(reply.TerminalFrame, &wire.TerminalFrame{}), nil
}

// passKeys passes on what the person types, and their terminal's sizes, until ctx ends.
func (r *run) passKeys(ctx context.Context, typed io.Writer, resized chan<- proc.TerminalSize) {
	for seq := int64(2); ; seq++ {
		frame, err := r.readTerminal(ctx, seq)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			r.stop(cancelled(wire.TerminalLost))
			return
		case len(frame.Data) > 0:
			_, _ = typed.Write(frame.Data) // a program need not read its input
		default:
			select {
			case resized <- proc.TerminalSize{Rows: frame.Rows, Columns: frame.Columns}:
			case <-ctx.Done():
			}
		}
	}
}

// terminalScreen writes to the person's terminal. What it shows is not recorded.
type terminalScreen struct {
	run *run
	seq int64
}

// Write stops the run if the terminal is gone, and does not fail, so that the program's output is drained.
func (s *terminalScreen) Write(p []byte) (int, error) {
	r := s.run
	s.seq++
	_, err := r.hub.callWithRetry(r.ctx, wire.Message{WriteTerminal: &wire.WriteTerminal{Lease: r.start.Lease, Seq: s.seq, Data: p}})
	if err != nil {
		r.stop(cancelled(wire.TerminalLost))
	}
	return len(p), nil
}

// end gives the terminal back to the person. If that is not heard, the client takes it back when the run ends.
func (s *terminalScreen) end() {
	r := s.run
	ctx, cancel := context.WithTimeout(r.leaseLost, r.hub.timeouts.reply)
	defer cancel()
	_, _ = r.hub.call(ctx, wire.Message{WriteTerminal: &wire.WriteTerminal{Lease: r.start.Lease, End: true}})
}
