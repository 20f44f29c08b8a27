// Package command makes any program an agent. It runs once per turn, with the prompt on its standard input.
package command

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// exitTempFail is EX_TEMPFAIL of sysexits.h, with which a command says that its vendor refuses work for now.
const exitTempFail = 75

// Open is the provider.Open of command agents.
func Open(_ context.Context, run *provider.Run) (provider.Session, error) {
	if len(run.Agent.Command) == 0 {
		return nil, fmt.Errorf("agent %s has no command; set its command to the program and its arguments", run.Agent.Name)
	}
	return session{run}, nil
}

type session struct{ run *provider.Run }

func (s session) Turn(ctx context.Context, prompt string) error {
	process, err := s.run.Launch(ctx, provider.Command{
		Argv:   s.run.Agent.Command,
		Stdin:  strings.NewReader(prompt),
		Stdout: output{s.run, "stdout"},
		Stderr: output{s.run, "stderr"},
	})
	if err != nil {
		return err
	}
	err = process.Wait()
	if exit, exited := errors.AsType[*proc.ExitError](err); exited && exit.Status == exitTempFail {
		return provider.OutOfQuota("the command "+s.run.Agent.Command[0]+" asked to be run again later", time.Time{})
	} else if exited {
		return fmt.Errorf("the command %s failed (%w); see the run's output", s.run.Agent.Command[0], exit)
	}
	return err
}

func (session) Version() string { return "" }

// Close has nothing to end, since no process outlives its turn.
func (session) Close() {}

type output struct {
	run  *provider.Run
	name string
}

func (o output) Write(p []byte) (int, error) {
	o.run.Emit(wire.Event{Kind: wire.EventOutput, Name: o.name, Text: append([]byte(nil), p...)})
	return len(p), nil
}
