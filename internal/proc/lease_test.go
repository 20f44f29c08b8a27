package proc

import (
	"testing"
	"time"
)

func TestALeaseIsExtendedAfterTheClockWasSetBack(t *testing.T) {
	lease := NewLease(time.Now().Add(time.Minute))
	lease.deadline = lease.deadline.Add(24 * time.Hour) // as it looks once the clock has gone back a day

	lease.Extend(time.Now().Add(time.Hour))

	if term, _ := lease.watch(); term.Left < 30*time.Minute || time.Until(term.Deadline) > time.Hour {
		t.Errorf("the lease has %v left, until %v; want an hour by both clocks", term.Left, term.Deadline)
	}
}
