package gitea

import (
	"context"
	"net/url"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

// CanWrite starts from the assignees, since Gitea tells another user's permission only to a repository's administrators.
// In a person's repository they are exactly those who can push. In an organization's, they include every team that can read pull requests.
func (c *client) CanWrite(ctx context.Context, repo forge.Repo, login string) (bool, error) {
	assignees, _, err := c.api(ctx).GetAssignees(repo.Owner, repo.Name)
	if err != nil {
		return false, forgehttp.Failure(err)
	}
	if !slices.ContainsFunc(assignees, func(user *sdk.User) bool { return strings.EqualFold(toUser(user).Login, login) }) {
		return false, nil
	}
	var teams []team
	err = c.get(ctx, c.apiURL(repo, "/teams"), &teams)
	switch {
	case forgehttp.Says(err, "not owned by an organization"):
		return true, nil
	case err != nil && !forge.Is(err, forge.Forbidden):
		return false, err
	case err == nil && !slices.ContainsFunc(teams, team.cannotPush):
		return true, nil
	}
	return c.canWriteInOrganization(ctx, repo, login, teams)
}

type team struct {
	ID         int64
	Permission sdk.AccessMode
	Units      map[string]sdk.AccessMode `json:"units_map"`
}

func (t team) cannotPush() bool {
	return !allowsPush(t.Units["repo.code"]) && t.Permission != sdk.AccessModeAdmin && t.Permission != sdk.AccessModeOwner
}

func allowsPush(mode sdk.AccessMode) bool {
	return mode == sdk.AccessModeWrite || mode == sdk.AccessModeAdmin || mode == sdk.AccessModeOwner
}

// canWriteInOrganization decides for an assignee who may be only a reader. It fails with Forbidden if the account cannot find out.
func (c *client) canWriteInOrganization(ctx context.Context, repo forge.Repo, login string, teams []team) (bool, error) {
	role, _, err := c.api(ctx).GetOrgPermissions(repo.Owner, login)
	if err == nil && role.IsOwner {
		return true, nil
	}
	if err != nil && !isHidden(err) {
		return false, forgehttp.Failure(err)
	}
	// The account sees the members of its own teams.
	for _, team := range teams {
		if team.cannotPush() {
			continue
		}
		_, _, err := c.api(ctx).GetTeamMember(team.ID, login)
		if err == nil {
			return true, nil
		}
		if !isHidden(err) {
			return false, forgehttp.Failure(err)
		}
	}
	var answer struct{ Permission sdk.AccessMode }
	err = c.get(ctx, c.apiURL(repo, "/collaborators/%s/permission", url.PathEscape(login)), &answer)
	if forge.Is(err, forge.Forbidden) {
		return false, forgehttp.Errorf(forge.Forbidden,
			"cannot tell whether %s may push to %s, which a team may only read: make the token's account an administrator of the repository",
			login, repo)
	}
	return allowsPush(answer.Permission), err
}

func isHidden(err error) bool { return forge.Is(err, forge.NotFound) || forge.Is(err, forge.Forbidden) }
