package run

import (
	"testing"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/wire"
)

func TestAnIssuesStatusAfterATerminal(t *testing.T) {
	t.Parallel()
	passed, lost := wire.Result{Ending: wire.Succeeded}, wire.Result{Ending: wire.Cancelled}
	failed := wire.Result{Ending: wire.Succeeded, Check: &wire.Check{}}
	for name, c := range map[string]struct {
		was, want      enum.IssueStatus
		report         string
		result         wire.Result
		changed, waits bool
	}{
		"only a look":              {was: enum.IssueBlocked, result: passed, want: enum.IssueBlocked},
		"a mended block":           {was: enum.IssueBlocked, result: passed, changed: true, want: enum.IssueInReview},
		"reported done":            {was: enum.IssueBlocked, report: ReportDone, result: passed, want: enum.IssueDone},
		"reported done too soon":   {was: enum.IssueBlocked, report: ReportDone, result: passed, waits: true, want: enum.IssueInReview},
		"reported done, and fails": {was: enum.IssueDone, report: ReportDone, result: failed, changed: true, want: enum.IssueInReview},
		"reported blocked":         {was: enum.IssueDone, report: ReportBlocked, result: passed, want: enum.IssueBlocked},
		"still done":               {was: enum.IssueDone, result: passed, changed: true, want: enum.IssueDone},
		"unchecked changes":        {was: enum.IssueDone, result: lost, changed: true, want: enum.IssueInReview},
		"in the backlog":           {was: enum.IssueBacklog, result: passed, changed: true, want: enum.IssueBacklog},
	} {
		if got := statusAfterTerminal(c.was, c.report, c.result, c.changed, c.waits); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
