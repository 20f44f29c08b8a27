package gitea

import (
	"context"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
	"github.com/belay/belay/internal/forge/wip"
	"github.com/belay/belay/internal/ptr"
)

func toPull(pull *sdk.PullRequest) forge.Pull {
	head := ptr.Value(pull.Head)
	result := forge.Pull{
		Issue: forge.Issue{
			Text:   forge.Text{Title: wip.Strip(pull.Title), Body: pull.Body},
			Number: pull.Index, URL: pull.HTMLURL, Author: toUser(pull.Poster), Labels: labelNames(pull.Labels),
			IsPull: true, Open: pull.State == sdk.StateOpen, UpdatedAt: ptr.Value(pull.Updated).UTC(),
		},
		// Name stays when the branch is deleted, while Ref becomes refs/pull/N/head.
		Head:       forge.Branch{Repo: toRepo(head.Repository), Name: head.Name},
		HeadCommit: head.Sha, Base: ptr.Value(pull.Base).Name, Draft: pull.Draft || wip.Has(pull.Title),
	}
	if pull.HasMerged {
		result.MergeCommit = ptr.Value(pull.MergedCommitID)
	}
	return result
}

// onePull refuses the null that Gitea answers with when it cannot open the repository, as during a rename. That would read as closed.
func onePull(pull *sdk.PullRequest) (forge.Pull, error) {
	if pull == nil || pull.State == "" {
		return forge.Pull{}, forgehttp.Errorf(forge.Unavailable, "its answer has no pull request")
	}
	return toPull(pull), nil
}

func (c *client) Pull(ctx context.Context, repo forge.Repo, number int64) (forge.Pull, error) {
	pull, _, err := c.api(ctx).GetPullRequest(repo.Owner, repo.Name, number)
	if err != nil {
		return forge.Pull{}, forgehttp.Failure(err)
	}
	return onePull(pull)
}

// FindPull reads the list, since the route that takes a base and a head gives their first pull request, even if that is closed.
func (c *client) FindPull(ctx context.Context, repo forge.Repo, head forge.Branch, base string) (forge.Pull, error) {
	found, err := listAll(func(p *sdk.PullRequest) int64 { return p.ID }, func(at sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return c.api(ctx).ListRepoPullRequests(repo.Owner, repo.Name, sdk.ListPullRequestsOptions{ListOptions: at, State: sdk.StateOpen})
	})
	if err != nil {
		return forge.Pull{}, err
	}
	for _, one := range found {
		if pull := toPull(one); pull.Head.Repo.Is(head.Repo) && pull.Head.Name == head.Name && pull.Base == base {
			return pull, nil
		}
	}
	return forge.Pull{}, forgehttp.Errorf(forge.NotFound, "%s has no open pull request from %s into %s", repo, head.Name, base)
}

func (c *client) OpenPull(ctx context.Context, repo forge.Repo, draft forge.PullDraft) (forge.Pull, error) {
	request := sdk.CreatePullRequestOption{
		Title: wip.Title(draft.Title, draft.Draft), Body: draft.Body, Head: draft.Head.Name, Base: draft.Base,
	}
	if !draft.Head.Repo.Is(repo) {
		request.Head = draft.Head.Repo.Owner + ":" + draft.Head.Name
	}
	pull, _, err := c.api(ctx).CreatePullRequest(repo.Owner, repo.Name, request)
	if forgehttp.Says(err, "pull request already exists") {
		return forge.Pull{}, forgehttp.Errorf(forge.Exists, "%v", forgehttp.Failure(err))
	}
	if err != nil {
		return forge.Pull{}, forgehttp.Failure(err)
	}
	return onePull(pull)
}

func (c *client) EditPull(ctx context.Context, repo forge.Repo, number int64, patch forge.PullPatch) error {
	request := sdk.EditPullRequestOption{Body: patch.Body}
	if patch.Title != nil || patch.Draft != nil {
		current, err := c.Pull(ctx, repo, number)
		if err != nil {
			return err
		}
		title, draft := current.Title, current.Draft
		ptr.Set(&title, patch.Title)
		ptr.Set(&draft, patch.Draft)
		if title != current.Title || draft != current.Draft {
			request.Title = wip.Title(title, draft)
		}
	}
	if patch.Close {
		request.State = new(sdk.StateClosed)
	} else if request.Title == "" && request.Body == nil {
		return nil
	}
	api := c.api(ctx)
	if err := request.Validate(api); err != nil {
		return forgehttp.Errorf(forge.Refused, "the pull request's %v", err)
	}
	_, _, err := api.EditPullRequest(repo.Owner, repo.Name, number, request)
	return forgehttp.Failure(err)
}

func (c *client) Diff(ctx context.Context, repo forge.Repo, number int64) (string, error) {
	return c.server.DownloadDiff(ctx, c.apiURL(repo, "/pulls/%d.diff", number), c.authorization(), "text/plain")
}
