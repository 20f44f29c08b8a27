package runner

import (
	"log/slog"
	"testing"

	"github.com/belay/belay/internal/wire"
)

func TestALockedRunGoesOnUntilItsDeadlineAndHoldsUpNoOther(t *testing.T) {
	sessionWith := func(leaseSeconds int64) *hubSession {
		c := &hubSession{Runner: &Runner{config: Config{Log: slog.Default()}}, closing: t.Context()}
		c.leaseSeconds.Store(leaseSeconds)
		return c
	}
	// A run starts with a short lease, and a renewal gives it one that outlasts the test.
	short, long := sessionWith(1), sessionWith(3600)
	begin := func(id string) *run {
		r := newRun(short, wire.Start{Lease: wire.Lease{RunID: id}})
		r.lease()
		return r
	}
	ours, theirs := wire.Pipe()
	peer, hub, locks := wire.NewPeer(ours), wire.NewPeer(theirs), make(chan []string, 1)
	defer peer.Close()
	go func() { _ = peer.Serve(t.Context(), func(wire.Message) {}) }()
	go func() {
		_ = hub.Serve(t.Context(), func(m wire.Message) {
			if m.Renew.PatienceMs <= 0 || m.Renew.PatienceMs >= long.leaseDuration().Milliseconds()/4 {
				t.Errorf("a patience of %d ms does not end before the runner gives up on the link", m.Renew.PatienceMs)
			}
			_ = hub.Reply(t.Context(), m, wire.Message{Renewed: &wire.Renewed{Locked: <-locks}})
		})
	}()
	renew := func(held []*run, locked ...string) {
		locks <- locked
		if err := long.renew(t.Context(), peer, held); err != nil {
			t.Fatal(err)
		}
	}

	var free, lockedOnce, locked *run
	// On a busy machine the short leases may run out before the renewals, which shows nothing.
	for inTime := false; !inTime; {
		first := begin("first")
		free, lockedOnce, locked = begin("free"), begin("once"), begin("locked")
		renew([]*run{lockedOnce, locked, free}, "once", "locked")
		renew([]*run{lockedOnce, locked}, "locked")
		inTime = first.lease().Held()
	}
	if locked.ctx.Err() != nil {
		t.Error("the locked run was stopped before its deadline")
	}
	last := begin("last")
	defer last.watchLease()()
	<-last.leaseLost.Done()
	for r, want := range map[*run]bool{free: true, lockedOnce: true, locked: false} {
		if held := r.lease().Held(); held != want {
			t.Errorf("past its first deadline, the run %q has its lease: %t, want %t", r.start.RunID, held, want)
		}
	}
}
