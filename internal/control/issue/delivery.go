package issue

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// CheckStatus is the result of an issue's check on its newest commit.
type CheckStatus string

// The results that a check can have.
const (
	CheckPassed CheckStatus = "passed"
	CheckFailed CheckStatus = "failed"
	CheckNotRun CheckStatus = "not_run"
)

// CheckResult is the result of running the check on the head commit of the issue's branch.
type CheckResult struct {
	Status         CheckStatus `json:"status" enum:"passed,failed,not_run"`
	Commit         string      `json:"commit,omitempty"`
	Command        string      `json:"command,omitempty"`
	ChangedScripts []string    `json:"changedScripts,omitempty" doc:"The check's own files that the branch changes"`
}

// InWords returns the text that follows the word "check" in a message, such as "not run".
func (c CheckResult) InWords() string {
	words := strings.ReplaceAll(string(c.Status), "_", " ")
	if len(c.ChangedScripts) > 0 {
		words += ", and the branch changes its script " + strings.Join(c.ChangedScripts, ", ")
	}
	return words
}

// CheckResultOf returns the issue's stored check result, or not_run if there is none for its head commit.
func CheckResultOf(row db.Issue) CheckResult {
	if row.CheckResult != "" {
		result, err := jsonx.Decode[CheckResult](row.CheckResult)
		if err == nil && (row.HeadCommit == nil || result.Commit == *row.HeadCommit) {
			return result
		}
	}
	return CheckResult{Status: CheckNotRun}
}

// SetCheck sets the check result in row. It does not save the row.
func SetCheck(row *db.Issue, check wire.Check) {
	result := CheckResult{Status: CheckFailed, Commit: check.Commit, Command: check.Command, ChangedScripts: check.ChangedScripts}
	if check.Passed {
		result.Status = CheckPassed
	}
	row.CheckResult = jsonx.Encode(result)
}

// Merged identifies the branch and the commit into which an issue's work was merged.
type Merged struct {
	Commit string    `json:"commit" doc:"The first commit of that branch that has the work"`
	Into   string    `json:"into"`
	At     time.Time `json:"at"`
}

type storedMerge struct {
	wire.Merge
	At int64 `json:"at"`
}

func storedMergeOf(row db.Issue) (stored storedMerge, found bool) {
	if row.Merged == "" {
		return stored, false
	}
	stored, err := jsonx.Decode[storedMerge](row.Merged)
	return stored, err == nil
}

// MergeOf returns the issue's merge, or nil if its newest work is not merged.
func MergeOf(row db.Issue) *wire.Merge {
	if stored, found := storedMergeOf(row); found {
		return &stored.Merge
	}
	return nil
}

func viewMerged(row db.Issue) *Merged {
	if stored, found := storedMergeOf(row); found {
		return &Merged{Commit: stored.Commit, Into: stored.Into, At: store.Time(stored.At)}
	}
	return nil
}

// SaveDelivery saves the row's branch, head, check result, merge and the size of its change.
func SaveDelivery(ctx context.Context, tx *store.Tx, row db.Issue) error {
	if err := TellForge(ctx, tx, row); err != nil {
		return err
	}
	err := tx.SetIssueDelivery(ctx, db.SetIssueDeliveryParams{
		ID: row.ID, Branch: row.Branch, HeadCommit: row.HeadCommit, CheckResult: row.CheckResult, Merged: row.Merged, ChangeSize: row.ChangeSize,
	})
	if err != nil {
		return err
	}
	if err := updateReadyNotice(ctx, tx, row, false); err != nil || row.Merged == "" {
		return err
	}
	return updateChildrensReadyNotices(ctx, tx, row)
}

// SetHead sets the branch's tip on the row, without saving it. If the tip is not the commit that was merged, it clears the merge.
func SetHead(row *db.Issue, head string) {
	if merge := MergeOf(*row); merge != nil && merge.Head != head {
		row.Merged = ""
	}
	row.HeadCommit = &head
}

// RecordDelivery stores on the issue the commit that a runner delivered, and the result of its check.
func RecordDelivery(ctx context.Context, tx *store.Tx, row db.Issue, result wire.Result) (db.Issue, error) {
	before := row
	switch {
	case result.Delivery == wire.DeliveryPushed:
		SetHead(&row, result.HeadCommit)
		if result.Patch != nil {
			SetChangeSize(&row, sizeOfPatch(*result.Patch))
		}
	case result.Undelivered(), result.Delivery == "" && row.Branch != nil, row.Merged != "":
		return row, nil // nothing changed in the repository
	case result.Delivery == wire.DeliveryEmpty:
		row.Branch, row.HeadCommit, row.CheckResult = nil, nil, ""
	default:
		row.CheckResult = "" // a plain folder's files may have changed
	}
	if result.Check != nil {
		SetCheck(&row, *result.Check)
	}
	if row == before {
		return row, nil
	}
	if pull := ForgeOf(row).PullRequest; pull != nil && pull.State == PullMerged && row.Merged == "" && row.HeadCommit != nil {
		// The merged pull request lacks this work.
		if err := WantPullRequest(ctx, tx, &row); err != nil {
			return row, err
		}
	}
	return row, SaveDelivery(ctx, tx, row)
}

// RecordMerge records a merge, and closes the issue unless an agent is working on it again.
func RecordMerge(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Issue, merge wire.Merge) (db.Issue, error) {
	if merge.Into == ptr.Value(row.Branch) {
		return row, fault.New(fault.Invalid, "into: an issue cannot be merged into its own branch")
	}
	if known, found := storedMergeOf(row); found && known.Head == merge.Head && known.Into == merge.Into {
		// This merge is already recorded. It may have been pushed or amended since.
		known.Commit, known.Elsewhere = merge.Commit, known.Elsewhere && merge.Elsewhere
		row.Merged = jsonx.Encode(known)
		return row, SaveDelivery(ctx, tx, row)
	}
	row.HeadCommit, row.Merged = &merge.Head, jsonx.Encode(storedMerge{merge, tx.Now})
	// Follow-up work starts from the branch that this work was merged into.
	row.TargetBranch, row.UpdatedAt = &merge.Into, tx.Now
	if err := checkRef("into", merge.Into); err != nil {
		return row, err
	}
	if err := tx.SaveIssue(ctx, db.SaveIssueParams(row)); err != nil {
		return row, err
	}
	if err := SaveDelivery(ctx, tx, row); err != nil {
		return row, err
	}
	if err := audit.Record(ctx, tx, actor, Subject(row), "merged", merge); err != nil {
		return row, err
	}
	progress, err := tx.GetIssueProgress(ctx, row.ID)
	if err != nil || progress.Working {
		return row, err
	}
	if err := notice.Clear(ctx, tx, row.ID, notice.Review); err != nil {
		return row, err
	}
	if err := Move(ctx, tx, actor, row, enum.IssueDone); err != nil {
		return row, err
	}
	return tx.GetIssue(ctx, row.ID)
}

// WithdrawMerge records that the target branch no longer contains the issue's work, for example after a reset. A done issue
// goes back to in_review.
func WithdrawMerge(ctx context.Context, tx *store.Tx, row db.Issue) (db.Issue, error) {
	merge := MergeOf(row)
	if merge == nil {
		return row, nil
	}
	row.Merged = ""
	if err := SaveDelivery(ctx, tx, row); err != nil {
		return row, err
	}
	if err := audit.Record(ctx, tx, control.System, Subject(row), "merge_undone", merge); err != nil || row.Status != enum.IssueDone {
		return row, err
	}
	note := fmt.Sprintf("The merge was undone: its target no longer has this work. "+
		"If the branch is gone, `belay issue deliver %s` restores it.",
		row.Identifier)
	if _, err := Post(ctx, tx, control.System, row, note); err != nil {
		return row, err
	}
	if err := Move(ctx, tx, control.System, row, enum.IssueInReview); err != nil {
		return row, err
	}
	return tx.GetIssue(ctx, row.ID)
}
