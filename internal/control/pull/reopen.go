package pull

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// followReopened takes up one of Belay's pull requests again, if it was closed and a person has reopened it.
func (a account) followReopened(ctx context.Context, number int64) error {
	s := a.service
	links, err := s.Store.ListForgeLinksTo(ctx, &a.forge.ID, number, a.repo.String())
	at := slices.IndexFunc(links, func(l db.ForgeLink) bool { return l.Role == string(issue.LinkPull) })
	if at < 0 || links[at].Active {
		return err
	}
	if pull, err := a.client.Pull(ctx, a.repo, number); err != nil || !pull.Open {
		return err
	}
	return s.Store.Write(ctx, a.forge.CompanyID, func(ctx context.Context, tx *store.Tx) (err error) {
		w := work{account: a}
		if w.link, err = newestLink(ctx, tx.Queries, links[at].IssueID, issue.LinkPull); err != nil || w.ID != links[at].ID || w.Active {
			return err
		}
		if w.issue, err = tx.GetIssue(ctx, w.IssueID); err != nil || w.issue.Merged != "" {
			return err
		}
		w.Active = true
		if err := w.save(ctx, tx); err != nil {
			return err
		}
		if err := w.showPull(ctx, tx, func(shown *issue.PullRequest) { shown.State = issue.PullOpen }); err != nil {
			return err
		}
		if err := revive(ctx, tx, control.System, &w.issue); err != nil {
			return err
		}
		return issue.TellForge(ctx, tx, w.issue)
	})
}

// revive gives a cancelled issue the status that its work has earned.
func revive(ctx context.Context, tx *store.Tx, actor control.Actor, on *db.Issue) error {
	if err := notice.Clear(ctx, tx, on.ID, notice.Forge); err != nil || on.Status != enum.IssueCancelled {
		return err
	}
	last, delivered, err := run.LastWork(ctx, tx.Queries, on.ID)
	if err != nil {
		return err
	}
	status := enum.IssueInReview
	if last.Report == run.ReportDone && run.Submitted(last) && delivered.Mergeable() {
		status = enum.IssueDone
	}
	err = issue.Move(ctx, tx, actor, *on, status)
	on.Status = status
	return err
}
