package forgetest

import (
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/internal/forge"
)

// CIBranch is where ReportCI runs a job on Gitea, so that the commit under test needs no workflow.
const CIBranch = "forgetest-ci"

const ciWorkflow = `name: CI
on:
  push:
    branches: [` + CIBranch + `]
jobs:
  test:
    runs-on: forgetest
    steps:
      - run: make test
`

func (g *giteaDriver) reportCI(repo *Repo, commit, name string, state forge.CheckState, log string) {
	g.tb.Helper()
	states := map[forge.CheckState]string{forge.CheckPending: "pending", forge.CheckPassed: "success", forge.CheckFailed: "failure"}
	status := object{"context": name, "state": states[state]}
	if log != "" {
		status["target_url"] = g.runJob(repo, state, log)
	}
	g.api(repo.Admin, http.MethodPost, "/repos/"+repo.String()+"/statuses/"+commit, status, nil)
}

// runJob plays an Actions runner for one job, and returns the link in that job's own commit status.
func (g *giteaDriver) runJob(repo *Repo, state forge.CheckState, log string) string {
	g.tb.Helper()
	var registration struct{ Token string }
	g.api(repo.Admin, http.MethodPost, "/repos/"+repo.String()+"/actions/runners/registration-token", nil, &registration)
	var registered struct{ Runner struct{ UUID, Token string } }
	call := func(method string, body object, answer any) {
		g.tb.Helper()
		request := g.request(http.MethodPost, "/api/actions/runner.v1.RunnerService/"+method, body)
		request.Header.Set("X-Runner-UUID", registered.Runner.UUID)
		request.Header.Set("X-Runner-Token", registered.Runner.Token)
		g.send(http.DefaultClient, request, answer)
	}
	call("Register", object{"name": "forgetest", "token": registration.Token, "labels": []string{"forgetest"}}, &registered)

	commit := repo.Push(repo.Admin, CIBranch, Files{".gitea/workflows/ci.yml": ciWorkflow})
	var fetched struct{ Task struct{ ID string } }
	call("FetchTask", object{}, &fetched)
	if fetched.Task.ID == "" {
		g.tb.Fatal("Gitea has no job for the runner")
	}
	var rows []object
	for line := range strings.Lines(log) {
		rows = append(rows, object{"time": time.Now().UTC(), "content": strings.TrimSuffix(line, "\n")})
	}
	call("UpdateLog", object{"taskId": fetched.Task.ID, "rows": rows, "noMore": true}, nil)
	if result := map[forge.CheckState]string{forge.CheckPassed: "RESULT_SUCCESS", forge.CheckFailed: "RESULT_FAILURE"}[state]; result != "" {
		call("UpdateTask", object{"state": object{"id": fetched.Task.ID, "result": result, "stoppedAt": time.Now().UTC()}}, nil)
	}

	var statuses []struct {
		TargetURL string `json:"target_url"`
	}
	g.api(repo.Admin, http.MethodGet, "/repos/"+repo.String()+"/statuses/"+commit, nil, &statuses)
	if len(statuses) == 0 {
		g.tb.Fatal("the job has left no commit status")
	}
	return statuses[0].TargetURL
}
