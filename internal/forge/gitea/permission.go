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
	inTeam, sawAllTeams, err := c.isInPushingTeam(ctx, repo, login, teams)
	if inTeam || err != nil {
		return inTeam, err
	}
	// This answer leaves out what a team may do with the code alone, so its "read" settles nothing without the teams.
	var answer struct{ Permission sdk.AccessMode }
	err = c.get(ctx, c.apiURL(repo, "/collaborators/%s/permission", url.PathEscape(login)), &answer)
	switch {
	case err != nil && !forge.Is(err, forge.Forbidden):
		return false, err
	case allowsPush(answer.Permission):
		return true, nil
	case sawAllTeams && err == nil:
		return false, nil
	case sawAllTeams:
		// The user can then push only as a collaborator.
		if _, _, err := c.api(ctx).IsCollaborator(repo.Owner, repo.Name, login); err != nil {
			if forge.Is(err, forge.NotFound) {
				return false, nil
			}
			return false, forgehttp.Failure(err)
		}
	}
	return false, forgehttp.Errorf(forge.Forbidden, "cannot tell whether %s may push to %s: give the token the scope read:organization, "+
		"add its account to each team that may push, and make it an administrator of the repository", login, repo)
}

// isInPushingTeam can see who owns the organization, and the members of the account's own teams.
func (c *client) isInPushingTeam(ctx context.Context, repo forge.Repo, login string, teams []team) (member, sawAll bool, _ error) {
	api := c.api(ctx)
	role, _, err := api.GetOrgPermissions(repo.Owner, login)
	if err != nil && !isHidden(err) {
		return false, false, forgehttp.Failure(err)
	}
	if err == nil && role.IsOwner {
		return true, false, nil
	}
	sawAll = err == nil && len(teams) > 0
	for _, team := range teams {
		if team.cannotPush() || team.Permission == sdk.AccessModeOwner {
			continue
		}
		_, _, err := api.GetTeamMember(team.ID, login)
		if err == nil {
			return true, false, nil
		}
		if forge.Is(err, forge.NotFound) {
			// That is also the answer if the team is hidden from the account.
			_, _, err = api.GetTeam(team.ID)
		}
		if err != nil && !isHidden(err) {
			return false, false, forgehttp.Failure(err)
		}
		sawAll = sawAll && err == nil
	}
	return false, sawAll, nil
}

func isHidden(err error) bool { return forge.Is(err, forge.NotFound) || forge.Is(err, forge.Forbidden) }

// WritingReviewers is empty, since Gitea says nothing of that on a review.
func (c *client) WritingReviewers(context.Context, forge.Repo, int64) ([]string, error) {
	return nil, nil
}
