package pull

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/store"
)

// outcome is how a turn on a link went.
type outcome struct {
	// waits means that there is more to send once the agent has stopped.
	waits bool
	// unsettled means that the pull request should be read again at the next poll.
	unsettled bool
	// concluded means that CI has reported on the head, and none of it is still running.
	concluded bool
	// fingerprint changes when something has happened on the pull request.
	fingerprint string
}

// sync brings a link and its forge up to date with each other. A failure is noted on the link, and returned only if that fails too.
func (s *Service) sync(ctx context.Context, l link) (out outcome, err error) {
	w := &work{account: account{service: s}, link: l}
	if err := w.reload(ctx, s.Store.Queries); err != nil {
		return out, ignoreEnded(err)
	}
	revision := w.Revision
	switch w.role() {
	case issue.LinkPull:
		out, err = w.syncPull(ctx)
	case issue.LinkSource:
		err = w.syncSource(ctx)
	case issue.LinkReview:
		out.waits, err = w.syncReview(ctx)
	}
	switch {
	case ctx.Err() != nil || errors.Is(err, errLinkEnded):
		return out, nil
	case err != nil:
		return out, ignoreEnded(w.fail(ctx, revision, err))
	case !w.Active || w.Failure.Count == 0 && w.RetryAt == 0 && (out.waits || w.Synced == revision):
		return out, nil
	}
	return out, ignoreEnded(w.update(ctx, func(ctx context.Context, tx *store.Tx) error {
		if !out.waits {
			w.Synced = revision
		}
		return w.recover(ctx, tx)
	}))
}

func ignoreEnded(err error) error {
	if errors.Is(err, errLinkEnded) {
		return nil
	}
	return err
}

// connect signs in to the link's forge.
func (w *work) connect(ctx context.Context) error {
	if w.ForgeID == nil {
		return errLinkEnded
	}
	s := w.service
	row, err := s.Store.GetForge(ctx, *w.ForgeID)
	switch {
	case err != nil:
	case w.role() == issue.LinkPull:
		w.account, err = s.signIn(ctx, row, w.baseRepo(), ownerFor(row, w.issue.ResponsibleUserID, w.issue.AssigneeAgentID))
	default:
		w.account, err = s.signInAsBot(ctx, row, w.baseRepo(), w.issue)
	}
	return err
}

// connectToWrite is connect for a turn that may send something.
func (w *work) connectToWrite(ctx context.Context) error {
	err := w.connect(ctx)
	if err == nil {
		_, err = w.followRename(ctx)
	}
	return err
}

func (w *work) subject() audit.Subject { return issue.Subject(w.issue) }

// isWorking reports whether a run on the issue is live or about to start. If none is, the issue is read again, as the last one left it.
func (w *work) isWorking(ctx context.Context) (bool, error) {
	progress, err := w.service.Store.GetIssueProgress(ctx, w.IssueID)
	if err != nil || progress.Working {
		return true, err
	}
	w.issue, err = w.service.Store.GetIssue(ctx, w.IssueID)
	return false, err
}
