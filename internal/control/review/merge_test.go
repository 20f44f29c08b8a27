package review

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

func TestMergeRefusal(t *testing.T) {
	const head, command = "abc123", "make test"
	passed := &wire.Check{Commit: head, Command: command, Passed: true}
	failed := &wire.Check{Commit: head, Command: command}
	tests := []struct {
		name     string
		delivery wire.Delivery
		noBranch bool
		check    *wire.Check
		noCheck  bool
		// want is a part of the refusal's message, or empty if the merge may go ahead.
		want string
		// wantPassed is whether the runner is told that the check has already passed.
		wantPassed bool
	}{
		{name: "never checked"},
		{name: "passed check", check: passed, wantPassed: true},
		{name: "passed check of another commit", check: &wire.Check{Commit: "def456", Command: command, Passed: true}},
		{name: "passed check with another command", check: &wire.Check{Commit: head, Command: "true", Passed: true}},
		{name: "passed check, skipped", check: passed, noCheck: true},
		{name: "failed check", check: failed, want: "the check of TASK-1 failed"},
		{name: "failed check of another commit", check: &wire.Check{Commit: "def456", Command: command}},
		{name: "failed check with another command", check: &wire.Check{Commit: head, Command: "true"}},
		{name: "failed check, skipped", check: failed, noCheck: true},
		{name: "no branch", noBranch: true, want: "TASK-1 has changed nothing"},
		{name: "no branch comes before a failed check", noBranch: true, check: failed, want: "TASK-1 has changed nothing"},
		{name: "pending delivery", delivery: wire.DeliveryPending, want: "lacks the newest work: the push failed"},
		{name: "conflicting delivery, check skipped", delivery: wire.DeliveryConflict, noCheck: true, want: "lacks the newest work"},
		{name: "undelivered work comes first", delivery: wire.DeliveryPending, noBranch: true, check: failed, want: "lacks the newest work"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			w := issueWork{Issue: db.Issue{Identifier: "TASK-1"}, check: command, delivered: wire.Result{Delivery: wire.DeliveryPushed}}
			if tt.delivery != "" {
				w.delivered = wire.Result{Delivery: tt.delivery, DeliveryReason: "the push failed"}
			}
			if !tt.noBranch {
				w.Branch = new("belay/TASK-1")
			}
			if tt.check != nil {
				issue.SetCheck(&w.Issue, *tt.check)
			}
			job := wire.MergeJob{Head: head, NoCheck: tt.noCheck}

			err := mergeRefusal(w, job)
			if tt.want == "" && err != nil {
				t.Errorf("mergeRefusal() = %v, want nil", err)
			}
			if tt.want != "" && (!fault.Is(err, fault.Conflict) || !strings.Contains(err.Error(), tt.want)) {
				t.Errorf("mergeRefusal() = %v, want a conflict that contains %q", err, tt.want)
			}
			if got := storedCheckStatus(w, job) == issue.CheckPassed; got != tt.wantPassed {
				t.Errorf("check counts as passed = %t, want %t", got, tt.wantPassed)
			}
		})
	}
}
