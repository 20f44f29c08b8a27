package runner_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/wire"
)

func TestAnIdleRunnerAsksAboutItsIssuesOnlyAfterAChange(t *testing.T) {
	f := newFixture(t)
	f.sweepEvery = time.Millisecond
	start := f.start("touch work")
	var state atomic.Pointer[wire.IssueStates]
	state.Store(&wire.IssueStates{})
	f.intercept = func(m wire.Message) *wire.Message {
		if m.Holdings == nil {
			return nil
		}
		return &wire.Message{HeldIssues: state.Load()}
	}
	result := f.run(start, wire.Succeeded, "").result()
	held := wire.IssueState{Issue: start.Issue, Project: *start.Project, State: wire.HeldClosed}
	held.Branch, held.HeadCommit = "belay/ACME-1", result.HeadCommit

	// lookedAfter makes a change, and waits for the runner to ask about its issue and then to let a dozen sweeps pass without asking.
	lookedAfter := func(change func()) {
		var before int
		f.update(func() { before = len(f.requests) })
		change()
		f.await(func() bool {
			asked, quiet := false, 0
			for _, m := range f.requests[before:] {
				if m.Holdings != nil && len(m.Holdings.IssueIDs) > 0 {
					asked, quiet = true, 0
				} else if m.Holdings != nil {
					quiet++
				}
			}
			return asked && quiet >= 12
		})
	}
	for _, revision := range []string{"1", "2"} {
		lookedAfter(func() { state.Store(&wire.IssueStates{Issues: []wire.IssueState{held}, Revision: revision}) })
	}
	lookedAfter(func() { f.shell("git -C repo commit -qm more --allow-empty") })
}
