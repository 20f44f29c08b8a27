package cli

import (
	"context"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// isForgeIssue reports whether the task is the address of an issue on a forge.
func (t task) isForgeIssue() bool {
	_, is := forge.ParseIssueAddress(t.text)
	return is
}

// creator returns the request that creates the task's issue.
func (w *watcher) creator(t task) issueCreator {
	return func(ctx context.Context, draft issue.Draft) (issue.Issue, error) {
		if !t.isForgeIssue() {
			return sendIn(ctx, w.session, route.CreateIssue, draft)
		}
		draft.Description = nil
		return sendIn(ctx, w.session, route.CreateForgeTask,
			pull.ForgeTask{URL: t.text, OpenPullRequest: draft.OpenPullRequest, Fields: draft.Fields})
	}
}

// tryForge fails before the work starts if its pull request could not be opened. It returns where that would go.
func (w *watcher) tryForge(ctx context.Context, project issue.Project, agentID, target string) (pull.ProjectForge, error) {
	return client.Send(ctx, w.Client, route.CheckForge.At(project.ID), pull.ForgeCheck{AgentID: agentID, TargetBranch: target})
}

// announcePull says where the pull request will go, and warns of commits that would hold it back.
func (w *watcher) announcePull(ctx context.Context, to pull.ProjectForge, repo checkout) {
	if w.issue.PullRequest == nil {
		return
	}
	if to.CanPush {
		w.show.styled(dim, "Its pull request goes to %s, as %s.", to.Repository, to.Account)
	} else if to.Account != "" {
		w.show.styled(dim, "Its pull request goes to %s, from the fork of %s.", to.Repository, to.Account)
	}
	if unpushed, _ := userRepo(repo.top).Output(ctx, "rev-list", "-n", "1", repo.head, "--not", "--remotes"); unpushed != "" {
		w.app.err.styled(yellow, "Your checkout has commits that are not pushed. The pull request would publish them, so it waits until "+
			"you push.")
	}
}

// awaitPull waits until the forge has the work of an issue that is to have a pull request.
func (w *watcher) awaitPull(ctx context.Context) error {
	if w.issue.PullRequest == nil || w.issue.PullRequest.Ended() || w.issue.HeadCommit == nil || ctx.Err() != nil {
		return nil
	}
	progress := w.app.showProgress("Sending " + w.issue.Identifier + " to its forge")
	defer progress.end()
	sent, err := client.Call(ctx, w.Client, route.AwaitPullRequest.At(w.issue.ID))
	if err == nil {
		w.issue.PullRequest = sent.PullRequest
	}
	return err
}

func (w *watcher) pullURL() *string {
	return ptr.NonZero(ptr.Value(w.issue.PullRequest).URL)
}
