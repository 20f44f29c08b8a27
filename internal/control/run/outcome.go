package run

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// The outcomes that an agent can report for its task.
const (
	ReportDone        = "done"
	ReportNeedsReview = "needs_review"
	ReportBlocked     = "blocked"
)

// The wake reasons for a successor (a run that continues an earlier run).
const (
	wakeRetry         = "retry"
	wakeQuota         = "quota"
	wakeCheckFailed   = "check_failed"
	wakeUndeliverable = "work_undeliverable"
)

const (
	maxRetries           = 1
	maxFreeInterruptions = 5
	maxChecks            = 3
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
	// Takeover is set while a fallback has the work.
	Takeover takeover `json:"takeover,omitzero"`
	// Refused has the last refusal of each choice since QuotaSince. It stays empty for an agent with no fallback.
	Refused []refusal `json:"refused,omitempty"`
}

// outcomeInput is everything that decide needs to know about a run's end.
type outcomeInput struct {
	wire.Result
	now      time.Time
	attempts attempts
	report   string
	// fallbacks are those that could take over now. They are read only after a refusal.
	fallbacks []org.Fallback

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

// successor describes a new run that continues the work, with the same context unless another agent takes over.
type successor struct {
	reason    string
	attempts  attempts
	notBefore time.Time
}

// isSubmission reports whether the agent's report submits its work as finished: done or needs_review.
func isSubmission(report string) bool { return report == ReportDone || report == ReportNeedsReview }

// returnsToAgent reports whether submitted work has delivery problems that the agent should be asked to fix. The work is
// returned for this reason at most once.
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
		return afterRefusal(e)
	case e.Ending != wire.Succeeded:
		return afterFailure(e)
	case e.unseenInput:
		return outcome{status: enum.IssueInProgress, wake: true}
	case e.waitsForPerson:
		return outcome{status: enum.IssueInReview}
	case e.report == ReportBlocked || e.waitsForOthers:
		return outcome{status: enum.IssueBlocked}
	case e.returnsToAgent():
		used := attempts{FailedChecks: e.attempts.FailedChecks, SentBack: true, Takeover: e.attempts.Takeover}
		next := successor{reason: wakeUndeliverable, attempts: used}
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

// afterFailure retries the run, or blocks the issue if no retry is left. The first maxFreeInterruptions interruptions do not
// count as retries.
func afterFailure(e outcomeInput) outcome {
	next := successor{reason: wakeRetry, attempts: e.attempts}
	next.attempts.QuotaRefusals, next.attempts.QuotaSince, next.attempts.Refused = 0, 0, nil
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
	next := successor{reason: wakeCheckFailed, attempts: attempts{FailedChecks: e.attempts.FailedChecks + 1, Takeover: e.attempts.Takeover}}
	if next.attempts.FailedChecks >= maxChecks {
		return blocked("The check failed %d times. Its last output:\n\n%s", maxChecks, stringx.Fence(e.Check.Output))
	}
	return outcome{status: enum.IssueInProgress, successor: &next}
}

func blocked(format string, args ...any) outcome {
	return outcome{status: enum.IssueBlocked, note: fmt.Sprintf(format, args...) + "\n\nComment to try again."}
}
