package runner

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// defaultSpareFrom is the number of files from which a checkout takes long enough to be worth making ahead.
const defaultSpareFrom = 5000

// replaceSpare has a clone made in the background for the repository's next issue, if this run needed a large one.
func (r *run) replaceSpare() {
	c := r.hub
	if r.workspace.Files < cmp.Or(c.config.SpareFrom, defaultSpareFrom) || c.isDraining() {
		return
	}
	if plan := r.workspace.PlanSpare(r.ctx); plan != nil {
		c.makingSpares.Go(func() {
			if err := c.makeSpare(c.closing, plan); err != nil && c.closing.Err() == nil {
				c.config.Log.Warn("could not make a clone ahead for the next issue", "error", err)
			}
		})
	}
}

func (c *hubSession) makeSpare(ctx context.Context, plan *workspace.SparePlan) error {
	scratch := c.newJobRun(ctx, wire.Start{})
	defer scratch.cleanUp()
	if err := scratch.makeScratch(); err != nil {
		return err
	}
	err := plan.Make(ctx, workspace.Confinement{Sandbox: scratch.system, TempDir: scratch.folders.temp, Locks: scratch.locks()})
	workspace.FreeSpares(ctx, c.config.Home, workspace.SpareSweep{}) // there may now be one too many
	return err
}

// sweepSpares frees the spares that are no longer needed, or all of them.
func (c *hubSession) sweepSpares(ctx context.Context, all, dryRun bool) ([]wire.Collected, error) {
	issues, err := c.queryIssues(ctx, workspace.SpareIssues(c.config.Home), nil)
	return workspace.FreeSpares(ctx, c.config.Home, workspace.SpareSweep{All: all, Issues: issues, DryRun: dryRun}), err
}
