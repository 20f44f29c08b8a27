package run

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/wire"
)

var noon = time.Date(2030, time.March, 1, 12, 0, 0, 0, time.UTC)

func wantOutcome(t *testing.T, e outcomeInput, want outcome) {
	t.Helper()
	e.now = noon
	got := decide(e)
	// The expected note only has to be a substring of the actual one.
	if want.note != "" && strings.Contains(got.note, want.note) {
		got.note = want.note
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(outcome{}, successor{})); diff != "" {
		t.Errorf("outcome (-want +got):\n%s", diff)
	}
}

func TestTheFirstRuleThatFitsDecides(t *testing.T) {
	rules := []struct {
		name string
		fit  func(*outcomeInput)
		want outcome
	}{
		{"issue closed", func(e *outcomeInput) { e.issueParked = true }, outcome{}},
		{"run cancelled", func(e *outcomeInput) { e.Ending = wire.Cancelled }, outcome{}},
		{"quota refusal", func(e *outcomeInput) {
			e.Ending, e.Quota = wire.Failed, &wire.Quota{ResetAt: noon.Add(time.Hour)}
		}, outcome{successor: &successor{
			reason: wakeQuota, attempts: attempts{QuotaRefusals: 1, QuotaSince: noon.UnixMilli()}, notBefore: noon.Add(time.Hour),
		}}},
		{"failure", func(e *outcomeInput) {
			e.Ending = wire.Failed
		}, outcome{successor: &successor{reason: wakeRetry, attempts: attempts{Retries: 1}}}},
		{"time-out", func(e *outcomeInput) {
			e.Ending = wire.TimedOut
		}, outcome{successor: &successor{reason: wakeRetry, attempts: attempts{Retries: 1}}}},
		{"interruption", func(e *outcomeInput) {
			e.Ending = wire.Interrupted
		}, outcome{successor: &successor{reason: wakeRetry, attempts: attempts{Interruptions: 1}}}},
		{"undelivered comment", func(e *outcomeInput) { e.unseenInput = true }, outcome{status: enum.IssueInProgress, wake: true}},
		{"block_task", func(e *outcomeInput) { e.report = ReportBlocked }, outcome{status: enum.IssueBlocked}},
		{"open blockers or children", func(e *outcomeInput) { e.waitsForOthers = true }, outcome{status: enum.IssueBlocked}},
		{"done with a failing check", func(e *outcomeInput) { e.report, e.Check = ReportDone, &wire.Check{} }, outcome{
			status: enum.IssueInProgress, successor: &successor{reason: wakeCheckFailed, attempts: attempts{FailedChecks: 1}},
		}},
		{"done with a passing check", func(e *outcomeInput) {
			e.report, e.Check = ReportDone, &wire.Check{Passed: true}
		}, outcome{status: enum.IssueDone}},
		{"done with no check", func(e *outcomeInput) { e.report = ReportDone }, outcome{status: enum.IssueDone}},
		{"needs_review", func(e *outcomeInput) { e.report = ReportNeedsReview }, outcome{status: enum.IssueInReview}},
		{"no report", func(e *outcomeInput) { e.report = "" }, outcome{status: enum.IssueInReview, note: "without a report"}},
	}
	for i, rule := range rules {
		t.Run(rule.name, func(t *testing.T) {
			// The rule must decide the outcome both by itself and when combined with any rule of lower priority.
			for _, later := range rules[i:] {
				e := outcomeInput{Result: wire.Result{Ending: wire.Succeeded}}
				later.fit(&e)
				rule.fit(&e)
				t.Log("beside:", later.name)
				wantOutcome(t, e, rule.want)
			}
		})
	}
}

func TestTriesRunOut(t *testing.T) {
	failed := wire.Result{Ending: wire.Failed, Reason: "exit status 3"}
	interrupted := wire.Result{Ending: wire.Interrupted, Reason: "restarted"}
	checkFailed := wire.Result{Ending: wire.Succeeded, Check: &wire.Check{Output: "2 tests failed"}}
	quota := func(resetAt time.Time) wire.Result {
		return wire.Result{Ending: wire.Failed, Reason: "limit reached", Quota: &wire.Quota{ResetAt: resetAt}}
	}
	refused := func(times int, ago time.Duration) attempts {
		return attempts{QuotaRefusals: times, QuotaSince: noon.Add(-ago).UnixMilli()}
	}
	retry := func(used attempts) outcome { return outcome{successor: &successor{reason: wakeRetry, attempts: used}} }
	wait := func(used attempts, pause time.Duration) outcome {
		return outcome{successor: &successor{reason: wakeQuota, attempts: used, notBefore: noon.Add(pause)}}
	}
	giveUp := func(note string) outcome { return outcome{status: enum.IssueBlocked, note: note} }

	for _, c := range []struct {
		name   string
		result wire.Result
		used   attempts
		want   outcome
	}{
		{"a second failure blocks", failed, attempts{Retries: 1}, giveUp("exit status 3")},
		{"interruptions leave the retry", failed, attempts{Interruptions: 5}, retry(attempts{Interruptions: 5, Retries: 1})},
		{"the fifth interruption is free", interrupted, attempts{Interruptions: 4, Retries: 1}, retry(attempts{Interruptions: 5, Retries: 1})},
		{"the sixth takes the retry", interrupted, attempts{Interruptions: 5}, retry(attempts{Interruptions: 5, Retries: 1})},
		{"the seventh blocks", interrupted, attempts{Interruptions: 5, Retries: 1}, giveUp("restarted")},
		{"a failure keeps the count of checks", failed, attempts{FailedChecks: 2}, retry(attempts{FailedChecks: 2, Retries: 1})},
		{"a failed check gives the retry back", checkFailed, attempts{FailedChecks: 1, Retries: 1}, outcome{
			status: enum.IssueInProgress, successor: &successor{reason: wakeCheckFailed, attempts: attempts{FailedChecks: 2}},
		}},
		{"the third failed check blocks", checkFailed, attempts{FailedChecks: 2}, giveUp("2 tests failed")},
		{"no reset time backs off", quota(time.Time{}), attempts{}, wait(refused(1, 0), time.Minute)},
		{"a past reset time backs off", quota(noon.Add(-time.Second)), attempts{}, wait(refused(1, 0), time.Minute)},
		{"the back-off doubles", quota(time.Time{}), refused(3, time.Hour), wait(refused(4, time.Hour), 8*time.Minute)},
		{"the back-off stops at an hour", quota(time.Time{}), refused(70, time.Hour), wait(refused(71, time.Hour), time.Hour)},
		{
			"a far reset is tried at the day's end", quota(noon.Add(99 * time.Hour)),
			refused(1, time.Hour), wait(refused(2, time.Hour), 23*time.Hour),
		},
		{"a day of refusals blocks", quota(noon.Add(time.Hour)), refused(9, 24*time.Hour), giveUp("limit reached")},
		{"another failure ends the day of refusals", failed, refused(9, time.Hour), retry(attempts{Retries: 1})},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantOutcome(t, outcomeInput{Result: c.result, attempts: c.used, report: ReportDone}, c.want)
		})
	}
}
