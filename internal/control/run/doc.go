// Package run turns wakes into runs, leases them to runners, stores what they report, and decides
// what becomes of the issue when they end.
//
// Admission makes a queued run with a pinned context. A partial unique index allows an issue one
// queued or running run, so no separate lock is needed that could be left behind.
//
// A claim gives the run to one runner until a deadline, with a fence (a fencing token): a number that grows with each
// run of the issue. The runner renews the lease while it works, and its supervisor ends the run's
// processes before the deadline if it does not. So once the deadline has passed, the run can be ended
// as interrupted and its successor started without two agents ever working on one issue. Every
// message from a runner names its fence, and is refused unless that lease is still held.
package run
