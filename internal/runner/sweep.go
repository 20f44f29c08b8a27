package runner

import (
	"cmp"
	"context"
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

	lastQuick, lastThorough sweepRecord

	// requests is not guarded by mu.
	requests sweepRequests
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
		if err := c.sweepIfChanged(ctx, round%slowSweeps == 0); err != nil && ctx.Err() == nil {
			c.config.Log.Warn("could not look for merged and deleted work", "error", err)
		}
		if _, err := c.sweepSpares(ctx, false, false); err != nil && ctx.Err() == nil {
			c.config.Log.Warn("could not look for spare clones to free", "error", err)
		}
	}
}

// collect runs a sweep on request, and returns what was removed or kept, and why.
func (c *hubSession) collect(ctx context.Context, job wire.CollectJob) ([]wire.Collected, error) {
	return c.sweeper.requests.do(job, func() ([]wire.Collected, error) {
		results, err := c.sweepNow(ctx, !job.Quick, job.DryRun)
		spares, spareErr := c.sweepSpares(ctx, !job.Quick, job.DryRun)
		return slices.Concat(results, spares, workspace.DeletedCommits(ctx, c.config.Home)), cmp.Or(err, spareErr)
	})
}

func (c *hubSession) sweepNow(ctx context.Context, thorough, dryRun bool) ([]wire.Collected, error) {
	c.sweeper.mu.Lock()
	defer c.sweeper.mu.Unlock()
	return c.sweepIssues(ctx, thorough, dryRun, &sweepRecord{})
}

// sweepIssues reports branch changes to the hub and removes the files of merged and deleted issues. Unless thorough is
// set, it does not look for changes in remote repositories or retry cleanups that the last sweep tried. The sweeper must be locked.
func (c *hubSession) sweepIssues(ctx context.Context, thorough, dryRun bool, record *sweepRecord) (results []wire.Collected, err error) {
	s := &c.sweeper
	ids := workspace.Holdings(c.config.Home)
	issues, err := c.queryIssues(ctx, ids, nil)
	if err != nil {
		return nil, err
	}
	// The refs must be read after the issues, or a delivery in between would look like a person's change to its branch.
	sweep, seen := c.newSweep(dryRun), map[string]string{}
	record.watched = map[watchedRepository]wire.IssueState{}
	var updates []wire.BranchUpdate
	for _, id := range ids {
		held := issues[id]
		seen[id] = s.seen[id]
		idle := held.State == wire.HeldOpen || held.State == wire.HeldClosed
		if !idle || held.Branch == "" || !thorough && !filepath.IsAbs(held.Project.Repository) {
			continue
		}
		var found *wire.BranchUpdate
		if found, seen[id] = sweep.DetectUpdate(ctx, held, seen[id]); found != nil {
			updates = append(updates, *found)
		}
		record.watch(held, seen)
	}
	s.seen, record.refs = seen, record.digestRefs(ctx, sweep)
	if len(updates) > 0 {
		record.revision = "" // the server may not take an update, so look again
		updated, err := c.queryIssues(ctx, nil, updates)
		if err != nil {
			return nil, err
		}
		maps.Copy(issues, updated)
	}

	var due []wire.IssueState
	tried := map[string]bool{}
	for _, id := range ids {
		held := issues[id]
		held.ID = id
		if tried[id] = isFreeable(held); thorough || tried[id] && !s.tried[id] {
			due = append(due, held)
		}
	}
	if results, record.kept, err = c.freeIssues(ctx, sweep, due); err == nil && !dryRun {
		s.tried = tried
	}
	return results, err
}

func isFreeable(held wire.IssueState) bool {
	return held.State == wire.HeldDeleted || held.State == wire.HeldDiscarded || held.State == wire.HeldClosed && held.Merge != nil
}

// freeIssues removes what the issues no longer need. kept lists the merged and deleted ones of which something stays.
func (c *hubSession) freeIssues(
	ctx context.Context, sweep *workspace.Sweep, issues []wire.IssueState,
) (results []wire.Collected, kept []wire.IssueState, err error) {
	scratch := c.newJobRun(ctx, wire.Start{})
	defer scratch.cleanUp()
	for _, held := range issues {
		if isFreeable(held) && sweep.TempDir == "" {
			if err := scratch.makeScratch(); err != nil {
				return results, issues, err
			}
			sweep.Confinement = workspace.Confinement{Sandbox: scratch.system, TempDir: scratch.folders.temp, Locks: scratch.locks()}
		}
		freed := sweep.Free(ctx, held)
		if isFreeable(held) && slices.ContainsFunc(freed, func(item wire.Collected) bool { return !item.Freed }) {
			kept = append(kept, held)
		}
		results = append(results, freed...)
	}
	return results, kept, ctx.Err()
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
			return nil, errNoIssueStates
		}
		for _, held := range reply.HeldIssues.Issues {
			issues[held.ID] = held
		}
	}
	return issues, nil
}
