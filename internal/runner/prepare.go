package runner

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/runner/gateway"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// prepare sets up the folders, bundles, workspace, network, sandbox and tool endpoint, runs the setup, and records EventPrepared.
func (r *run) prepare() error {
	if providers := r.hub.config.Providers; providers[r.start.Agent.Provider] == nil {
		return fmt.Errorf("this runner has no provider %q; set the agent's provider to one of: %s",
			r.start.Agent.Provider, stringx.Join(slices.Sorted(maps.Keys(providers)), ", "))
	}
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if err := r.refuseExposedKeys(); err != nil {
		return err
	}
	if err := r.makeRunFolder(); err != nil {
		return fmt.Errorf("make the run's folders: %w", err)
	}
	if err := r.timed("bundles", r.layOutBundles); err != nil {
		return err
	}
	if err := r.timed("workspace", r.openWorkspace); err != nil {
		return err
	}
	// The workspace's lock is held now, so no process of an earlier run can still write to the copy.
	if err := r.makeWorkingCopy(); err != nil {
		return fmt.Errorf("make the working copy of the agent's instructions: %w", err)
	}
	if err := r.timed("network", func() error { return r.connect(r.workspace.Repository) }); err != nil {
		return err
	}
	if err := r.writeNPMRC(r.folders.home); err != nil {
		return fmt.Errorf("give the run the user's npm registries: %w", err)
	}
	r.sandbox = r.sandboxFor(r.folders, r.workspace.Dir, r.workspace.Borrowed())
	if r.copy.dir != "" {
		r.sandbox = *r.sandbox.With(nil, []string{r.copy.dir})
	}

	endpoint, err := gateway.Listen(r.network.listen, gateway.Config{
		Token: r.start.Token, Tools: r.start.Tools, Call: r.callToolBare, CallForModel: r.callToolOverMCP, Usage: r.usageReporter(),
		Portable: r.start.Agent.Provider != enum.ProviderCommand,
	})
	if err != nil {
		return err
	}
	r.cleanUps = append(r.cleanUps, endpoint.Close, r.endToolCalls)
	r.toolsURL = endpoint.URL()
	r.env = r.environment(r.folders)
	if r.copy.dir != "" {
		r.env = append(r.env, "BELAY_AGENT_DIR="+r.copy.dir)
	}
	if err := r.setUp(); err != nil {
		return err
	}
	if err := r.layOutInputs(); err != nil {
		return fmt.Errorf("fetch the issue's documents and attachments: %w", err)
	}

	configDigest, err := r.repositoryConfigDigest()
	if err != nil {
		return err
	}
	branch := r.workspace.Branch
	if r.start.Answer != nil {
		branch = "" // it is never pushed
	}
	r.events.record(wire.Event{Kind: wire.EventPrepared, Prepared: &wire.Prepared{
		Branch:           branch,
		TargetBranch:     r.workspace.TargetBranch,
		BranchBase:       r.workspace.BranchBase,
		BaseCommit:       r.workspace.BaseCommit,
		RepositoryConfig: configDigest,
		Sandbox:          r.hub.config.Host.Sandbox,
		Network:          r.networkMode(),
		Timings:          r.timingsSoFar(),
	}})
	r.replaceSpare()
	return nil
}

func (r *run) workspaceSpec() workspace.Spec {
	return workspace.Spec{
		Home: r.hub.config.Home, Issue: r.start.Issue, Project: r.project(),
		Author: r.start.Author, Agent: r.start.Agent.Name, RunID: r.start.RunID, ContextDigest: r.start.Context.AggregateDigest,
		Secrets: r.secrets(), Throwaway: r.start.ReadOnly, Adopt: r.adopts, Notify: r.status,
		Forge: r.hub.askForge(r.start.Issue), NoIgnoredFiles: r.start.NoSecrets || r.start.Answer != nil, Sealed: r.start.Answer != nil,
		Confinement: workspace.Confinement{Sandbox: r.system, TempDir: r.folders.temp},
	}
}

func (r *run) openWorkspace() (err error) {
	r.workspace, err = workspace.Open(r.ctx, r.workspaceSpec())
	if err != nil {
		return err
	}
	r.cleanUps = append(r.cleanUps, r.workspace.Close)
	r.workspaceDir.Store(new(r.workspace.Dir))
	for _, note := range r.workspace.Notes {
		r.status(note)
	}
	for _, problem := range r.workspace.Problems {
		if !strings.Contains(r.start.Task, problem) {
			r.notes = append(r.notes, "This keeps the earlier work from being delivered: "+problem)
		}
	}
	// Create the home and cache only now, because the sweep removes them while it holds the workspace's lock.
	issueFolder := r.hub.issueFolder(r.start.Issue.ID)
	r.untouched = r.workspace.Fresh && !exists(issueFolder)
	if err := r.folders.make(); err != nil {
		return err
	}
	r.sweepForMergedCache()
	if r.folders.cache, err = r.openCache(filepath.Join(issueFolder, issueCacheFolder)); err != nil {
		return fmt.Errorf("open the project's cache: %w", err)
	}
	return r.syncPlainFolder()
}

// project is the issue's project, or an empty one.
func (r *run) project() wire.Project {
	if r.start.Project == nil {
		return wire.Project{}
	}
	return *r.start.Project
}
