package cli

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// projectAt returns the project of the checkout at top, which it creates if there is none.
func (s *session) projectAt(ctx context.Context, top string) (issue.Project, error) {
	if project, err := s.findProjectAt(ctx, top); project.ID != "" || err != nil {
		return project, err
	}
	draft := issue.ProjectDraft{Name: titleOf(filepath.Base(top))}
	draft.Repository = &top
	return sendIn(ctx, s, route.CreateProject, draft)
}

// inferProject gives a new issue the project of the checkout that the command is run in, and the folder there.
func (s *session) inferProject(ctx context.Context, draft *issue.Draft) error {
	repo, err := openCheckout(ctx, ".")
	if err != nil {
		return ctx.Err() // there is no checkout here
	}
	project, err := s.findProjectAt(ctx, repo.top)
	if project.ID == "" && err == nil {
		project, err = s.findProjectByRemote(ctx, repo.top)
	}
	switch {
	case err != nil:
		return err
	case project.ID != "":
		draft.ProjectID, draft.Folder = jsonx.SetTo(project.ID), cmp.Or(draft.Folder, new(repo.folderOf(ctx, ".")))
		s.app.err.styled(dim, "It goes to the project %s, whose repository this is.", project.Name)
	case draft.AssigneeAgentID.Value != nil:
		s.app.err.styled(yellow, "This repository is no project's, so the agent gets an empty folder; `belay do` makes a project of it.")
	}
	return nil
}

// findProjectByRemote returns the project whose repository is the checkout's origin, or the zero value.
func (s *session) findProjectByRemote(ctx context.Context, top string) (issue.Project, error) {
	origin, _ := userRepo(top).Output(ctx, "config", "--get", "remote.origin.url") // empty if there is none
	if origin == "" {
		return issue.Project{}, nil
	}
	bare := func(location string) string { return strings.TrimSuffix(strings.TrimRight(location, "/"), ".git") }
	projects, err := listIn(ctx, s, route.ListProjects, client.All)
	if at := slices.IndexFunc(projects, func(p issue.Project) bool { return bare(p.Repository) == bare(origin) }); at >= 0 {
		return projects[at], err
	}
	return issue.Project{}, err
}

// findProjectAt returns the project whose repository is the checkout at top. If there is none, it looks for a project whose
// repository has moved to top, and updates its path. Failing that, it returns the zero value.
func (s *session) findProjectAt(ctx context.Context, top string) (issue.Project, error) {
	projects, err := listIn(ctx, s, route.ListProjects, client.All)
	if err != nil {
		return issue.Project{}, err
	}
	if at := slices.IndexFunc(projects, func(p issue.Project) bool { return p.Repository == top }); at >= 0 {
		return projects[at], nil
	}
	if s.home == "" {
		return issue.Project{}, nil // only a repository on the server's machine can be seen to have moved
	}
	for _, project := range slices.Backward(projects) {
		issues, err := listIn(ctx, s,
			route.ListIssues.Where(route.IssueQuery{Filter: issue.Filter{ProjectID: project.ID}}), control.DefaultPageSize)
		if err != nil {
			return issue.Project{}, err
		}
		at := slices.IndexFunc(issues, func(on issue.Issue) bool { return on.BaseCommit != nil })
		if at >= 0 && s.hasMoved(ctx, project, top, *issues[at].BaseCommit) {
			return s.moveProject(ctx, project, top)
		}
	}
	return issue.Project{}, nil
}

// hasMoved reports whether the project's repository seems to have moved to top: top contains the given commit of the
// project, and the old path no longer holds a repository that shares history with top.
func (s *session) hasMoved(ctx context.Context, project issue.Project, top, commit string) bool {
	old, here := userRepo(project.Repository), userRepo(top)
	if s.home == "" || top == "" || !filepath.IsAbs(project.Repository) || old.Commit(ctx, commit) != "" || here.Commit(ctx, commit) == "" {
		return false
	}
	root, _ := old.Output(ctx, "rev-list", "-n", "1", "--max-parents=0", "HEAD") // empty if the old path is gone
	return here.Commit(ctx, root) == "" && ctx.Err() == nil
}

func (s *session) moveProject(ctx context.Context, project issue.Project, top string) (issue.Project, error) {
	var patch issue.ProjectPatch
	patch.Repository = &top
	moved, err := s.patchProject(ctx, project, patch)
	if err == nil {
		s.app.err.styled(dim, "The project %s has moved from %s to here.", project.Name, project.Repository)
	}
	return moved, err
}

func (s *session) patchProject(ctx context.Context, project issue.Project, patch issue.ProjectPatch) (issue.Project, error) {
	return client.Send(ctx, s.Client, route.UpdateProject.At(project.ID), patch)
}

// adoptCommands copies a task's check and setup commands to the project. It never replaces a command that the project already has.
func (s *session) adoptCommands(ctx context.Context, project issue.Project, commands issue.Commands) (issue.Project, error) {
	var patch issue.ProjectPatch
	if project.Check == "" {
		patch.Check = ptr.NonZero(ptr.Value(commands.Check))
	}
	if project.Setup == "" {
		patch.Setup = ptr.NonZero(ptr.Value(commands.Setup))
	}
	if patch == (issue.ProjectPatch{}) {
		return project, nil
	}
	return s.patchProject(ctx, project, patch)
}
