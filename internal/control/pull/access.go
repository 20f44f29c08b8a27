package pull

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/wire"
)

// Access returns how a runner's git reaches an issue's forge, as the account that sends the issue's work.
func (s *Service) Access(ctx context.Context, issueID string) (access wire.ForgeAccess, err error) {
	w := &work{account: account{service: s}}
	if w.issue, err = s.Store.GetIssue(ctx, issueID); err != nil {
		return access, control.Found("issue", err)
	}
	found, err := w.signInForGit(ctx)
	if err != nil || !found {
		return access, w.asFault(ctx, err)
	}
	access.URL = w.repo.GitURL(w.forge.URL)
	access.PushURL, access.Base = access.URL, w.Push.Base
	switch {
	case w.role() == issue.LinkReview:
		access.Review = &wire.ForgeReview{Ref: fmt.Sprintf("refs/pull/%d/head", w.Number), Commit: w.ReviewCommit}
	case w.Push.Fork != "":
		access.PushURL = w.headRepo().GitURL(w.forge.URL)
	}
	if w.Active {
		access.Branch, access.Pushed = w.Push.Branch, w.Push.Head
	}
	access.Username, access.Password, err = w.client.GitCredential(ctx, w.repo)
	return access, w.asFault(ctx, err)
}

// signInForGit finds the issue's link and account. found is false if the issue has no need of a forge yet.
func (w *work) signInForGit(ctx context.Context) (found bool, err error) {
	s := w.service
	if w.link, err = newestLink(ctx, s.Store.Queries, w.issue.ID, issue.LinkReview, issue.LinkPull); err != nil {
		return false, err
	}
	project, err := s.Store.GetProjectBrief(ctx, ptr.Value(w.issue.ProjectID))
	if err != nil {
		return false, control.Found("project", err)
	}
	isPath, hasSource := filepath.IsAbs(project.Repository), issue.ForgeOf(w.issue).ForgeSource != nil
	switch {
	case !isPath && w.Active && w.role() == issue.LinkPull && w.Push.Branch == "":
		// The run itself delivers to the forge, so it must know about a fork now.
		_, err = w.choosePlace(ctx)
		return true, err
	case w.ForgeID != nil:
		return true, w.connectToWrite(ctx)
	case isPath && !hasSource:
		return false, nil
	}
	at, err := s.placeFor(ctx, w.issue)
	if err == nil {
		w.account, err = s.signIn(ctx, at.forge, at.repo, ownerFor(at.forge, w.issue.ResponsibleUserID, w.issue.AssigneeAgentID))
	}
	if err == nil {
		_, err = w.followRename(ctx)
	}
	return true, err
}
