package github

import (
	"context"
	"fmt"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
	"github.com/belay/belay/internal/forge/wip"
)

const (
	readyMutation = `mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }`
	draftMutation = `mutation($id: ID!) { convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }`
)

func toPull(pull *gh.PullRequest) forge.Pull {
	result := forge.Pull{
		Issue: forge.Issue{
			Text:   forge.Text{Title: wip.Strip(pull.GetTitle()), Body: pull.GetBody()},
			Number: int64(pull.GetNumber()), URL: pull.GetHTMLURL(), Author: toUser(pull.GetUser()), Labels: labelNames(pull.Labels),
			IsPull: true, Open: pull.GetState() == "open", UpdatedAt: pull.GetUpdatedAt().UTC(),
		},
		Head:       forge.Branch{Repo: toRepo(pull.GetHead().GetRepo()), Name: pull.GetHead().GetRef()},
		HeadCommit: pull.GetHead().GetSHA(), Base: pull.GetBase().GetRef(), Draft: pull.GetDraft() || wip.Has(pull.GetTitle()),
	}
	// Before the merge, this field holds a trial merge.
	if pull.GetMerged() || pull.MergedAt != nil {
		result.MergeCommit = pull.GetMergeCommitSHA()
	}
	return result
}

func (c *client) Pull(ctx context.Context, repo forge.Repo, number int64) (forge.Pull, error) {
	pull, _, err := c.api(repo).PullRequests.Get(ctx, repo.Owner, repo.Name, int(number))
	if err != nil {
		return forge.Pull{}, forgehttp.Failure(err)
	}
	return toPull(pull), nil
}

func (c *client) FindPull(ctx context.Context, repo forge.Repo, head forge.Branch, base string) (forge.Pull, error) {
	options := gh.PullRequestListOptions{State: "open", Head: head.Repo.Owner + ":" + head.Name, Base: base}
	found, err := listAll(func(at page) ([]*gh.PullRequest, *gh.Response, error) {
		options.ListOptions = at.ListOptions
		return c.api(repo).PullRequests.List(ctx, repo.Owner, repo.Name, &options)
	})
	if err != nil {
		return forge.Pull{}, err
	}
	// GitHub ignores a filter that it cannot resolve.
	for _, one := range found {
		if pull := toPull(one); pull.Head.Repo.Is(head.Repo) && pull.Head.Name == head.Name && pull.Base == base {
			return pull, nil
		}
	}
	return forge.Pull{}, forgehttp.Errorf(forge.NotFound, "%s has no open pull request from %s into %s", repo, head.Name, base)
}

func lacksDrafts(err error) bool {
	return err != nil && strings.Contains(strings.ToLower(err.Error()), "draft pull requests are not supported")
}

func (c *client) OpenPull(ctx context.Context, repo forge.Repo, draft forge.PullDraft) (forge.Pull, error) {
	request := gh.CreatePullRequest{
		Title: new(wip.Strip(draft.Title)), Body: &draft.Body, Head: draft.Head.Name, Base: draft.Base, Draft: &draft.Draft,
	}
	if !draft.Head.Repo.Is(repo) {
		request.Head = draft.Head.Repo.Owner + ":" + draft.Head.Name
		if strings.EqualFold(draft.Head.Repo.Owner, repo.Owner) {
			request.HeadRepo = new(draft.Head.Repo.String())
		}
	}
	pulls := c.api(repo).PullRequests
	pull, _, err := pulls.Create(ctx, repo.Owner, repo.Name, request)
	if forge.Is(err, forge.Refused) && lacksDrafts(err) {
		request.Title, request.Draft = new(wip.Title(draft.Title, true)), nil
		pull, _, err = pulls.Create(ctx, repo.Owner, repo.Name, request)
	}
	if forgehttp.Says(err, "pull request already exists") {
		return forge.Pull{}, forgehttp.Errorf(forge.Exists, "%v", forgehttp.Failure(err))
	}
	if err != nil {
		return forge.Pull{}, forgehttp.Failure(err)
	}
	return toPull(pull), nil
}

func (c *client) EditPull(ctx context.Context, repo forge.Repo, number int64, patch forge.PullPatch) error {
	if patch.Title == nil && patch.Draft == nil {
		return c.updatePull(ctx, repo, number, nil, patch)
	}
	current, _, err := c.api(repo).PullRequests.Get(ctx, repo.Owner, repo.Name, int(number))
	if err != nil {
		return forgehttp.Failure(err)
	}
	id, prefixed := variables{ID: current.GetNodeID()}, wip.Has(current.GetTitle())
	makeReady := patch.Draft != nil && !*patch.Draft
	if patch.Draft != nil && *patch.Draft && !current.GetDraft() && !prefixed {
		err := c.graphQL(ctx, repo, draftMutation, id, &struct{}{})
		prefixed = lacksDrafts(err)
		if err != nil && !prefixed {
			return err
		}
	}
	title := new(current.GetTitle())
	if patch.Title != nil {
		title = patch.Title
	}
	title = new(wip.Title(*title, prefixed && !makeReady))
	if *title == current.GetTitle() {
		title = nil
	}
	if err := c.updatePull(ctx, repo, number, title, patch); err != nil {
		return err
	}
	// This comes last, since it calls the reviewers to read the new text.
	if makeReady && current.GetDraft() && !patch.Close {
		return c.graphQL(ctx, repo, readyMutation, id, &struct{}{})
	}
	return nil
}

func (c *client) updatePull(ctx context.Context, repo forge.Repo, number int64, title *string, patch forge.PullPatch) error {
	update := gh.PullRequest{Title: title, Body: patch.Body}
	if patch.Close {
		update.State = new("closed")
	} else if title == nil && patch.Body == nil {
		return nil
	}
	_, _, err := c.api(repo).PullRequests.Edit(ctx, repo.Owner, repo.Name, int(number), &update)
	return forgehttp.Failure(err)
}

func (c *client) Diff(ctx context.Context, repo forge.Repo, number int64) (string, error) {
	token, err := c.tokenFor(ctx, repo)
	if err != nil {
		return "", err
	}
	address := fmt.Sprintf("%s%s/pulls/%d", c.restURL, repoPath(repo), number)
	return c.server.DownloadDiff(ctx, address, "Bearer "+token, "application/vnd.github.diff")
}
