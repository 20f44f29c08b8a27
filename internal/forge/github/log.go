package github

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
	"github.com/belay/belay/internal/forge/joblog"
)

func (c *client) Log(ctx context.Context, repo forge.Repo, _ string, check forge.Check) (string, error) {
	if check.JobID == 0 {
		return "", nil // a status keeps its log on some other server
	}
	run, _, err := c.api(repo).Checks.GetCheckRun(ctx, repo.Owner, repo.Name, check.JobID)
	switch {
	case forge.Is(err, forge.Forbidden):
		// Checks has then taken the id from the Actions API.
	case forge.Is(err, forge.NotFound):
		return "", nil
	case err != nil:
		return "", forgehttp.Failure(err)
	case run.GetApp().GetSlug() != actionsApp:
		return outputOf(run)
	}
	token, err := c.tokenFor(ctx, repo)
	if err != nil {
		return "", err
	}
	var log string
	address := fmt.Sprintf("%s%s/actions/jobs/%d/logs", c.restURL, repoPath(repo), check.JobID)
	err = c.server.Download(ctx, address, "Bearer "+token, "application/vnd.github+json", func(body io.Reader) (err error) {
		log, err = joblog.Tail(body)
		return err
	})
	if forge.Is(err, forge.NotFound) {
		// The log has expired, or a workflow made this check run through the API.
		return outputOf(run)
	}
	return log, err
}

func outputOf(run *gh.CheckRun) (string, error) {
	output := run.GetOutput()
	parts := []string{output.GetTitle(), output.GetSummary(), output.GetText()}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return joblog.Tail(strings.NewReader(strings.Join(parts, "\n\n")))
}
