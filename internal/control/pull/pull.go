package pull

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

// syncPull opens the issue's pull request, sends it what is new, and acts on what has happened to it.
func (w *work) syncPull(ctx context.Context) (out outcome, err error) {
	changed := w.Synced != w.Revision
	working, err := w.isWorking(ctx)
	if err != nil {
		return out, err
	}
	out.waits = changed && working
	if w.Number == 0 {
		if ready, err := w.hasWorkToSend(ctx); working || !ready || err != nil {
			return out, err
		}
		if err := w.open(ctx); err != nil {
			return out, err
		}
	} else if err := w.connect(ctx); err != nil {
		return out, err
	}
	pull, err := w.client.Pull(ctx, w.repo, w.Number)
	if err == nil && changed && !working {
		_, err = w.followRename(ctx)
	}
	switch cancelled := w.issue.Status == enum.IssueCancelled; {
	case cancelled && forge.Is(err, forge.NotFound):
		return out, w.end(ctx, pull)
	case err != nil:
		return out, err
	case !pull.Open:
		return out, w.end(ctx, pull)
	case cancelled:
		if err := w.editPull(ctx, pull, forge.PullPatch{Close: true}); err != nil {
			return out, err
		}
		return out, w.end(ctx, pull)
	}
	if err := w.notePull(ctx, pull); err != nil {
		return out, err
	}
	// What cannot be sent must not keep a review from being heard.
	var sendErr error
	if changed && !working {
		sendErr = w.send(ctx, pull)
	}
	if err := w.readFeedback(ctx, pull); err != nil || sendErr != nil {
		return out, cmp.Or(sendErr, err)
	}
	out.unsettled = !w.Read.Settled
	if pull.HeadCommit == w.Push.Before {
		return out, nil
	}
	checks, err := w.watchCI(ctx, pull)
	if err != nil {
		return out, err
	}
	out.concluded = len(checks) > 0 && !slices.ContainsFunc(checks, isPending)
	out.fingerprint = fmt.Sprint(pull.UpdatedAt.Unix(), pull.HeadCommit, checks)
	return out, w.watchConflicts(ctx, pull)
}

// notePull records what people can change on the forge.
func (w *work) notePull(ctx context.Context, pull forge.Pull) error {
	state := issue.PullOpen
	if pull.Draft {
		state = issue.PullDraft
	}
	if shown := issue.ForgeOf(w.issue).PullRequest; shown != nil && shown.State == state && shown.URL == pull.URL && w.Push.Base == pull.Base {
		return nil
	}
	return w.update(ctx, func(ctx context.Context, tx *store.Tx) error {
		w.Number, w.Push.Base = pull.Number, pull.Base
		return w.showPull(ctx, tx, func(shown *issue.PullRequest) { shown.State, shown.Number, shown.URL = state, pull.Number, pull.URL })
	})
}

// end passes on to the issue that its pull request was merged or closed.
func (w *work) end(ctx context.Context, pull forge.Pull) error {
	var branchGone bool
	if pull.MergeCommit == "" && w.issue.Status != enum.IssueCancelled {
		_, err := w.client.BranchTip(ctx, w.headRepo(), w.Push.Branch)
		// Gitea closes a repository's pull requests as it deletes it, which is no decision about the issue.
		if branchGone = forge.Is(err, forge.NotFound) && !w.repositoryIsGone(ctx); err != nil && !branchGone {
			return err
		}
	}
	return w.update(ctx, func(ctx context.Context, tx *store.Tx) error {
		if err := w.deactivate(ctx, tx); err != nil {
			return err
		}
		w.Merged = pull.MergeCommit != ""
		// Another link can become active only once this one is not.
		if err := w.save(ctx, tx); err != nil {
			return err
		}
		if w.Merged {
			return w.recordMerge(ctx, tx, pull)
		}
		return w.recordClosing(ctx, tx, branchGone)
	})
}

func (w *work) recordMerge(ctx context.Context, tx *store.Tx, pull forge.Pull) error {
	if err := w.showPull(ctx, tx, func(shown *issue.PullRequest) { shown.State = issue.PullMerged }); err != nil {
		return err
	}
	// Elsewhere, since the project's repository may be a checkout that has yet to pull.
	merge := wire.Merge{Head: ptr.Value(w.issue.HeadCommit), Commit: pull.MergeCommit, Into: pull.Base, Elsewhere: true}
	switch {
	case merge.Head == "":
		merge.Head = pull.HeadCommit
	case merge.Head != w.Push.Head && merge.Head != pull.HeadCommit:
		note := fmt.Sprintf("The pull request #%d was merged before it had the newest work, so that gets one of its own.", w.Number)
		if _, err := issue.Post(ctx, tx, control.System, w.issue, note); err != nil {
			return err
		}
		if err := issue.WantPullRequest(ctx, tx, &w.issue); err != nil {
			return err
		}
		return issue.TellForge(ctx, tx, w.issue)
	}
	project, err := tx.GetProjectBrief(ctx, ptr.Value(w.issue.ProjectID))
	if err != nil {
		return err
	}
	if !filepath.IsAbs(project.Repository) {
		merge.Head = pull.HeadCommit // the forge's branch is the issue's own, with whatever people added to it
	}
	_, err = issue.RecordMerge(ctx, tx, control.System, w.issue, merge)
	return err
}

func (w *work) recordClosing(ctx context.Context, tx *store.Tx, branchGone bool) error {
	err := w.showPull(ctx, tx, func(shown *issue.PullRequest) { shown.State = issue.PullClosed })
	if err != nil || w.issue.Status == enum.IssueCancelled || w.issue.Merged != "" {
		return err
	}
	if _, err := issue.Post(ctx, tx, control.System, w.issue, fmt.Sprintf("The pull request #%d was closed.", w.Number)); err != nil {
		return err
	}
	var cancel issue.Patch
	cancel.Status = new(enum.IssueCancelled)
	if _, err := issue.ApplyPatch(ctx, tx, control.System, w.issue, cancel); err != nil || !branchGone {
		return err
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: w.CompanyID, Kind: notice.Forge, SubjectID: w.IssueID, IssueID: w.IssueID, Command: "belay issue pr " + w.issue.Identifier,
		Title:  fmt.Sprintf("%s is cancelled, since its branch was deleted on the forge: %s", w.issue.Identifier, w.issue.Title),
		Detail: fmt.Sprintf("The pull request #%d is closed. Belay still has the work, and sends it again if you ask.", w.Number),
	})
}
