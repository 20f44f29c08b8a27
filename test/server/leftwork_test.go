package server_test

import (
	"testing"
	"time"

	"github.com/belay/belay/internal/wire"
)

func TestWorkOfARunnerThatVanishedIsInTheInboxOnceItsIssueGoesOnElsewhere(t *testing.T) {
	prepared := func(branch string) wire.Event {
		return wire.Event{Kind: wire.EventPrepared, Prepared: &wire.Prepared{Branch: branch}}
	}
	end := func(delivery wire.Delivery) wire.Event {
		return wire.Event{Kind: wire.EventEnd, Result: &wire.Result{Ending: wire.Interrupted, Delivery: delivery}}
	}
	for name, test := range map[string]struct {
		// The runner sends the early events before it disconnects, and the late ones after the retry has started.
		early, late []wire.Event
		// notice is empty if no notice is expected.
		notice string
	}{
		"a branch":              {early: []wire.Event{prepared("belay/ACME-1")}, notice: "before it could push belay/ACME-1"},
		"a plain folder":        {early: []wire.Event{prepared("")}, notice: "Not all of the run's files were stored"},
		"never started":         {late: []wire.Event{end("")}},
		"its start is reported": {late: []wire.Event{prepared("belay/ACME-1"), end("")}, notice: "before it could push belay/ACME-1"},
		"it pushed after all":   {early: []wire.Event{prepared("belay/ACME-1")}, late: []wire.Event{end(wire.DeliveryPushed)}},
	} {
		t.Run(name, func(t *testing.T) {
			eachClimb(t, func(_ *testing.T, c climb) {
				gone := c.connectRunner("gone", time.Hour, wire.Hello{MaxRuns: 1})
				c.ada.Assign("Work", nil)
				lease, seq := (<-gone.starts).Lease, int64(0)
				send := func(from *fakeRunner, events []wire.Event) {
					for _, event := range events {
						seq++
						event.Seq = seq
						from.acknowledged(wire.Message{Events: &wire.Events{Lease: lease, Events: []wire.Event{event}}}, seq)
					}
				}
				send(gone, test.early)
				gone.leave()
				c.Tamper("UPDATE runs SET lease_expires_at = 0")
				<-c.connectRunner("other", time.Hour, wire.Hello{MaxRuns: 1}).starts
				send(c.connectRunner("gone", time.Hour, wire.Hello{Held: []wire.Lease{lease}}), test.late)

				inbox := c.acme.List("inbox")
				if test.notice == "" {
					inbox.Are()
					return
				}
				inbox.Pluck("subjectId").Are(lease.RunID)
				c.mentions(inbox.Text("0.detail"), test.notice)
			}, withoutLocalRunner)
		})
	}
}
