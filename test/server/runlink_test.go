package server_test

import (
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/control/authority"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/pin"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/server/hub"
	"github.com/belay/belay/internal/testenv"
	"github.com/belay/belay/internal/wire"
)

func withoutLocalRunner(config *server.Config) { config.NoRunner = true }

// fakeRunner speaks the link's messages to a hub on the server's database, and runs nothing.
type fakeRunner struct {
	t      *testing.T
	peer   *wire.Peer
	starts chan wire.Start
	// leave closes the link and waits until the hub has noticed.
	leave func()
}

func (c fixture) connectRunner(id string, lease time.Duration, hello wire.Hello) *fakeRunner {
	c.t.Helper()
	blobs, err := blob.NewDisk(c.Config.Home.Path(home.BlobsDir))
	if err != nil {
		c.t.Fatal(err)
	}
	content := blob.NewContent(blobs)
	pins := &pin.Service{
		Content: content, Org: &org.Service{Store: c.Store, Content: content}, Skills: &skill.Service{Store: c.Store, Content: content},
	}
	runs := &run.Service{Store: c.Store, Pin: pins, Lease: lease, Log: c.Config.Log}
	h := &hub.Hub{Store: c.Store, Runs: runs, Fleet: &fleet.Service{Store: c.Store}, Log: c.Config.Log}
	h.Authority = authority.New(authority.Config{Store: c.Store})
	h.Assets = &asset.Service{Store: c.Store, Blobs: blobs, Log: c.Config.Log}
	theirs, ours := wire.Pipe()
	var serving sync.WaitGroup
	r := &fakeRunner{t: c.t, peer: wire.NewPeer(ours), starts: make(chan wire.Start, 8)}
	r.leave = func() { _ = ours.Close(); serving.Wait() }
	c.t.Cleanup(r.leave)
	serving.Go(func() { h.Serve(c.t.Context(), fleet.Access{}, theirs) })
	serving.Go(func() {
		_ = r.peer.Serve(c.t.Context(), func(m wire.Message) {
			if m.Start != nil {
				r.starts <- *m.Start
			}
		})
	})
	hello.Version, hello.HostID = wire.Version, id
	r.call(wire.Message{Hello: &hello})
	return r
}

func (r *fakeRunner) call(m wire.Message) wire.Message {
	r.t.Helper()
	reply, err := r.peer.Call(r.t.Context(), m)
	if err != nil {
		r.t.Fatal(err)
	}
	return reply
}

func (r *fakeRunner) refused(m wire.Message, code fault.Code) {
	r.t.Helper()
	if _, err := r.peer.Call(r.t.Context(), m); !fault.Is(err, code) {
		r.t.Errorf("got %v, want %s", err, code)
	}
}

func (r *fakeRunner) acknowledged(m wire.Message, want int64) {
	r.t.Helper()
	if got := r.call(m).Ack.Seq; got != want {
		r.t.Errorf("acknowledged up to %d, want %d", got, want)
	}
}

func (r *fakeRunner) holds(lease wire.Lease) bool {
	r.t.Helper()
	return len(r.call(wire.Message{Renew: &wire.Renew{Leases: []wire.Lease{lease}}}).Renewed.Lost) == 0
}

// finish ends a run as a command that exits cleanly does.
func (r *fakeRunner) finish(lease wire.Lease) {
	r.t.Helper()
	r.call(turnEndOf(lease))
	r.acknowledged(successOf(lease, 1), 1)
}

func turnEndOf(lease wire.Lease) wire.Message {
	return wire.Message{TurnEnd: &wire.TurnEnd{Lease: lease, Turn: 1}}
}

func batchOf(lease wire.Lease, seqs ...int64) wire.Message {
	batch := &wire.Events{Lease: lease}
	for _, seq := range seqs {
		batch.Events = append(batch.Events, wire.Event{Seq: seq, At: time.Now(), Kind: wire.EventOutput, Text: []byte("\x00\xff")})
	}
	return wire.Message{Events: batch}
}

func successOf(lease wire.Lease, seq int64) wire.Message {
	end := wire.Event{Seq: seq, At: time.Now(), Kind: wire.EventEnd, Result: &wire.Result{Ending: wire.Succeeded}}
	return wire.Message{Events: &wire.Events{Lease: lease, Events: []wire.Event{end}}}
}

func TestEventsAreStoredOnceAndWithoutGaps(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		r := c.connectRunner("runner", time.Hour, wire.Hello{MaxRuns: 1})
		issue := c.ada.Assign("Count", nil)
		lease := (<-r.starts).Lease
		r.acknowledged(batchOf(lease, 1, 2), 2)
		r.acknowledged(batchOf(lease, 1), 2)
		r.acknowledged(batchOf(lease, 2, 3), 3)
		r.refused(batchOf(lease, 5), fault.Invalid)
		r.refused(batchOf(lease, 4, 6), fault.Invalid)
		r.acknowledged(batchOf(lease), 3)

		r.call(turnEndOf(lease))
		r.acknowledged(successOf(lease, 4), 4)
		r.acknowledged(successOf(lease, 4), 4)
		r.refused(batchOf(lease, 5), fault.BindingNotAuthorized)
		c.settles(issue, "done", "succeeded")
		c.Get("/api/runs/"+lease.RunID+"/events").OK().Pluck("seq").Are(1, 2, 3, 4)
	}, withoutLocalRunner)
}

func TestExpiredLeasePassesTheIssueOnAndFencesOffItsHolder(t *testing.T) {
	testenv.Slow(t)
	eachFixture(t, func(t *testing.T, c fixture) {
		// A runner that never renews is given a run only just after its hello, so the run is queued first.
		issue := c.ada.Assign("Hold on", nil)
		c.Await("a queued run", func() bool { return len(c.acme.List("runs").Items()) == 1 })
		hung := c.connectRunner("hung", 0, wire.Hello{MaxRuns: 1})
		stale := <-hung.starts
		hung.leave()
		c.AwaitRun(stale.RunID).Has(M{"status": "interrupted", "reason": "its runner stopped renewing the lease"})

		healthy := c.connectRunner("healthy", time.Hour, wire.Hello{MaxRuns: 1})
		next := <-healthy.starts
		if next.Fence <= stale.Fence {
			t.Errorf("the fence went from %d to %d", stale.Fence, next.Fence)
		}

		hung = c.connectRunner("hung", time.Hour, wire.Hello{Held: []wire.Lease{stale.Lease}})
		outdated := wire.Lease{RunID: next.RunID, Fence: stale.Fence}
		if hung.holds(stale.Lease) || hung.holds(next.Lease) || healthy.holds(outdated) || !healthy.holds(next.Lease) {
			t.Error("only the present holder, with the present fence, should renew")
		}
		spent := wire.Event{Seq: 1, Kind: wire.EventUsage, Usage: &wire.Usage{InputTokens: 900}}
		hung.acknowledged(wire.Message{Events: &wire.Events{Lease: stale.Lease, Events: []wire.Event{spent}}}, 1)
		hung.acknowledged(successOf(stale.Lease, 2), 2)
		hung.refused(batchOf(stale.Lease, 3), fault.BindingNotAuthorized)
		c.acme.List("usage").At("total").Has(M{"tokens": 900})
		hung.refused(successOf(next.Lease, 1), fault.BindingNotAuthorized)
		healthy.refused(successOf(outdated, 1), fault.BindingNotAuthorized)
		healthy.refused(turnEndOf(outdated), fault.BindingNotAuthorized)
		healthy.refused(wire.Message{ToolCall: &wire.ToolCall{Lease: outdated, Name: "get_task_context"}}, fault.BindingNotAuthorized)
		hung.refused(wire.Message{ToolCall: &wire.ToolCall{Lease: next.Lease, Name: "get_task_context"}}, fault.BindingNotAuthorized)
		hung.refused(batchOf(next.Lease, 1), fault.BindingNotAuthorized)
		healthy.refused(batchOf(outdated, 1), fault.BindingNotAuthorized)
		healthy.refused(batchOf(wire.Lease{RunID: "none"}, 1), fault.BindingNotAuthorized)
		c.As(stale.Token).Get("/api/issues/ACME-1").Want(401)

		healthy.finish(next.Lease)
		c.settles(issue, "done", "interrupted", "succeeded")
	}, withoutLocalRunner)
}

func TestReturningRunnerKeepsOnlyTheRunsThatItStillExecutes(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		r := c.connectRunner("runner", time.Hour, wire.Hello{MaxRuns: 2})
		kept := c.ada.Assign("Kept", nil)
		held := (<-r.starts).Lease
		lost := c.ada.Assign("Lost", nil)
		<-r.starts
		r.leave()

		r = c.connectRunner("runner", time.Hour, wire.Hello{MaxRuns: 2, Held: []wire.Lease{held}})
		r.finish((<-r.starts).Lease)
		r.finish(held)
		c.settles(kept, "done", "succeeded")
		c.settles(lost, "done", "interrupted", "succeeded")
	}, withoutLocalRunner)
}

func TestChildClosingAtTheLastMomentDoesNotSkipTheCheck(t *testing.T) {
	eachFixture(t, func(t *testing.T, c fixture) {
		r := c.connectRunner("runner", time.Hour, wire.Hello{MaxRuns: 1})
		issue := c.ada.Assign("Parent", M{"projectId": c.acme.Project("Wall", M{"check": "false"}).ID()})
		c.acme.Issue("Child", M{"parentId": issue.ID()})
		if !r.call(turnEndOf((<-r.starts).Lease)).NextStep.Check {
			t.Error("no check was asked for, so the parent would be done unchecked if its child closed before the run's end")
		}
	}, withoutLocalRunner)
}

func TestARunThatCannotBeEndedKeepsNoOtherLeaseFromExpiring(t *testing.T) {
	eachFixture(t, func(_ *testing.T, c fixture) {
		c.Log.Allow("cannot expire leases")
		hung := c.connectRunner("hung", time.Hour, wire.Hello{MaxRuns: 3})
		var runs []string
		for _, title := range []string{"Damaged first", "Sound", "Damaged last"} {
			c.ada.Assign(title, nil)
			runs = append(runs, (<-hung.starts).RunID)
		}
		hung.leave()
		// The undamaged run is in the middle, so it comes after a damaged one in either order.
		c.Tamper(`UPDATE runs SET facts = '{' WHERE id <> $1`, runs[1])
		c.Tamper(`UPDATE runs SET lease_expires_at = 1`)
		c.AwaitRun(runs[1]).Has(M{"status": "interrupted", "reason": "its runner stopped renewing the lease"})
	}, withoutLocalRunner, func(config *server.Config) { config.Lease = time.Second })
}
