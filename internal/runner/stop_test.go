package runner_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

var (
	// withChild is a script that starts a background child and prints its name.
	withChild = "sleep 1000 & echo " + testenv.ProcessName("$!")
	// working also creates a file, and waits.
	working = "touch work; " + withChild + "; wait"
)

func TestBackgroundChildIsGoneAfterACleanExit(t *testing.T) {
	f := newFixture(t)
	testenv.WantGone(t, strings.TrimSpace(f.run(f.start(withChild), wire.Succeeded, "").output("stdout")))
}

func TestProcessThatAProviderForgetsIsEnded(t *testing.T) {
	f := newFixture(t)
	var forgotten provider.Process
	f.run(f.startWith(func(_ context.Context, run *provider.Run) (err error) {
		forgotten, err = run.Launch(context.Background(), provider.Command{Argv: []string{"sleep", "1000"}})
		return err
	}), wire.Succeeded, "")
	if forgotten.Wait() == nil {
		t.Error("the process ended by itself")
	}
}

func TestStopCancelsARunAndDeliversItsWork(t *testing.T) {
	f := newFixture(t)
	start := f.start("trap 'exit 0' TERM; " + working)
	child := f.begin(start)
	f.send(wire.Message{Stop: &wire.Stop{Lease: start.Lease, Reason: "Pat cancelled it"}})
	f.end(start, wire.Cancelled, "Pat cancelled it")
	testenv.WantGone(t, child)
	f.wantFiles("AGENTS.md work")
}

func TestStopThatOvertakesItsStartStillCounts(t *testing.T) {
	f := newFixture(t)
	start := f.start("echo ran")
	f.send(wire.Message{Stop: &wire.Stop{Lease: start.Lease}})
	f.equal(f.run(start, wire.Cancelled, "cancelled").output("stdout"), "")
}

func TestRepeatedStartRunsOnce(t *testing.T) {
	f := newFixture(t)
	start := f.start("echo x >>count")
	f.send(wire.Message{Start: &start})
	f.run(start, wire.Succeeded, "")
	f.send(wire.Message{Start: &start})
	f.run(f.start("true"), wire.Succeeded, "")
	f.equal(f.shell("git -C repo show belay/ACME-1:count"), "x")
}

func TestTimeLimitEndsARun(t *testing.T) {
	testenv.Slow(t) // it waits for a real time limit
	f := newFixture(t)
	start := f.start(withChild + "; while :; do echo busy >&2; sleep 0.1; done")
	start.Project, start.Agent.TimeoutSeconds = nil, 2
	for _, child := range strings.Fields(f.run(start, wire.TimedOut, "time limit of 2s").output("stdout")) {
		testenv.WantGone(t, child)
	}
}

func TestSilentAgentThatIgnoresSIGTERMIsEnded(t *testing.T) {
	testenv.Slow(t) // it waits for a real time limit
	f := newFixture(t)
	start := f.start("trap '' TERM; " + working)
	start.Agent.SilenceSeconds = 2
	child := f.begin(start)
	f.end(start, wire.TimedOut, "silent for 2s")
	testenv.WantGone(t, child)
	f.wantFiles("AGENTS.md work")
}

func TestShutdownDrainsThenDeliversAndReports(t *testing.T) {
	f := newFixture(t)
	start := f.start(working)
	child := f.begin(start)
	f.shutDown()
	f.check(f.finished())
	f.end(start, wire.Interrupted, "the runner was stopped")
	testenv.WantGone(t, child)
	f.wantFiles("AGENTS.md work")
	f.update(func() {
		last := f.requests[len(f.requests)-1]
		if f.count(func(m wire.Message) bool { return m.Drain != nil }) != 1 || last.Events == nil {
			t.Error("Drain did not come once, before the end")
		}
	})
	if err := f.link.Send(t.Context(), wire.Message{}); !errors.Is(err, wire.ErrClosed) {
		t.Errorf("the link is open: %v", err)
	}
}

func TestShutdownDoesNotWaitForEverOnAHubThatStoppedAnswering(t *testing.T) {
	f := newFixture(t)
	f.replyPatience = 50 * time.Millisecond
	stuck := make(chan struct{})
	f.intercept = func(m wire.Message) *wire.Message {
		if m.Events != nil && events(m.Events.Events).output("stdout") != "" {
			close(stuck)
			<-t.Context().Done()
		}
		return nil
	}
	start := f.start("touch work; yes")
	f.send(wire.Message{Start: &start})
	<-stuck
	f.shutDown()
	f.check(f.finished())
	f.equal(f.shell("git --git-dir .belay/mirrors/*.git ls-tree --name-only belay/ACME-1 work"), "work")
}

func TestLeaseIsRenewedForAsLongAsTheRunLasts(t *testing.T) {
	f := newFixture(t)
	f.leaseSeconds = 3
	start := f.start(working)
	f.begin(start)
	f.await(func() bool {
		return f.count(func(m wire.Message) bool { return m.Renew != nil }) >= 4 || f.events[start.RunID].result() != nil
	})
	f.send(wire.Message{Stop: &wire.Stop{Lease: start.Lease}})
	f.equal(f.end(start, wire.Cancelled, "").result().Delivery, wire.DeliveryPushed)
}

func TestRunThatLosesItsLeaseIsKilledAndNotPushed(t *testing.T) {
	testenv.Slow(t) // it waits for a real time limit
	for name, reply := range map[string]wire.Message{
		"taken away":  {Renewed: &wire.Renewed{Lost: []string{"run-1"}}},
		"not renewed": {Error: fault.New(fault.Unavailable, "busy")},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.leaseSeconds = 3
			f.intercept = func(m wire.Message) (answer *wire.Message) {
				f.update(func() {
					if m.Renew != nil && f.events["run-1"].output("stdout") != "" && f.events["run-1"].result() == nil {
						answer = &reply
					}
				})
				return answer
			}
			start := f.start(working)
			child := f.begin(start)
			f.equal(f.end(start, wire.Interrupted, "lost its hold").result().Delivery, wire.DeliveryPending)
			testenv.WantGone(t, child)
			f.equal(f.shell("git -C repo branch --list 'belay/*'"), "")
			f.run(f.start("true"), wire.Succeeded, "")
			f.wantFiles("AGENTS.md work")
		})
	}
}

func TestRunnerThatIsRefusedItsNextLinkEndsItsRunsWithoutPushing(t *testing.T) {
	f := newFixture(t)
	child := f.begin(f.start(working))
	f.check(f.link.Close())
	if err := f.finished(); !fault.Is(err, fault.Unauthorized) {
		t.Errorf("got %v", err)
	}
	testenv.WantGone(t, child)
	f.equal(f.shell("git -C repo branch --list 'belay/*'"), "")
}

func TestRefusedHelloIsReported(t *testing.T) {
	f := newFixture(t)
	f.intercept = func(wire.Message) *wire.Message { return &wire.Message{Error: fault.New(fault.Invalid, "too old")} }
	f.connect()
	if err := f.finished(); !fault.Is(err, fault.Invalid) {
		t.Errorf("got %v", err)
	}
}

func TestFoldersLeftByACrashAreRemoved(t *testing.T) {
	f := newFixture(t)
	f.shell("mkdir -p .belay/runs/1/skills/x .belay/runs/2; chmod 555 .belay/runs/1/skills")
	inUse, err := proc.Lock(t.Context(), filepath.Join(f.home, "runs/2"), nil)
	f.check(err)
	f.run(f.start("true"), wire.Succeeded, "")
	f.shutDown()
	f.check(f.finished())
	if _, err := os.Stat(inUse.Name()); err != nil {
		t.Errorf("a folder still in use: %v", err)
	}
	f.equal(f.shell("ls .belay/runs"), "2")
	f.check(inUse.Close())
}

func TestStartThatIsReadAfterItsLeaseStartsNothing(t *testing.T) {
	f := newFixture(t)
	start := f.start("echo ran")
	start.Clock = time.Now().Add(-time.Duration(f.leaseSeconds) * time.Second).UnixMilli()
	f.equal(f.run(start, wire.Interrupted, "lost its hold").output("stdout"), "")
}
