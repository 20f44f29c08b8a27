package run

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/forge"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// DescribeIssue converts an issue and its project to the form that is sent to a runner. The project is nil if the issue has
// no project and no check or setup command of its own.
func DescribeIssue(ctx context.Context, q *db.Queries, on db.Issue) (wire.Issue, *wire.Project, error) {
	described := wire.Issue{
		ID: on.ID, Identifier: on.Identifier, Title: on.Title, BaseRef: ptr.Value(on.BaseRef),
		TargetBranch: ptr.Value(on.TargetBranch), Branch: ptr.Value(on.Branch), BaseCommit: ptr.Value(on.BranchBase),
		HeadCommit: ptr.Value(on.HeadCommit), Merge: issue.MergeOf(on),
	}
	if on.ProjectID == nil {
		if on.CheckCommand+on.SetupCommand == "" {
			return described, nil, nil
		}
		return described, &wire.Project{ID: on.ID, Setup: on.SetupCommand, Check: on.CheckCommand}, nil
	}
	project, err := q.GetProjectBrief(ctx, *on.ProjectID)
	if project.Repository != "" {
		described.Folder = on.Folder
		if err == nil {
			described.OnForge, err = isOnForge(ctx, q, on, project.Repository)
		}
	}
	return described, &wire.Project{
		ID: project.ID, Repository: project.Repository, BaseBranch: project.BaseBranch,
		Setup: cmp.Or(on.SetupCommand, project.SetupCommand), Check: cmp.Or(on.CheckCommand, project.CheckCommand),
		Hosts: strings.Fields(project.Hosts), ShareRegistryTokens: project.ShareRegistryTokens,
	}, err
}

// isOnForge reports whether a run needs the forge: its repository is a forge's own, or the issue has something there already.
func isOnForge(ctx context.Context, q *db.Queries, on db.Issue, repository string) (bool, error) {
	if filepath.IsAbs(repository) {
		f := issue.ForgeOf(on)
		return f.ForgeSource != nil || f.PullRequest != nil && on.Branch != nil, nil
	}
	forges, err := q.ListForges(ctx, on.CompanyID, "", control.Highest)
	return slices.ContainsFunc(forges, func(f db.Forge) bool { _, found := forge.RepoAt(f.URL, repository); return found }), err
}

// describeWork fills in the issue, its project and the branches that it builds on.
func describeWork(ctx context.Context, q *db.Queries, row db.Run, on db.Issue, start *wire.Start) (err error) {
	if start.Issue, start.Project, err = DescribeIssue(ctx, q, on); err != nil || start.Project == nil {
		return err
	}
	return addRelatedBranches(ctx, q, row, on, start.Project.Repository, &start.Issue)
}

// describeAgent fills in the agent's settings, with its secrets resolved.
func (s *Service) describeAgent(ctx context.Context, agent org.Agent, start *wire.Start) (err error) {
	start.Agent = wire.Agent{
		ID: agent.ID, Name: agent.Name, Provider: agent.Provider, Command: agent.Command, Model: agent.Model, BaseURL: agent.BaseURL,
		Env: map[string]string{}, Auth: agent.Auth, HomeMode: agent.HomeMode,
		SandboxRead: agent.Sandbox.Read, SandboxWrite: agent.Sandbox.Write, Network: agent.Sandbox.Network, Allow: agent.Sandbox.Allow,
		TimeoutSeconds: agent.TimeoutSeconds, SilenceSeconds: agent.SilenceSeconds,
		Effort: agent.Effort, NoRepositoryConfig: !agent.RepositoryConfig,
	}
	for _, name := range slices.Sorted(maps.Keys(agent.Env)) {
		value := agent.Env[name]
		if value.Secret != "" {
			if value.Text, err = s.Secrets.Value(ctx, agent.CompanyID, value.Secret); err != nil {
				return err
			}
			start.Secrets = append(start.Secrets, value.Text)
		}
		start.Agent.Env[name] = value.Text
	}
	return nil
}

// addEarlierSecrets adds to start the secrets of other agents that have worked in the same workspace, so that the runner can
// prevent those secrets from leaking too. The runner already received them in the earlier runs. They are not passed to this
// run's agent.
func (s *Service) addEarlierSecrets(ctx context.Context, row db.Run, holder string, start *wire.Start) error {
	earlier, err := s.Store.ListLastStandardRuns(ctx, row.IssueID)
	if err != nil {
		return err
	}
	seen := map[string]bool{row.AgentID: true}
	for _, before := range earlier {
		if before.RunnerID != holder || seen[before.AgentID] {
			continue
		}
		seen[before.AgentID] = true
		var theirs wire.Start
		agent, _, err := org.FindAgent(control.System, before.AgentID)(ctx, s.Store.Queries)
		if err == nil {
			err = s.describeAgent(ctx, agent, &theirs)
		}
		// An agent or a secret that has since been deleted must not stop this run from starting.
		if err := retryError(ctx, err); err != nil {
			return err
		}
		start.Secrets = append(start.Secrets, theirs.Secrets...)
	}
	return nil
}

// CommitAuthor returns a user's name and email for commits. It returns nil for the operator or an unknown user, and the
// runner's git settings then apply.
func CommitAuthor(ctx context.Context, q *db.Queries, userID string) (*wire.Person, error) {
	if userID == "" || userID == control.OperatorUserID {
		return nil, nil
	}
	user, err := q.GetUser(ctx, userID)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	return &wire.Person{Name: user.Name, Email: ptr.Value(user.Email)}, nil
}

// CompleteJob fills in the parts of a job that are not stored with it: the issue's current state and, for a job that runs a
// check or a hook, the agent and the run that last worked on the issue.
func (s *Service) CompleteJob(ctx context.Context, job *wire.Job) error {
	if job.Collect != nil || job.Remotes != nil {
		return nil
	}
	on, _, err := issue.Find(control.System, job.Start.Issue.ID)(ctx, s.Store.Queries)
	if err != nil {
		return err
	}
	if job.Start.Issue, job.Start.Project, err = DescribeIssue(ctx, s.Store.Queries, on); err != nil || job.Commits != nil {
		return err
	}
	if job.Vet != nil {
		return s.completeVetJob(ctx, job)
	}
	if job.Publish != nil || job.Conflicts != nil {
		job.Start.Issue.OnForge = true
		return nil
	}
	if job.Changes != nil || job.Diff != nil || job.Read != nil || job.Merge != nil && job.Merge.NoCheck {
		return nil
	}
	if job.Deliver != nil && job.Deliver.Adopt != nil {
		if on.BranchBase != nil {
			return fault.New(fault.Conflict, "%s has work of its own now, so it takes no other", on.Identifier)
		}
		if on, _, err = issue.Find(control.System, job.Deliver.Adopt.FromIssueID)(ctx, s.Store.Queries); err != nil {
			return err
		}
		adopting := &job.Start.Issue
		adopting.BaseCommit, adopting.HeadCommit = ptr.Value(on.BranchBase), job.Deliver.Adopt.Head
		adopting.TargetBranch = cmp.Or(adopting.TargetBranch, ptr.Value(on.TargetBranch))
	}
	last, err := s.Store.GetLastStandardRun(ctx, on.ID)
	if err != nil {
		return err
	}
	job.Start.RunID, job.Start.Context.AggregateDigest = last.ID, last.ContextDigest
	agent, _, err := org.FindAgent(control.System, last.AgentID)(ctx, s.Store.Queries)
	if fault.Is(err, fault.NotFound) {
		agent = org.Agent{ID: last.AgentID}
	} else if err != nil {
		return err
	}
	if err := s.describeAgent(ctx, agent, &job.Start); err != nil || job.Deliver == nil {
		return err
	}
	return s.addEarlierSecrets(ctx, last, last.RunnerID, &job.Start)
}

// completeVetJob gives a past task's check the conditions that it will have in a trial of the job's agent.
func (s *Service) completeVetJob(ctx context.Context, job *wire.Job) error {
	agent, _, err := org.FindAgent(control.System, job.Start.Agent.ID)(ctx, s.Store.Queries)
	if err != nil {
		return err
	}
	if job.Start.Project == nil {
		return control.NotFound("project")
	}
	s.withholdSecrets(&agent)
	job.Start.Replay, job.Start.Answer = true, &wire.Answer{Commit: job.Vet.Head, TestPaths: job.Vet.TestPaths}
	job.Start.Project.Setup, job.Start.Project.Check = job.Vet.Setup, job.Vet.Check
	return s.describeAgent(ctx, agent, &job.Start)
}
