package github

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/forge/forgehttp"
)

// actionsApp is the App whose check runs are Actions jobs, with the same ids.
const actionsApp = "github-actions"

func (c *client) Checks(ctx context.Context, repo forge.Repo, commit string) ([]forge.Check, error) {
	checks, err := c.checkRuns(ctx, repo, commit)
	if forge.Is(err, forge.Forbidden) {
		// A fine-grained token cannot be given the permission for check runs.
		checks, err = c.actionsJobs(ctx, repo, commit)
	}
	if err != nil {
		return nil, err
	}
	statuses, err := listAll(func(at page) ([]*gh.RepoStatus, *gh.Response, error) {
		return c.api(repo).Repositories.ListStatuses(ctx, repo.Owner, repo.Name, commit, &at.ListOptions)
	})
	if err != nil {
		return nil, err
	}
	for _, status := range newestOfEach(statuses, (*gh.RepoStatus).GetContext) {
		state := forge.CheckFailed
		switch status.GetState() {
		case "pending":
			state = forge.CheckPending
		case "success":
			state = forge.CheckPassed
		}
		checks = append(checks, forge.Check{
			Name: status.GetContext(), State: state, Description: status.GetDescription(), URL: status.GetTargetURL(),
		})
	}
	return checks, nil
}

// newestOfEach keeps the item with the highest id for each key, oldest first.
func newestOfEach[T interface{ GetID() int64 }](items []T, key func(T) string) []T {
	newest := map[string]int64{}
	for _, item := range items {
		newest[key(item)] = max(newest[key(item)], item.GetID())
	}
	kept := slices.DeleteFunc(slices.Clone(items), func(item T) bool { return item.GetID() != newest[key(item)] })
	slices.SortFunc(kept, func(a, b T) int { return cmp.Compare(a.GetID(), b.GetID()) })
	return kept
}

func stateOf(status, conclusion string) forge.CheckState {
	switch {
	case status != "completed":
		return forge.CheckPending
	case conclusion == "failure" || conclusion == "timed_out" || conclusion == "startup_failure":
		return forge.CheckFailed
	}
	return forge.CheckPassed
}

func (c *client) checkRuns(ctx context.Context, repo forge.Repo, commit string) ([]forge.Check, error) {
	runs, err := listAll(func(at page) ([]*gh.CheckRun, *gh.Response, error) {
		options := gh.ListCheckRunsOptions{ListOptions: at.ListOptions}
		list, response, err := c.api(repo).Checks.ListCheckRunsForRef(ctx, repo.Owner, repo.Name, commit, &options)
		return list.GetCheckRuns(), response, err
	})
	if err != nil {
		return nil, err
	}
	// Jobs of one name are either a workflow that ran again or different workflows, and only the Actions API tells which.
	workflows := map[int64]string{}
	if jobNamesRepeat(runs) {
		workflowRuns, err := c.workflowRuns(ctx, repo, commit)
		if err != nil && !forge.Is(err, forge.Forbidden) {
			return nil, err
		}
		for _, run := range workflowRuns {
			workflows[run.GetCheckSuiteID()] = workflowKey(run)
		}
	}
	var checks []forge.Check
	for _, run := range newestOfEach(runs, func(run *gh.CheckRun) string {
		source := run.GetApp().GetSlug()
		if suite := run.GetCheckSuite().GetID(); source == actionsApp {
			source = cmp.Or(workflows[suite], fmt.Sprint(suite))
		}
		return source + "\n" + run.GetName()
	}) {
		checks = append(checks, forge.Check{
			Name: run.GetName(), State: stateOf(run.GetStatus(), run.GetConclusion()),
			Description: run.GetOutput().GetTitle(), URL: run.GetHTMLURL(), JobID: run.GetID(),
		})
	}
	return checks, nil
}

func jobNamesRepeat(runs []*gh.CheckRun) bool {
	seen := map[string]bool{}
	for _, run := range runs {
		if run.GetApp().GetSlug() == actionsApp {
			if seen[run.GetName()] {
				return true
			}
			seen[run.GetName()] = true
		}
	}
	return false
}

func workflowKey(run *gh.WorkflowRun) string {
	return fmt.Sprintf("%d on %s", run.GetWorkflowID(), run.GetEvent())
}

func (c *client) workflowRuns(ctx context.Context, repo forge.Repo, commit string) ([]*gh.WorkflowRun, error) {
	return listAll(func(at page) ([]*gh.WorkflowRun, *gh.Response, error) {
		options := gh.ListWorkflowRunsOptions{HeadSHA: commit, ListOptions: at.ListOptions}
		list, response, err := c.api(repo).Actions.ListRepositoryWorkflowRuns(ctx, repo.Owner, repo.Name, &options)
		return list.GetWorkflowRuns(), response, err
	})
}

func (c *client) actionsJobs(ctx context.Context, repo forge.Repo, commit string) ([]forge.Check, error) {
	runs, err := c.workflowRuns(ctx, repo, commit)
	if err != nil {
		return nil, err
	}
	var checks []forge.Check
	for _, run := range newestOfEach(runs, workflowKey) {
		jobs, err := listAll(func(at page) ([]*gh.WorkflowJob, *gh.Response, error) {
			options := gh.ListWorkflowJobsOptions{Filter: "latest", ListOptions: at.ListOptions}
			list, response, err := c.api(repo).Actions.ListWorkflowJobs(ctx, repo.Owner, repo.Name, run.GetID(), &options)
			return list.GetJobs(), response, err
		})
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			checks = append(checks, forge.Check{
				Name: job.GetName(), State: stateOf(job.GetStatus(), job.GetConclusion()), URL: job.GetHTMLURL(), JobID: job.GetID(),
			})
		}
	}
	return checks, nil
}

func (c *client) SetStatus(ctx context.Context, repo forge.Repo, commit string, status forge.Check) error {
	request := gh.RepoStatus{Context: &status.Name, Description: &status.Description}
	switch status.State {
	case forge.CheckPending:
		request.State = new("pending")
	case forge.CheckPassed:
		request.State = new("success")
	case forge.CheckFailed:
		request.State = new("failure")
	}
	if status.URL != "" {
		request.TargetURL = &status.URL
	}
	_, _, err := c.api(repo).Repositories.CreateStatus(ctx, repo.Owner, repo.Name, commit, request)
	return forgehttp.Failure(err)
}
