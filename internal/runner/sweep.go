package runner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

const (
	defaultSweepEvery = 30 * time.Second
	// slowSweeps makes every tenth sweep a thorough one, which also fetches remote repositories and retries the
	// cleanups that could not be done earlier.
	slowSweeps = 10

	holdingsBatch = 500
)

// sweeper is the state that is carried from one sweep to the next.
type sweeper struct {
	mu sync.Mutex
	// seen maps each issue to a fingerprint of its branch and target at the last sweep.
	seen map[string]string
	// tried is true for each merged or deleted issue whose clean-up has already been attempted. Only a thorough sweep tries again.
	tried map[string]bool
}

// sweepRegularly notices the merges that people make with plain git, and frees merged and deleted work, until ctx ends.
func (c *hubSession) sweepRegularly(ctx context.Context) {
	ticker := time.NewTicker(cmp.Or(c.config.SweepEvery, defaultSweepEvery))
	defer ticker.Stop()
	for round := 0; ; round++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if _, err := c.sweepIssues(ctx, round%slowSweeps == 0, false); err != nil && ctx.Err() == nil {
			c.config.Log.Warn("could not look for merged and deleted work", "error", err)
		}
		if _, err := c.sweepSpares(ctx, false, false); err != nil && ctx.Err() == nil {
			c.config.Log.Warn("could not look for spare clones to free", "error", err)
		}
	}
}

// collect runs a sweep on request, and returns what was removed or kept, and why.
func (c *hubSession) collect(ctx context.Context, job wire.CollectJob) ([]wire.Collected, error) {
	results, err := c.sweepIssues(ctx, !job.Quick, job.DryRun)
	spares, spareErr := c.sweepSpares(ctx, !job.Quick, job.DryRun)
	return slices.Concat(results, spares, workspace.DeletedCommits(ctx, c.config.Home)), cmp.Or(err, spareErr)
}

// sweepIssues reports branch changes to the hub and removes the files of merged and deleted issues. Unless thorough is
// set, it does not look for changes in remote repositories or retry cleanups that the last sweep tried.
func (c *hubSession) sweepIssues(ctx context.Context, thorough, dryRun bool) (results []wire.Collected, err error) {
	s := &c.sweeper
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := workspace.Holdings(c.config.Home)
	if len(ids) == 0 {
		return nil, nil
	}
	issues, err := c.queryIssues(ctx, ids, nil)
	if err != nil {
		return nil, err
	}
	sweep, seen := &workspace.Sweep{Home: c.config.Home, DryRun: dryRun}, map[string]string{}
	sweep.Merged, sweep.Forge = c.shareCheckCache, c.askForge
	var updates []wire.BranchUpdate
	for id, held := range issues {
		seen[id] = s.seen[id]
		idle := held.State == wire.HeldOpen || held.State == wire.HeldClosed
		if !idle || held.Branch == "" || !thorough && !filepath.IsAbs(held.Project.Repository) {
			continue
		}
		var found *wire.BranchUpdate
		if found, seen[id] = sweep.DetectUpdate(ctx, held, seen[id]); found != nil {
			updates = append(updates, *found)
		}
	}
	s.seen = seen
	if len(updates) > 0 {
		updated, err := c.queryIssues(ctx, nil, updates)
		if err != nil {
			return nil, err
		}
		maps.Copy(issues, updated)
	}

	scratch, tried := c.newJobRun(ctx, wire.Start{}), map[string]bool{}
	defer scratch.cleanUp()
	for _, id := range ids {
		held := issues[id]
		freeable := held.State == wire.HeldDeleted || held.State == wire.HeldDiscarded || held.State == wire.HeldClosed && held.Merge != nil
		held.ID = id
		tried[id] = freeable
		if !thorough && (!freeable || s.tried[id]) {
			continue
		}
		if freeable && sweep.TempDir == "" {
			if err := scratch.makeScratch(); err != nil {
				return results, err
			}
			sweep.Confinement = workspace.Confinement{Sandbox: scratch.system, TempDir: scratch.folders.temp, Locks: scratch.locks()}
		}
		results = append(results, sweep.Free(ctx, held)...)
	}
	if !dryRun {
		s.tried = tried
	}
	return results, ctx.Err()
}

// queryIssues reports branch updates to the hub, and returns the current state of the issues that ids or the updates refer to.
func (c *hubSession) queryIssues(ctx context.Context, ids []string, updates []wire.BranchUpdate) (map[string]wire.IssueState, error) {
	var requests []wire.Holdings
	for batch := range slices.Chunk(ids, holdingsBatch) {
		requests = append(requests, wire.Holdings{IssueIDs: batch})
	}
	for batch := range slices.Chunk(updates, holdingsBatch) {
		requests = append(requests, wire.Holdings{News: batch})
	}
	issues := map[string]wire.IssueState{}
	for _, request := range requests {
		reply, err := c.call(ctx, wire.Message{Holdings: &request})
		if err != nil {
			return nil, err
		}
		if reply.HeldIssues == nil {
			return nil, errors.New("the server did not say what became of the issues")
		}
		for _, held := range reply.HeldIssues.Issues {
			issues[held.ID] = held
		}
	}
	return issues, nil
}
