package gitea

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

// cancelledJob is the description by which a cancelled Actions job differs from a failed one.
const cancelledJob = "Has been cancelled"

func (c *client) Checks(ctx context.Context, repo forge.Repo, commit string) ([]forge.Check, error) {
	id := func(status *sdk.Status) int64 { return status.ID }
	// The default order is by the second, so pages could overlap and leave a status out.
	statuses, err := listAll(id, func(at sdk.ListOptions) (page []*sdk.Status, _ *sdk.Response, err error) {
		err = c.get(ctx, c.apiURL(repo, "/commits/%s/statuses?sort=highestindex%s", url.PathEscape(commit), pageQuery(at)), &page)
		return page, nil, err
	})
	slices.SortFunc(statuses, func(a, b *sdk.Status) int { return cmp.Compare(b.ID, a.ID) })
	var checks []forge.Check
	seen := map[string]bool{}
	for _, status := range statuses {
		if !seen[status.Context] {
			seen[status.Context] = true
			checks = append(checks, c.toCheck(status))
		}
	}
	slices.Reverse(checks)
	return checks, err
}

func (c *client) toCheck(status *sdk.Status) forge.Check {
	check := forge.Check{Name: status.Context, State: forge.CheckPassed, Description: status.Description, URL: status.TargetURL}
	switch {
	case status.State == sdk.StatusPending:
		check.State = forge.CheckPending
	case status.Description == cancelledJob && jobPage.MatchString(status.TargetURL):
	case status.State == sdk.StatusFailure || status.State == sdk.StatusError:
		check.State = forge.CheckFailed
	}
	// An Actions job gives only a path.
	if base, err := url.Parse(c.url); err == nil && check.URL != "" {
		if absolute, err := base.Parse(check.URL); err == nil {
			check.URL = absolute.String()
		}
	}
	return check
}

func (c *client) SetStatus(ctx context.Context, repo forge.Repo, commit string, status forge.Check) error {
	request := sdk.CreateStatusOption{Context: status.Name, Description: status.Description, TargetURL: status.URL}
	switch status.State {
	case forge.CheckPending:
		request.State = sdk.StatusPending
	case forge.CheckPassed:
		request.State = sdk.StatusSuccess
	case forge.CheckFailed:
		request.State = sdk.StatusFailure
	}
	_, _, err := c.api(ctx).CreateStatus(repo.Owner, repo.Name, commit, request)
	return forgehttp.Failure(err)
}
