package console

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/server/api"
	"github.com/belay/belay/internal/stringx"
)

// orFirstTask shows the operator of a company with nothing set up the way to a first task, in place of a page.
func orFirstTask(load loader) loader {
	return func(v *visit) screen {
		if !v.actor.Operator || v.waiting > 0 || len(v.agents()) > 0 || len(list(v, v.issuesWhere(issue.Filter{}), 1)) > 0 {
			return load(v)
		}
		var repository string
		if projects := v.projects(); len(projects) == 1 {
			repository = projects[0].Repository
		}
		return screen{title: "Your first task", body: firstTaskView(v, repository)}
	}
}

// installedProvider returns the first agent program that this machine has, or else the first of all.
func installedProvider() enum.Provider {
	for _, p := range programs {
		if _, err := exec.LookPath(p.binary); err == nil {
			return p.provider
		}
	}
	return programs[0].provider
}

// firstTask is the form of the first visit.
type firstTask struct {
	CompanyID  string        `json:"companyId"`
	Repository string        `json:"repository"`
	Provider   enum.Provider `json:"provider"`
	Key        string        `json:"key"`
	Login      bool          `json:"login"`
	Command    string        `json:"command"`
	Task       string        `json:"task"`
	Check      string        `json:"check"`
}

// startFirstTask makes all that a first task needs, and answers with where its issue is.
func (c *Console) startFirstTask(w http.ResponseWriter, r *http.Request, actor control.Actor) {
	var in firstTask
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&in) != nil {
		api.WriteError(w, fault.New(fault.Invalid, "the form did not arrive whole, or is over 1 MiB"))
		return
	}
	v := c.visit(r, actor)
	made, err := in.start(v)
	if err != nil {
		api.WriteError(w, c.failure(r, err))
		return
	}
	writeJSON(w, map[string]string{"issuePrefix": v.company.IssuePrefix, "identifier": made.Identifier})
}

// start takes several requests. After one has failed, sending the form again uses the company and the project that are there.
func (in firstTask) start(v *visit) (made issue.Issue, err error) {
	in.Repository, in.Key, in.Task = strings.TrimSpace(in.Repository), strings.TrimSpace(in.Key), strings.TrimSpace(in.Task)
	if err := v.actor.RequireOperator("set up a repository and an agent"); err != nil {
		return made, err
	}
	chosen, err := in.validate()
	if err != nil {
		return made, err
	}
	if v.company, err = in.company(v); err != nil {
		return made, err
	}
	project, err := in.project(v)
	if err != nil {
		return made, err
	}
	agent, err := in.agent(v, chosen)
	if err != nil {
		return made, err
	}
	draft := issue.Draft{Title: stringx.Clip(strings.Join(strings.Fields(firstLine(in.Task)), " "), 120)}
	draft.ProjectID, draft.AssigneeAgentID = jsonx.SetTo(project.ID), jsonx.SetTo(agent.ID)
	if in.Task != draft.Title {
		draft.Description = &in.Task
	}
	return post(v, route.CreateIssue.At(v.company.ID), draft)
}

func (in firstTask) validate() (program, error) {
	at := slices.IndexFunc(programs, func(p program) bool { return p.provider == in.Provider })
	var problem string
	switch {
	case in.Repository == "":
		problem = "repository: say where the code is"
	case filepath.IsAbs(in.Repository) && !exists(in.Repository):
		problem = "repository: the server's machine has no such folder"
	case at < 0:
		problem = "provider: choose an agent"
	case programs[at].key == "" && strings.TrimSpace(in.Command) == "":
		problem = "command: say what to run"
	case programs[at].key != "" && in.Key == "" && !in.Login:
		problem = "key: paste an API key, or use your login"
	case in.Task == "":
		problem = "task: say what the agent should do"
	default:
		return programs[at], nil
	}
	return program{}, fault.New(fault.Invalid, "%s", problem)
}

func exists(folder string) bool {
	_, err := os.Stat(folder)
	return err == nil
}

func (in firstTask) company(v *visit) (org.Company, error) {
	switch {
	case v.err != nil:
		return org.Company{}, v.err
	case in.CompanyID != "":
		return try(v, route.GetCompany.At(in.CompanyID))
	case len(v.companies) > 0:
		return firstShown(v.companies, ""), nil
	}
	return post(v, route.CreateCompany.At(), org.CompanyDraft{Name: "Personal", IssuePrefix: "TASK"})
}

func (in firstTask) project(v *visit) (issue.Project, error) {
	var fields issue.ProjectFields
	fields.Check = ptr.NonZero(strings.TrimSpace(in.Check))
	for _, p := range v.projects() {
		if p.Repository != in.Repository {
			continue
		}
		if fields.Check == nil || p.Check != "" {
			return p, nil
		}
		return post(v, route.UpdateProject.At(p.ID), issue.ProjectPatch{ProjectFields: fields})
	}
	if v.err != nil {
		return issue.Project{}, v.err
	}
	fields.Repository = &in.Repository
	name := cmp.Or(strings.TrimSuffix(path.Base(in.Repository), ".git"), "Project")
	return post(v, route.CreateProject.At(v.company.ID), issue.ProjectDraft{Name: stringx.Clip(name, 100), ProjectFields: fields})
}

func (in firstTask) agent(v *visit, chosen program) (org.Agent, error) {
	draft := org.AgentDraft{Name: unusedName(cmp.Or(chosen.binary, "agent"), v.agentOptions())}
	draft.Provider = &chosen.provider
	switch {
	case chosen.key == "":
		draft.Command = &[]string{"sh", "-c", in.Command}
	case in.Login:
		draft.Auth = new(enum.AuthLogin)
	default:
		key := secret.Draft{Key: unusedName(chosen.key, v.secretOptions()), Patch: secret.Patch{Value: in.Key}}
		if _, err := post(v, route.CreateSecret.At(v.company.ID), key); err != nil {
			return org.Agent{}, err
		}
		draft.Env = &map[string]org.EnvValue{chosen.key: {Secret: key.Key}}
	}
	return post(v, route.CreateAgent.At(v.company.ID), draft)
}

// unusedName returns name, with a number after it if an option has that label.
func unusedName(name string, taken []option) string {
	candidate := name
	for n := 2; slices.ContainsFunc(taken, func(o option) bool { return strings.EqualFold(o.label, candidate) }); n++ {
		candidate = name + "_" + strconv.Itoa(n)
	}
	return candidate
}
