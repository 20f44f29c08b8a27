package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/stringx"
)

var projectNoun = noun[issue.Project]{
	singular: "project", plural: "projects", header: []string{"NAME", "REPOSITORY", "CHECK"},
	listRoute: route.ListProjects, getRoute: route.GetProject,
	names: func(p issue.Project) []string { return []string{p.ID, p.Name} },
	row:   func(p issue.Project) []string { return []string{p.Name, p.Repository, p.Check} },
	details: func(p issue.Project) []string {
		var shared string
		if p.ShareRegistryTokens {
			shared = "shared with its agents"
		}
		var pulls string
		if p.PullRequests {
			pulls = "for each issue"
		}
		return []string{
			"Base", p.BaseBranch, "Setup", p.Setup, "Hosts", strings.Join(p.Hosts, ", "), "Registry tokens", shared, "Pull requests", pulls,
			"Tests", strings.Join(p.TestPaths, ", "), "Description", stringx.Clip(ptr.Value(p.Description), 2000),
		}
	},
}

func (a *app) projectCommand() *cobra.Command {
	n := projectNoun
	var draft issue.ProjectDraft
	var patch issue.ProjectPatch
	add := addCommand(a, n, route.CreateProject, &draft.Name, &draft, func(f *form) { projectFlags(f, &draft.ProjectFields) })
	return group("project", "Manage projects", n.list(a), n.show(a), add, editCommand(a, n, route.UpdateProject, &patch, func(f *form) {
		f.text(&patch.Name, "name", "its new name")
		projectFlags(f, &patch.ProjectFields)
	}), n.rm(a, route.DeleteProject))
}

func projectFlags(f *form, to *issue.ProjectFields) {
	f.longText(&to.Description, "description", "what it is")
	f.text(&to.BaseBranch, "base-branch", "where branches start")
	f.text(&to.Setup, "setup", "a shell command that prepares a checkout (by default, from the lockfiles)")
	f.text(&to.Check, "check", "a shell command that must pass before an issue is done")
	hosts := f.command.Flags().StringSlice("allow", nil, "a HOST[:PORT] that its runs may reach; together they replace all")
	f.when("allow", func(context.Context, *session) error {
		to.Hosts = hosts
		return nil
	})
	tests := f.command.Flags().StringArray("tests", nil,
		"a `PATTERN` of the files that an evaluation takes for tests; together they replace all, and \"\" means the usual names")
	f.when("tests", func(context.Context, *session) error {
		to.TestPaths = new(slices.DeleteFunc(*tests, func(pattern string) bool { return pattern == "" }))
		return nil
	})
	f.boolean(&to.ShareRegistryTokens, "share-registry-tokens", "give its agents your registry tokens, which otherwise only the setup gets")
	f.boolean(&to.PullRequests, "pr", "send the work of each new issue as a pull request")
	f.text(&to.Repository, "repository", "a path or a git URL")
	f.when("repository", func(ctx context.Context, _ *session) (err error) {
		// If the path is inside a checkout, store the checkout's top folder, as belay do does.
		if _, missing := os.Stat(*to.Repository); missing == nil {
			if top, notCheckout := findTop(ctx, *to.Repository); notCheckout == nil {
				*to.Repository = top
			} else {
				*to.Repository, err = filepath.Abs(*to.Repository)
			}
		}
		return err
	})
}
