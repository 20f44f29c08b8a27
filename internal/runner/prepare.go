package runner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/runner/gateway"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// prepare makes everything that the provider needs, and reports it.
func (r *run) prepare() error {
	if providers := r.conn.config.Providers; providers[r.start.Agent.Provider] == nil {
		return fmt.Errorf("this runner has no provider %q; set the agent's provider to one of: %s",
			r.start.Agent.Provider, strings.Join(slices.Sorted(maps.Keys(providers)), ", "))
	}
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if err := r.makeFolders(); err != nil {
		return fmt.Errorf("make the run's folders: %w", err)
	}
	if err := r.timed("bundles", r.layOutBundles); err != nil {
		return err
	}
	r.sandbox = r.baseSandbox()
	if err := r.timed("workspace", r.openWorkspace); err != nil {
		return err
	}
	// The workspace's lock is held now, so no process of an earlier run can still write to the copy.
	if err := r.makeWorkingCopy(); err != nil {
		return fmt.Errorf("make the working copy of the agent's instructions: %w", err)
	}
	r.openRunPaths()

	endpoint, err := gateway.Listen(gateway.Config{
		Token: r.start.Token, Tools: r.start.Tools, Call: r.callToolBare, CallForModel: r.callToolOverMCP, Usage: r.usageReporter(),
	})
	if err != nil {
		return err
	}
	r.cleanUps = append(r.cleanUps, endpoint.Close, r.endToolCalls)
	r.toolsURL = endpoint.URL()
	r.env = r.environment()
	if err := r.setUp(); err != nil {
		return err
	}

	r.events.record(wire.Event{Kind: wire.EventPrepared, Prepared: &wire.Prepared{
		Branch:     r.workspace.Branch,
		BranchBase: r.workspace.BranchBase,
		BaseCommit: r.workspace.BaseCommit,
		Sandbox:    wire.Sandbox(r.sandbox.Enforced()),
		Timings:    r.timingsSoFar(),
	}})
	return nil
}

func (r *run) openWorkspace() (err error) {
	r.workspace, err = workspace.Open(r.ctx, workspace.Spec{
		Home:          r.conn.config.Home,
		Issue:         r.start.Issue,
		Repository:    r.project().Repository,
		Author:        r.start.Agent.Name,
		RunID:         r.start.RunID,
		ContextDigest: r.start.Context.AggregateDigest,
		Secrets:       r.secrets(),
		Throwaway:     r.start.ReadOnly,
		Sandbox:       r.sandbox,
		TempDir:       r.folders.temp,
		Waiting:       func() { r.status("waiting for the processes of the issue's previous run to end") },
	})
	if err != nil {
		return err
	}
	r.cleanUps = append(r.cleanUps, r.workspace.Close)
	r.workspaceDir.Store(new(r.workspace.Dir))
	for _, note := range r.workspace.Notes {
		r.status(note)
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
