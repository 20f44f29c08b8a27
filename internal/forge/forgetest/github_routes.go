package forgetest

import "net/http"

// operations are all the REST routes that the stand-in has.
func operations() []operation {
	const (
		get, post, patch = http.MethodGet, http.MethodPost, http.MethodPatch
		ok, created      = http.StatusOK, http.StatusCreated
		repo             = "/repos/{owner}/{repo}"
		issue            = repo + "/issues/{issue_number}"
		pull             = repo + "/pulls/{pull_number}"
	)
	return []operation{
		{get, "/app", ok, true, (*standIn).getApp},
		{get, repo + "/installation", ok, true, (*standIn).getInstallation},
		{post, "/app/installations/{installation_id}/access_tokens", created, true, (*standIn).mintToken},
		{get, "/user", ok, false, (*standIn).getUser},

		{get, repo, ok, false, (*standIn).getRepo},
		{post, repo + "/forks", http.StatusAccepted, false, (*standIn).createFork},
		{get, repo + "/collaborators/{username}/permission", ok, false, (*standIn).getPermission},
		{get, repo + "/git/ref/{ref}", ok, false, (*standIn).getRef},

		{get, repo + "/issues", ok, false, (*standIn).listIssues},
		{get, issue, ok, false, (*standIn).getIssue},
		{get, issue + "/events", ok, false, (*standIn).listEvents},
		{get, issue + "/comments", ok, false, (*standIn).listComments},
		{post, issue + "/comments", created, false, (*standIn).createComment},
		{patch, repo + "/issues/comments/{comment_id}", ok, false, (*standIn).updateComment},

		{get, repo + "/pulls", ok, false, (*standIn).listPulls},
		{post, repo + "/pulls", created, false, (*standIn).createPull},
		{get, pull, ok, false, (*standIn).getPull},
		{patch, pull, ok, false, (*standIn).updatePull},
		{get, pull + "/reviews", ok, false, (*standIn).listReviews},
		{post, pull + "/reviews", ok, false, (*standIn).createReview},
		{get, pull + "/comments", ok, false, (*standIn).listLineComments},
		{post, pull + "/comments/{comment_id}/replies", created, false, (*standIn).createReply},

		{get, repo + "/commits/{ref}/statuses", ok, false, (*standIn).listStatuses},
		{post, repo + "/statuses/{sha}", created, false, (*standIn).createStatus},
		{get, repo + "/commits/{ref}/check-runs", ok, false, (*standIn).listCheckRuns},
		{get, repo + "/check-runs/{check_run_id}", ok, false, (*standIn).getCheckRun},
		{get, repo + "/actions/runs", ok, false, (*standIn).listWorkflowRuns},
		{get, repo + "/actions/runs/{run_id}/jobs", ok, false, (*standIn).listJobs},
		{get, repo + "/actions/jobs/{job_id}/logs", http.StatusFound, false, (*standIn).redirectToLog},
	}
}
