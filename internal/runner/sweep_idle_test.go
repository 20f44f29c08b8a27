package runner_test

import (
	"os"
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

func TestAnIdleRunnerLooksAgainAfterAFailedFetch(t *testing.T) {
	f := newFixture(t)
	f.sweepEvery = time.Millisecond
	start := f.start("touch work")
	// These are guarded by the hub's lock. quiet counts the sweeps since the runner last asked about its issue.
	var (
		state           wire.IssueStates
		failures, quiet int
		hidden, merged  bool
	)
	hide := func(wanted bool) {
		from, to := f.repo, f.repo+".away"
		if hidden {
			from, to = to, from
		}
		if hidden != wanted {
			if err := os.Rename(from, to); err != nil {
				t.Error(err)
			}
		}
		hidden = wanted
	}
	// A sweep asks for the revision, compares the refs, asks about its issues, and fetches. The repository is gone only for that fetch.
	f.intercept = func(m wire.Message) (reply *wire.Message) {
		if m.Holdings == nil {
			return nil
		}
		f.update(func() {
			reply = &wire.Message{HeldIssues: new(state)}
			switch {
			case len(m.Holdings.News) > 0:
				merged = merged || m.Holdings.News[0].Merge != nil
			case len(m.Holdings.IssueIDs) > 0:
				hide(failures > 0)
				failures, quiet = max(failures-1, 0), 0
			default:
				hide(false)
				quiet++
			}
		})
		return reply
	}
	result := f.run(start, wire.Succeeded, "").result()
	held := wire.IssueState{Issue: start.Issue, Project: *start.Project, State: wire.HeldClosed}
	held.Branch, held.HeadCommit = "belay/ACME-1", result.HeadCommit
	f.update(func() { state, quiet = wire.IssueStates{Issues: []wire.IssueState{held}, Revision: "1"}, 0 })
	const idle = 12 // sweeps, of which one is thorough
	f.await(func() bool { return quiet >= idle })

	// The quick and the thorough sweeps each keep a record, so both must meet a failure.
	f.update(func() {
		failures, quiet = 2, 0
		f.shell("git -C repo update-ref refs/heads/main belay/ACME-1")
	})
	f.await(func() bool { return merged || quiet >= idle })
	f.update(func() {
		if !merged || failures > 0 {
			t.Errorf("the merge was reported: %t, with %d fetches still to fail", merged, failures)
		}
	})
}
