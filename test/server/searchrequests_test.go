package server_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

// plainRequests pairs requests with the operation that each should find. The pairs are model-labelled.
// C stands for a company's routes.
var plainRequests = [][2]string{
	{"attach a file to a task", "POST C/issues/{issueId}/attachments"},
	{"list projects", "GET C/projects"},
	{"start a new project", "POST C/projects"},
	{"rename a project", "PATCH /api/projects/{id}"},
	{"get rid of a project", "DELETE /api/projects/{id}"},
	{"file a bug", "POST C/issues"},
	{"find tickets about login", "GET C/issues"},
	{"which tasks are blocked", "GET C/issues"},
	{"show task ACME-7", "GET /api/issues/{id}"},
	{"raise the priority of a task", "PATCH /api/issues/{id}"},
	{"set the billing code", "PATCH /api/issues/{id}"},
	{"leave a note on a ticket", "POST /api/issues/{id}/comments"},
	{"read the discussion on an issue", "GET /api/issues/{id}/comments"},
	{"fix a typo in my comment", "PATCH /api/comments/{id}"},
	{"ask the user a question", "POST /api/issues/{id}/interactions"},
	{"what questions are waiting for an answer", "GET C/interactions"},
	{"save the plan", "PUT /api/issues/{id}/documents/{key}"},
	{"read the spec of a task", "GET /api/issues/{id}/documents/{key}"},
	{"history of a document", "GET /api/issues/{id}/documents/{key}/revisions"},
	{"annotate a passage of a document", "POST /api/issues/{id}/documents/{key}/annotations"},
	{"resolve an annotation on a routine", "PATCH /api/routines/{id}/description/annotations/{threadId}"},
	{"list cron jobs", "GET C/routines"},
	{"schedule a nightly task", "POST C/routines"},
	{"when did the routine last fire", "GET /api/routines/{id}/runs"},
	{"download a file", "GET /api/assets/{assetId}/content"},
	{"upload an image", "POST C/assets"},
	{"what is attached to this issue", "GET C/issues/{issueId}/attachments"},
	{"who are my teammates", "GET C/agents"},
	{"see another agent's prompt", "GET /api/agents/{id}/instructions"},
	{"which skills does an agent have", "GET /api/agents/{id}/skills"},
	{"browse the skill library", "GET C/skills"},
	{"list the people in the company", "GET C/users"},
	{"who changed this and when", "GET C/activity"},
	{"audit log", "GET C/activity"},
	{"recent runs of a task", "GET C/runs"},
	{"how many tokens did a run use", "GET /api/runs/{id}"},
	{"transcript of a run", "GET /api/runs/{id}/events"},
	{"stop a run", "POST /api/runs/{id}/cancel"},
	{"pending approvals", "GET C/approvals"},
	{"is the server healthy", "GET /api/health"},
}

func TestPlainRequestsFindTheirOperationAmongTheFirstThree(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, "")
	_, p := s.Company("Acme").PuppetAgent("Ada", nil).Start("Work", nil)
	all, found := operations(t, s), 0
	for _, request := range plainRequests {
		want := strings.Replace(request[1], " C/", " /api/companies/{companyId}/", 1)
		if !slices.ContainsFunc(all, func(op operation) bool { return op.id == want }) {
			t.Errorf("there is no operation %s", want)
		}
		got := p.Call("search_api", M{"query": request[0], "limit": 3}).OK().At("results").Pluck("operationId")
		if slices.Contains(got.Value.([]any), any(want)) {
			found++
		} else {
			t.Logf("%q finds %s", request[0], got)
		}
	}
	t.Logf("%d of %d", found, len(plainRequests))
	if found < 36 {
		t.Fail()
	}
}
