package github

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

// The pauses between looks at a new fork double from the first to the last, which makes about 25 seconds in all.
const (
	firstForkPause = 100 * time.Millisecond
	lastForkPause  = 13 * time.Second
)

func toRepo(repo *gh.Repository) forge.Repo {
	return forge.Repo{Owner: repo.GetOwner().GetLogin(), Name: repo.GetName()}
}

func (c *client) Repository(ctx context.Context, repo forge.Repo) (forge.Repository, error) {
	found, _, err := c.api(repo).Repositories.Get(ctx, repo.Owner, repo.Name)
	if err != nil {
		return forge.Repository{}, forgehttp.Failure(err)
	}
	canPush := found.GetPermissions().GetPush()
	if c.app != nil {
		// A repository's permissions are a user's. An App's are those of its token.
		token, err := c.installationToken(ctx, repo)
		if err != nil {
			return forge.Repository{}, err
		}
		canPush = token.GetPermissions().GetContents() == "write"
	}
	return forge.Repository{Repo: toRepo(found), DefaultBranch: found.GetDefaultBranch(), CanPush: canPush && !found.GetArchived()}, nil
}

func (c *client) Fork(ctx context.Context, repo forge.Repo) (forge.Repo, error) {
	if c.app != nil {
		return forge.Repo{}, forgehttp.Errorf(forge.Forbidden, "a GitHub App cannot own a fork: let it write to the contents of %s", repo)
	}
	// GitHub answers with the fork that the account already has, whatever its name, and picks a free name for a new one.
	created, _, err := c.api(repo).Repositories.CreateFork(ctx, repo.Owner, repo.Name, gh.CreateForkRequest{})
	if _, accepted := errors.AsType[*gh.AcceptedError](err); err != nil && !accepted {
		return forge.Repo{}, forgehttp.Failure(err)
	}
	fork := toRepo(created)
	for pause := firstForkPause; pause <= lastForkPause; pause *= 2 {
		_, err := c.BranchTip(ctx, fork, created.GetDefaultBranch())
		if err == nil {
			return fork, nil
		}
		if !forge.Is(err, forge.NotFound) {
			return forge.Repo{}, forgehttp.Errorf(forge.Unavailable, "cannot tell whether the fork %s is ready: %v", fork, err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return forge.Repo{}, forgehttp.Failure(ctx.Err())
		}
	}
	return forge.Repo{}, forgehttp.Errorf(forge.Unavailable, "GitHub is still making the fork %s", fork)
}

func (c *client) CanWrite(ctx context.Context, repo forge.Repo, login string) (bool, error) {
	level, _, err := c.api(repo).Repositories.GetPermissionLevel(ctx, repo.Owner, repo.Name, url.PathEscape(login))
	switch {
	case forge.Is(err, forge.NotFound):
		// Either the user or the repository is missing.
		_, err := c.Repository(ctx, repo)
		return false, err
	case forge.Is(err, forge.Forbidden) && strings.EqualFold(login, repo.Owner):
		// GitHub tells only those who can push, but an owner always can.
		found, err := c.Repository(ctx, repo)
		return err == nil && strings.EqualFold(login, found.Owner), err
	case err != nil:
		return false, forgehttp.Failure(err)
	}
	// The role "maintain" is given as "write", and "triage" as "read".
	return level.GetPermission() == "write" || level.GetPermission() == "admin", nil
}

func (c *client) BranchTip(ctx context.Context, repo forge.Repo, branch string) (string, error) {
	ref, _, err := c.api(repo).Git.GetRef(ctx, repo.Owner, repo.Name, "heads/"+branch)
	if forgehttp.Says(err, "repository is empty") {
		return "", forgehttp.Errorf(forge.NotFound, "%v", forgehttp.Failure(err))
	}
	return ref.GetObject().GetSHA(), forgehttp.Failure(err)
}
