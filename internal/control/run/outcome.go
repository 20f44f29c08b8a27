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

// tries is what a line of successors has used up.
type tries struct {
	Retries       int   `json:"retries,omitempty"`
	Interruptions int   `json:"interruptions,omitempty"`
	FailedChecks  int   `json:"failedChecks,omitempty"`
	QuotaRefusals int   `json:"quotaRefusals,omitempty"`
	QuotaSince    int64 `json:"quotaSince,omitempty"`
	// SentBack is set once the agent has been told what keeps its work from being delivered.
	SentBack bool `json:"sentBack,omitempty"`
}

// ending is all that the outcome depends on.
type ending struct {
	wire.Result
	now    time.Time
	tries  tries
	report string

	issueParked        bool
	undeliveredComment bool
	waitsForPerson     bool
	waitsForOthers     bool
	// earlierWorkOpen keeps the answer to a question from closing the unfinished work that it was about.
	earlierWorkOpen bool
}

// outcome is what becomes of the issue. The zero value leaves it unchanged.
type outcome struct {
	status enum.IssueStatus
	// note is Belay's comment, where people would otherwise wonder about the status.
	note string
	// wake starts a new run, with a new context, for a comment that the agent has not seen.
	wake      bool
	successor *successor
}

// successor is a run that goes on with the same context.
type successor struct {
	reason    string
	tries     tries
	notBefore time.Time
}

// handsIn is true for the reports with which an agent offers its work as finished.
func handsIn(report string) bool { return report == ReportDone || report == ReportNeedsReview }

// goesBack is true the first time that finished work cannot be delivered for a reason that its agent can remove.
func (e ending) goesBack() bool {
	return e.Ending == wire.Succeeded && handsIn(e.report) && len(e.Problems) > 0 && !e.tries.SentBack
}

func undeliveredNote(result wire.Result) string {
	reasons := strings.TrimSpace(strings.Join(result.Problems, "\n\n") + "\n\n" + result.DeliveryReason)
	return "This is not done, because the work could not be delivered as it stands. Nothing was deleted.\n\n" + stringx.Fence(reasons)
}

// decide applies the first rule that fits. An agent's report is only a claim.
func decide(e ending) outcome {
	switch {
	case e.issueParked || e.Ending == wire.Cancelled:
		return outcome{}
	case e.Quota != nil:
		return afterQuota(e)
	case e.Ending != wire.Succeeded:
		return afterFailure(e)
	case e.undeliveredComment:
		return outcome{status: enum.IssueInProgress, wake: true}
	case e.waitsForPerson:
		return outcome{status: enum.IssueInReview}
	case e.report == ReportBlocked || e.waitsForOthers:
		return outcome{status: enum.IssueBlocked}
	case e.goesBack():
		next := successor{reason: wakeUndeliverable, tries: tries{FailedChecks: e.tries.FailedChecks, SentBack: true}}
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

func afterQuota(e ending) outcome {
	next := successor{reason: wakeQuota, tries: e.tries}
	next.tries.QuotaSince = cmp.Or(e.tries.QuotaSince, e.now.UnixMilli())
	next.tries.QuotaRefusals++
	giveUp := time.UnixMilli(next.tries.QuotaSince).Add(maxQuotaWait)
	if !e.now.Before(giveUp) {
		return blocked("The provider has refused for a day: %s", e.Reason)
	}
	next.notBefore = e.Quota.ResetAt
	if !next.notBefore.After(e.now) {
		next.notBefore = e.now.Add(min(firstQuotaBackOff<<min(e.tries.QuotaRefusals, 10), maxQuotaBackOff))
	}
	if next.notBefore.After(giveUp) {
		next.notBefore = giveUp
	}
	return outcome{successor: &next}
}

func afterFailure(e ending) outcome {
	next := successor{reason: wakeRetry, tries: e.tries}
	next.tries.QuotaRefusals, next.tries.QuotaSince = 0, 0
	switch {
	case e.Ending == wire.Interrupted && e.tries.Interruptions < maxFreeInterruptions:
		next.tries.Interruptions++
	case e.tries.Retries < maxRetries:
		next.tries.Retries++
	default:
		return blocked("The run and its retry did not succeed: %s", e.Reason)
	}
	return outcome{successor: &next}
}

func afterFailedCheck(e ending) outcome {
	next := successor{reason: wakeCheckFailed, tries: tries{FailedChecks: e.tries.FailedChecks + 1}}
	if next.tries.FailedChecks >= maxChecks {
		return blocked("The check failed %d times. Its last output:\n\n%s", maxChecks, stringx.Fence(e.Check.Output))
	}
	return outcome{status: enum.IssueInProgress, successor: &next}
}

func blocked(format string, args ...any) outcome {
	return outcome{status: enum.IssueBlocked, note: fmt.Sprintf(format, args...) + "\n\nComment to try again."}
}
