package run

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// What an agent can claim about its task.
const (
	ReportDone        = "done"
	ReportNeedsReview = "needs_review"
	ReportBlocked     = "blocked"
)

// Why a successor or a trial is queued.
const (
	wakeRetry         = "retry"
	wakeReplay        = "replay"
	wakeQuota         = "quota"
	wakeCheckFailed   = "check_failed"
	wakeUndeliverable = "work_undeliverable"
)

const (
	maxRetries           = 1
	maxFreeInterruptions = 5
	maxChecks            = 3
	maxQuotaWait         = 24 * time.Hour
	firstQuotaBackOff    = time.Minute
	maxQuotaBackOff      = time.Hour
)

// attempts counts the retries, by cause, that a run and its predecessors have used.
type attempts struct {
	Retries       int   `json:"retries,omitempty"`
	Interruptions int   `json:"interruptions,omitempty"`
	FailedChecks  int   `json:"failedChecks,omitempty"`
	QuotaRefusals int   `json:"quotaRefusals,omitempty"`
	QuotaSince    int64 `json:"quotaSince,omitempty"`
	// SentBack is set once the work has been returned to the agent with the problems that prevent its delivery.
	SentBack bool `json:"sentBack,omitempty"`
}

// outcomeInput is everything that decide needs to know about a run's end.
type outcomeInput struct {
	wire.Result
	now      time.Time
	attempts attempts
	report   string

	issueParked    bool
	unseenInput    bool
	waitsForPerson bool
	waitsForOthers bool
	// earlierWorkOpen is set if this run could not change files and the issue's earlier work is unfinished. Answering a
	// question about that work must not close the issue.
	earlierWorkOpen bool
}

// outcome is what becomes of the issue. The zero value leaves it unchanged.
type outcome struct {
	status enum.IssueStatus
	// note, if set, is posted as a comment from Belay that explains the status.
	note string
	// wake starts a new run, with a new context, for a comment that the agent has not seen.
	wake      bool
	successor *successor
}

// successor describes a new run that continues the work with the same context.
type successor struct {
	reason    string
	attempts  attempts
	notBefore time.Time
}

// isSubmission reports whether the agent's report submits its work as finished: done or needs_review.
func isSubmission(report string) bool { return report == ReportDone || report == ReportNeedsReview }

// returnsToAgent reports whether submitted work has delivery problems that the agent should be asked to fix. It is asked only once.
func (e outcomeInput) returnsToAgent() bool {
	return e.Ending == wire.Succeeded && isSubmission(e.report) && len(e.Problems) > 0 && !e.attempts.SentBack
}

func undeliveredNote(result wire.Result) string {
	reasons := strings.TrimSpace(strings.Join(result.Problems, "\n\n") + "\n\n" + result.DeliveryReason)
	return "This is not done, because the work could not be delivered as it stands. Nothing was deleted.\n\n" + stringx.Fence(reasons)
}

// decide picks the outcome by the first rule that matches. An agent's report of done is not enough: the check and the
// delivery must succeed too.
func decide(e outcomeInput) outcome {
	switch {
	case e.issueParked || e.Ending == wire.Cancelled:
		return outcome{}
	case e.Quota != nil:
		return afterQuota(e)
	case e.Ending != wire.Succeeded:
		return afterFailure(e)
	case e.unseenInput:
		return outcome{status: enum.IssueInProgress, wake: true}
	case e.waitsForPerson:
		return outcome{status: enum.IssueInReview}
	case e.report == ReportBlocked || e.waitsForOthers:
		return outcome{status: enum.IssueBlocked}
	case e.returnsToAgent():
		next := successor{reason: wakeUndeliverable, attempts: attempts{FailedChecks: e.attempts.FailedChecks, SentBack: true}}
		return outcome{status: enum.IssueInProgress, successor: &next}
	case e.report == ReportDone && e.Check != nil && !e.Check.Passed && len(e.Problems) == 0:
		return afterFailedCheck(e)
	case !e.Complete():
		return outcome{status: enum.IssueInReview, note: undeliveredNote(e.Result)}
	case e.report == ReportDone && !e.earlierWorkOpen:
		return outcome{status: enum.IssueDone}
	case e.report != "":
		return outcome{status: enum.IssueInReview}
	default:
		return outcome{
			status: enum.IssueInReview, note: "The agent stopped without a report, also after a reminder. Review its work, or comment to continue.",
		}
	}
}

// afterQuota schedules a retry for when the provider's quota resets, or with exponential backoff if that time is unknown.
// After maxQuotaWait it blocks the issue.
func afterQuota(e outcomeInput) outcome {
	next := successor{reason: wakeQuota, attempts: e.attempts}
	next.attempts.QuotaSince = cmp.Or(e.attempts.QuotaSince, e.now.UnixMilli())
	next.attempts.QuotaRefusals++
	giveUp := time.UnixMilli(next.attempts.QuotaSince).Add(maxQuotaWait)
	if !e.now.Before(giveUp) {
		return blocked("The provider has refused for a day: %s", e.Reason)
	}
	next.notBefore = e.Quota.ResetAt
	if !next.notBefore.After(e.now) {
		next.notBefore = e.now.Add(min(firstQuotaBackOff<<min(e.attempts.QuotaRefusals, 10), maxQuotaBackOff))
	}
	if next.notBefore.After(giveUp) {
		next.notBefore = giveUp
	}
	return outcome{successor: &next}
}

// afterFailure retries the run, or blocks the issue if no retry is left. The first maxFreeInterruptions interruptions do not
// count as retries.
func afterFailure(e outcomeInput) outcome {
	next := successor{reason: wakeRetry, attempts: e.attempts}
	next.attempts.QuotaRefusals, next.attempts.QuotaSince = 0, 0
	switch {
	case e.Ending == wire.Interrupted && e.attempts.Interruptions < maxFreeInterruptions:
		next.attempts.Interruptions++
	case e.attempts.Retries < maxRetries:
		next.attempts.Retries++
	default:
		return blocked("The run and its retry did not succeed: %s", e.Reason)
	}
	return outcome{successor: &next}
}

// afterFailedCheck returns the work to the agent, or blocks the issue once the check has failed maxChecks times.
func afterFailedCheck(e outcomeInput) outcome {
	next := successor{reason: wakeCheckFailed, attempts: attempts{FailedChecks: e.attempts.FailedChecks + 1}}
	if next.attempts.FailedChecks >= maxChecks {
		return blocked("The check failed %d times. Its last output:\n\n%s", maxChecks, stringx.Fence(e.Check.Output))
	}
	return outcome{status: enum.IssueInProgress, successor: &next}
}

func blocked(format string, args ...any) outcome {
	return outcome{status: enum.IssueBlocked, note: fmt.Sprintf(format, args...) + "\n\nComment to try again."}
}
