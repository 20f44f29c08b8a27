package budget

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// holdForAllowance holds a wake back if the allowance that would pay for it is exhausted, and reports whether it did. The notice
// is raised here and not at the limit, so that a task that ends with its last run bothers nobody.
func holdForAllowance(ctx context.Context, tx *store.Tx, w db.Wake) (held bool, err error) {
	t, err := loadAllowance(ctx, tx.Queries, w.AllowanceID)
	if err != nil || !t.exhausted() {
		return false, err
	}
	if err := tx.HoldWakeForAllowance(ctx, w.IssueID, w.AgentID); err != nil {
		return false, err
	}
	a := t.view()
	n := notice.Draft{
		CompanyID: t.CompanyID, Kind: notice.AllowanceStop, SubjectID: t.ID, IssueID: t.IssueID, Command: a.GrantCommand(),
		Title:  t.IssueIdentifier + " has used up its allowance",
		Detail: fmt.Sprintf("Spent, with all that it delegated: %s. A grant allows as much again.", a.InWords()),
	}
	switch task, err := tx.GetIssue(ctx, t.IssueID); {
	case store.IsNoRows(err):
		n.IssueID = w.IssueID
	case err != nil:
		return false, err
	default:
		n.Title += ": " + task.Title
	}
	return true, notice.Raise(ctx, tx, n)
}

// KeepAllowanceNotices must be called before an issue is deleted, since its notices are deleted with it. It hands the work that
// those notices stand for back to admission, which holds it again and raises a new notice.
func KeepAllowanceNotices(ctx context.Context, tx *store.Tx, issueID string) error {
	released, err := tx.ReleaseWakesOfIssueNotices(ctx, &issueID)
	if released > 0 {
		tx.Notify(store.TopicWakes)
	}
	return err
}

// ClearIdleAllowanceNotices clears the notice of each allowance that no work waits for any more. There are many ways for that
// to happen: the held issues are closed or deleted, their agents are, or another allowance takes the work over.
func ClearIdleAllowanceNotices(ctx context.Context, s *store.Store) error {
	idle, err := s.ListIdleAllowanceNotices(ctx)
	companies := map[string]bool{}
	for _, n := range idle {
		companies[n.CompanyID] = true
	}
	for companyID := range companies {
		failure := s.Write(ctx, companyID, func(ctx context.Context, tx *store.Tx) error { return clearIdleNotices(ctx, tx, companyID) })
		if !fault.Is(failure, fault.NotFound) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// clearIdleNotices looks again under the company's lock, since work may have been held since the first look.
func clearIdleNotices(ctx context.Context, tx *store.Tx, companyID string) error {
	idle, err := tx.ListIdleAllowanceNotices(ctx)
	if err != nil {
		return err
	}
	for _, n := range idle {
		if n.CompanyID != companyID {
			continue
		}
		if err := notice.Clear(ctx, tx, n.SubjectID, notice.AllowanceStop); err != nil {
			return err
		}
	}
	return nil
}

// enforceAllowances applies a company's new figures to its tasks that have live runs or wakes.
func enforceAllowances(ctx context.Context, tx *store.Tx, companyID string) error {
	ids, err := tx.ListBusyAllowanceIDs(ctx, companyID)
	if err != nil {
		return err
	}
	var over overspent
	for _, id := range ids {
		t, err := loadAllowance(ctx, tx.Queries, id)
		switch {
		case err != nil:
		case t.overspent():
			over.allowances = append(over.allowances, t)
		case !t.exhausted():
			err = t.release(ctx, tx)
		}
		if err != nil {
			return err
		}
	}
	return over.stopRuns(ctx, tx, companyID, hasReported)
}
