package forgetest

import (
	"crypto/rand"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/belay/belay/internal/forge"
)

func (s *standIn) listStatuses(c *call) (any, error) {
	statuses := slices.Clone(c.repo.statuses)
	slices.Reverse(statuses)
	return listOf(c, statuses, func(one status) bool { return one.commit == c.PathValue("ref") }, c.status)
}

func (s *standIn) createStatus(c *call) (any, error) {
	var input struct {
		State, Context, Description string
		TargetURL                   string `json:"target_url"`
	}
	if err := c.decode(&input); err != nil {
		return nil, err
	}
	if !c.repo.canPush(c.user) {
		return nil, errNotFound
	}
	commit := c.PathValue("sha")
	if _, err := c.repo.git("cat-file", "-e", "--end-of-options", commit+"^{commit}"); err != nil {
		return nil, invalid("No commit found for SHA: " + commit)
	}
	if len([]rune(input.Description)) > forge.MaxDescriptionRunes {
		return nil, invalid("description is too long (maximum is 140 characters)")
	}
	added := status{
		id: s.nextID(), commit: commit, context: input.Context, state: input.State, description: input.Description,
		link: input.TargetURL, creator: c.user, at: now(),
	}
	c.repo.statuses = append(c.repo.statuses, added)
	return c.status(added), nil
}

func (s *standIn) listCheckRuns(c *call) (any, error) {
	page, total := pageOf(c, c.repo.checkRuns, func(run checkRun) bool { return run.commit == c.PathValue("ref") }, c.checkRun)
	return object{"total_count": total, "check_runs": page}, nil
}

func (c *call) findCheckRun(parameter string) (checkRun, error) {
	if i := slices.IndexFunc(c.repo.checkRuns, func(run checkRun) bool { return run.id == c.id(parameter) }); i >= 0 {
		return c.repo.checkRuns[i], nil
	}
	return checkRun{}, errNotFound
}

func (s *standIn) getCheckRun(c *call) (any, error) {
	run, err := c.findCheckRun("check_run_id")
	return c.checkRun(run), err
}

func (s *standIn) listWorkflowRuns(c *call) (any, error) {
	commit := c.URL.Query().Get("head_sha")
	page, total := pageOf(c, c.repo.checkRuns, func(run checkRun) bool { return run.Workflow != 0 && run.commit == commit },
		func(run checkRun) object { return c.workflowRun(c.repo, run) })
	return object{"total_count": total, "workflow_runs": page}, nil
}

func (s *standIn) listJobs(c *call) (any, error) {
	run, err := c.findCheckRun("run_id")
	return object{"total_count": 1, "jobs": []object{c.job(run)}}, err
}

// redirectToLog leads past the proxy, so to another host for the code under test.
func (s *standIn) redirectToLog(c *call) (any, error) {
	run, err := c.findCheckRun("job_id")
	if err != nil || run.Workflow == 0 || run.Log == "" {
		return nil, errNotFound
	}
	var log strings.Builder
	log.WriteString("\uFEFF")
	for line := range strings.Lines(run.Log) {
		log.WriteString(run.at.Format("2006-01-02T15:04:05.0000000Z ") + line)
	}
	secret := rand.Text()
	s.logs[secret] = log.String()
	c.header.Set("Location", s.directURL+"/logs/download/"+secret)
	return nil, nil
}

func (s *standIn) serveLog(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" {
		s.tb.Error("a credential was sent to the host that stores the logs")
	}
	defer s.lock()()
	_, _ = io.WriteString(w, s.logs[r.PathValue("secret")]) // the sender may have gone
}
