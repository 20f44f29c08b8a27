package pull

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

// syncReview submits the agent's review once it has reported, and closes the issue.
func (w *work) syncReview(ctx context.Context) (waits bool, err error) {
	if working, err := w.isWorking(ctx); working || err != nil {
		return working, err
	}
	if w.issue.Status == enum.IssueCancelled {
		return false, w.update(ctx, w.deactivate)
	}
	if w.issue.Status == enum.IssueBlocked {
		if err := w.connectToWrite(ctx); err != nil {
			return false, err
		}
		_, err := w.comment(ctx, w.subject(), w.Number, w.ID,
			"**Belay:** the review could not be made. Its operator's inbox says why, under "+w.issue.Identifier+".")
		return false, err
	}
	runs, err := w.service.Store.ListIssueRuns(ctx, db.ListIssueRunsParams{IssueID: w.IssueID, Before: store.LastID, Max: 1})
	if err != nil || len(runs) == 0 || !run.Submitted(runs[0]) {
		return false, err
	}
	if err := w.connectToWrite(ctx); err != nil {
		return false, err
	}
	if _, err := w.once(ctx, write{
		action: "reviewed", id: w.ID, subject: w.subject(), find: w.findInReviews,
		send: func(ctx context.Context, marker string) (posted, error) {
			return w.submitReview(ctx, marker, runs[0].Summary)
		},
	}); err != nil {
		return false, err
	}
	return false, w.update(ctx, func(ctx context.Context, tx *store.Tx) error {
		if err := w.deactivate(ctx, tx); err != nil {
			return err
		}
		return issue.Move(ctx, tx, control.System, w.issue, enum.IssueDone)
	})
}

// submitReview moves the line comments into the body if the forge no longer takes them, as after a forced push.
func (w *work) submitReview(ctx context.Context, marker, summary string) (posted, error) {
	draft := forge.ReviewDraft{Commit: w.ReviewCommit, Body: marker + "\n" + inert(summary)}
	inBody := draft.Body
	for _, line := range w.ReviewLines {
		inBody += "\n\n" + stringx.Code(fmt.Sprintf("%s:%d", line.Path, line.Line)) + "\n\n" + inert(line.Body)
		line.Body = w.service.marker(w.ID+" line") + "\n" + inert(line.Body)
		draft.Lines = append(draft.Lines, line)
	}
	made, err := w.client.AddReview(ctx, w.repo, w.Number, draft)
	if forge.Is(err, forge.Refused) {
		made, err = w.client.AddReview(ctx, w.repo, w.Number, forge.ReviewDraft{Body: stringx.Clip(inBody, forge.MaxBodyBytes-len("…"))})
	}
	return posted{ID: made.ID, URL: made.URL}, err
}

// lineRange is the lines of one side of a hunk.
type lineRange struct{ first, last int64 }

func (r lineRange) String() string { return fmt.Sprintf("%d-%d", r.first, r.last) }

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

// linesInDiff returns the lines of a file that a diff shows, which are those that can have a comment.
func linesInDiff(diff, path string, old bool) (ranges []lineRange) {
	for _, file := range git.SplitPatch(diff) {
		if !namesFile(file.Header, path) {
			continue
		}
		for line := range strings.Lines(file.Hunks) {
			hunk := hunkHeader.FindStringSubmatch(line)
			if hunk == nil {
				continue
			}
			side := hunk[3:]
			if old {
				side = hunk[1:3]
			}
			first, _ := strconv.ParseInt(side[0], 10, 64)
			count, _ := strconv.ParseInt(cmp.Or(side[1], "1"), 10, 64)
			if count > 0 {
				ranges = append(ranges, lineRange{first, first + count - 1})
			}
		}
	}
	return ranges
}

// namesFile reports whether a file's header has the path as its new one, or as that of a removed file.
func namesFile(header, path string) (named bool) {
	for line := range strings.Lines(header) {
		if strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ") {
			name := strings.TrimRight(line[len("+++ "):], "\t\n")
			if unquoted, err := strconv.Unquote(name); err == nil {
				name = unquoted
			}
			named = name == "b/"+path || name == "a/"+path || named && name == "/dev/null"
		}
	}
	return named
}
