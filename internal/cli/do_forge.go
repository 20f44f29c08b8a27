package cli

import (
	"context"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// forgeIssueIn returns the address of a forge's issue that a task starts with, or "". If words follow it, the forge must be a known one.
func (s *session) forgeIssueIn(ctx context.Context, text string) (string, error) {
	first := strings.Fields(text)[0]
	address, isIssue := forge.ParseIssueAddress(first)
	switch {
	case !isIssue || first != text && address.IsPull:
		return "", nil
	case first == text:
		return first, nil
	}
	forges, err := forgeNoun.all(ctx, s)
	for _, f := range forges {
		if _, found := forge.RepoAt(f.URL, address.RepoURL); found {
			return first, nil
		}
	}
	return "", err
}

// creator returns the request that creates a task's issue, which comes from the forge's issue at address if that is set.
func (s *session) creator(address string) issueCreator {
	return func(ctx context.Context, draft issue.Draft) (issue.Issue, error) {
		if address == "" {
			return sendIn(ctx, s, route.CreateIssue, draft)
		}
		draft.Description = new(strings.TrimSpace(strings.TrimPrefix(*draft.Description, address)))
		return sendIn(ctx, s, route.CreateForgeTask, pull.ForgeTask{URL: address, OpenPullRequest: draft.OpenPullRequest, Fields: draft.Fields})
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
