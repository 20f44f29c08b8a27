package gitea

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
	"github.com/belay/belay/internal/forge/joblog"
)

// jobPage matches the end of an Actions job's web address, which numbers the run within its repository and the job within its run.
var jobPage = regexp.MustCompile(`(/actions/runs/\d{1,18})/jobs/\d{1,18}$`)

// maxRunPages is how far back a job's run is looked for.
const maxRunPages = 10

// Log takes only numbers from the check's URL, and looks them up in the repository itself.
func (c *client) Log(ctx context.Context, repo forge.Repo, _ string, check forge.Check) (string, error) {
	match := jobPage.FindStringSubmatch(check.URL)
	if match == nil || !strings.HasSuffix(strings.ToLower(check.URL), strings.ToLower(repoPath(repo)+match[0])) {
		return "", nil
	}
	jobPath, runPath := match[0], match[1]
	id, lookupErr := c.jobID(ctx, repo, runPath, jobPath)
	address := c.apiURL(repo, "/actions/jobs/%d/logs", id)
	switch {
	case lookupErr != nil && !isHidden(lookupErr):
		return "", lookupErr
	case id == 0:
		// Gitea 1.25 lists runs only for a repository's owner, and older servers not at all. A public repository's web page has the log.
		address = c.webURL(repo, "%s/logs", jobPath)
	}
	log, err := c.downloadLog(ctx, address)
	switch {
	case err != nil && !forge.Is(err, forge.NotFound):
		return "", err
	case log == "" && forge.Is(lookupErr, forge.Forbidden):
		return "", forgehttp.Errorf(forge.Forbidden, "the forge shows the job logs of %s only to its owner: %v", repo, lookupErr)
	}
	return log, nil
}

// jobID returns the id that the API has for the job with that web address, or 0.
func (c *client) jobID(ctx context.Context, repo forge.Repo, runPath, jobPath string) (int64, error) {
	api := c.api(ctx)
	for page := 1; page <= maxRunPages; page++ {
		options := sdk.ListRepoActionRunsOptions{ListOptions: sdk.ListOptions{Page: page, PageSize: pageSize}}
		runs, _, err := api.ListRepoActionRuns(repo.Owner, repo.Name, options)
		if err != nil || len(runs.WorkflowRuns) == 0 {
			return 0, forgehttp.Failure(err)
		}
		for _, run := range runs.WorkflowRuns {
			if strings.HasSuffix(run.HTMLURL, runPath) {
				return c.jobOfRun(ctx, repo, run.ID, jobPath)
			}
		}
	}
	return 0, nil
}

func (c *client) jobOfRun(ctx context.Context, repo forge.Repo, runID int64, jobPath string) (int64, error) {
	id := func(job *sdk.ActionWorkflowJob) int64 { return job.ID }
	jobs, err := listAll(id, func(at sdk.ListOptions) ([]*sdk.ActionWorkflowJob, *sdk.Response, error) {
		list, response, err := c.api(ctx).ListRepoActionRunJobs(repo.Owner, repo.Name, runID, sdk.ListRepoActionJobsOptions{ListOptions: at})
		if err != nil {
			return nil, nil, err
		}
		return list.Jobs, response, nil
	})
	for _, job := range jobs {
		if strings.HasSuffix(job.HTMLURL, jobPath) {
			return job.ID, nil
		}
	}
	return 0, err
}

// downloadLog returns nothing if the address leads to a web page, such as the one for signing in.
func (c *client) downloadLog(ctx context.Context, address string) (log string, err error) {
	err = c.server.Download(ctx, address, c.authorization(), "text/plain", func(body io.Reader) (err error) {
		buffered := bufio.NewReader(body)
		start, _ := buffered.Peek(512) // a shorter log is no error
		if !strings.HasPrefix(http.DetectContentType(start), "text/html") {
			log, err = joblog.Tail(buffered)
		}
		return err
	})
	return log, err
}
