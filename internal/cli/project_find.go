package cli

import (
	"context"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
)

// projectAt returns the project of the checkout at top. It finds one whose repository has moved there, and else makes one.
func (s *session) projectAt(ctx context.Context, top string) (issue.Project, error) {
	projects, err := listIn[issue.Project](ctx, s, "/projects", nil, client.All)
	if err != nil {
		return issue.Project{}, err
	}
	if at := slices.IndexFunc(projects, func(p issue.Project) bool { return p.Repository == top }); at >= 0 {
		return projects[at], nil
	}
	for _, project := range slices.Backward(projects) {
		issues, err := listIn[issue.Issue](ctx, s, "/issues", url.Values{"projectId": {project.ID}}, control.DefaultPageSize)
		if err != nil {
			return issue.Project{}, err
		}
		at := slices.IndexFunc(issues, func(on issue.Issue) bool { return on.BaseCommit != nil })
		if at >= 0 && userRepo(top).Commit(ctx, *issues[at].BaseCommit) != "" && s.hasLost(ctx, project, *issues[at].BaseCommit) {
			return s.moveProject(ctx, project, top)
		}
	}
	draft := issue.ProjectDraft{Name: titleOf(filepath.Base(top))}
	draft.Repository = &top
	return postIn[issue.Project](ctx, s, "/projects", draft)
}

// hasLost reports whether a project's path on this machine no longer leads to the repository that had a commit.
func (s *session) hasLost(ctx context.Context, project issue.Project, commit string) bool {
	return s.home != "" && filepath.IsAbs(project.Repository) && userRepo(project.Repository).Commit(ctx, commit) == "" && ctx.Err() == nil
}

func (s *session) moveProject(ctx context.Context, project issue.Project, top string) (issue.Project, error) {
	if project.Repository == top {
		return project, nil
	}
	var patch issue.ProjectPatch
	patch.Repository = &top
	moved, err := s.patchProject(ctx, project, patch)
	if err == nil {
		s.app.err.styled(dim, "The project %s has moved from %s to here.", project.Name, project.Repository)
	}
	return moved, err
}

func (s *session) patchProject(ctx context.Context, project issue.Project, patch issue.ProjectPatch) (issue.Project, error) {
	return client.Send[issue.Project](ctx, s.Client, http.MethodPatch, client.Path("/api/projects/%s", project.ID), patch)
}

// adoptCommands gives a project a task's check and setup where it has none.
func (s *session) adoptCommands(ctx context.Context, project issue.Project, commands issue.Commands) (issue.Project, error) {
	var patch issue.ProjectPatch
	if project.Check == "" {
		patch.Check = control.Nullable(control.Text(commands.Check))
	}
	if project.Setup == "" {
		patch.Setup = control.Nullable(control.Text(commands.Setup))
	}
	if patch == (issue.ProjectPatch{}) {
		return project, nil
	}
	return s.patchProject(ctx, project, patch)
}
