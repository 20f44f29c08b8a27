package gitea

import (
	"context"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

func toRepo(repo *sdk.Repository) forge.Repo {
	if repo == nil || repo.Owner == nil {
		return forge.Repo{}
	}
	return forge.Repo{Owner: repo.Owner.UserName, Name: repo.Name}
}

func (c *client) Repository(ctx context.Context, repo forge.Repo) (forge.Repository, error) {
	found, _, err := c.api(ctx).GetRepo(repo.Owner, repo.Name)
	if err != nil {
		return forge.Repository{}, forgehttp.Failure(err)
	}
	canPush := found.Permissions != nil && found.Permissions.Push && !found.Archived && !found.Mirror
	return forge.Repository{Repo: toRepo(found), DefaultBranch: found.DefaultBranch, CanPush: canPush}, nil
}

func (c *client) Fork(ctx context.Context, repo forge.Repo) (forge.Repo, error) {
	self, err := c.Self(ctx)
	if err != nil {
		return forge.Repo{}, err
	}
	api := c.api(ctx)
	namesake, _, err := api.GetRepo(self.Login, repo.Name)
	if err != nil && !forge.Is(err, forge.NotFound) {
		return forge.Repo{}, forgehttp.Failure(err)
	}
	name := repo.Name
	if err == nil {
		if toRepo(namesake.Parent).Is(repo) {
			return toRepo(namesake), nil
		}
		name = repo.Owner + "-" + repo.Name
	}
	created, _, refusal := api.CreateFork(repo.Owner, repo.Name, sdk.CreateForkOption{Name: &name})
	if refusal == nil {
		return toRepo(created), nil
	}
	if !forge.Is(refusal, forge.Refused) {
		return forge.Repo{}, forgehttp.Failure(refusal)
	}
	// An account can have only one fork, which may have any name.
	forks, err := listAll(func(r *sdk.Repository) int64 { return r.ID }, func(at sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		return api.ListForks(repo.Owner, repo.Name, sdk.ListForksOptions{ListOptions: at})
	})
	if err != nil {
		return forge.Repo{}, err
	}
	for _, fork := range forks {
		if strings.EqualFold(toRepo(fork).Owner, self.Login) {
			return toRepo(fork), nil
		}
	}
	return forge.Repo{}, forgehttp.Failure(refusal)
}

func (c *client) BranchTip(ctx context.Context, repo forge.Repo, branch string) (string, error) {
	found, _, err := c.api(ctx).GetRepoBranch(repo.Owner, repo.Name, branch)
	if err != nil {
		return "", forgehttp.Failure(err)
	}
	// Gitea redirects from a renamed branch's old name.
	if found.Commit == nil || found.Name != branch {
		return "", forgehttp.Errorf(forge.NotFound, "%s has no branch %s", repo, branch)
	}
	return found.Commit.ID, nil
}
