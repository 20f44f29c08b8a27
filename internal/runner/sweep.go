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
	// slowSweeps is how many sweeps pass between two fetches of a URL, and between two tries to free what had to be kept.
	slowSweeps = 10

	holdingsBatch = 500
)

// sweeper is what one sweep leaves for the next.
type sweeper struct {
	mu sync.Mutex
	// seen has each issue's branch and target as they last were.
	seen map[string]string
	// tried has the issues that the last sweep tried to free. One that is still here had to be kept.
	tried map[string]bool
}

// sweepRegularly notices the merges that people make with plain git, and frees merged and deleted work, until ctx ends.
func (c *connection) sweepRegularly(ctx context.Context) {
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
	}
}

// collect is a sweep that a person has asked for, which says what it keeps and why.
func (c *connection) collect(ctx context.Context, dryRun bool) ([]wire.Collected, error) {
	results, err := c.sweepIssues(ctx, true, dryRun)
	return append(results, workspace.DeletedCommits(ctx, c.config.Home)...), err
}

// sweepIssues passes over slow work unless it is thorough.
func (c *connection) sweepIssues(ctx context.Context, thorough, dryRun bool) (results []wire.Collected, err error) {
	s := &c.sweeper
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := workspace.Holdings(c.config.Home)
	if len(ids) == 0 {
		return nil, nil
	}
	issues, err := c.askAbout(ctx, ids, nil)
	if err != nil {
		return nil, err
	}
	sweep, seen := &workspace.Sweep{Home: c.config.Home, DryRun: dryRun}, map[string]string{}
	var news []wire.BranchUpdate
	for id, held := range issues {
		seen[id] = s.seen[id]
		settled := held.State == wire.HeldOpen || held.State == wire.HeldClosed
		if !settled || held.Branch == "" || !thorough && !filepath.IsAbs(held.Project.Repository) {
			continue
		}
		var found *wire.BranchUpdate
		if found, seen[id] = sweep.Look(ctx, held, seen[id]); found != nil {
			news = append(news, *found)
		}
	}
	s.seen = seen
	if len(news) > 0 {
		updated, err := c.askAbout(ctx, nil, news)
		if err != nil {
			return nil, err
		}
		maps.Copy(issues, updated)
	}

	scratch, tried := c.newJobRun(ctx, wire.Start{}), map[string]bool{}
	defer scratch.cleanUp()
	for _, id := range ids {
		held := issues[id]
		freeable := held.State == wire.HeldDeleted || held.State == wire.HeldClosed && held.Merge != nil
		held.ID, tried[id] = id, freeable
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

// askAbout tells the hub of news, and returns the issues that those or the ids name.
func (c *connection) askAbout(ctx context.Context, ids []string, news []wire.BranchUpdate) (map[string]wire.HeldIssue, error) {
	var requests []wire.Holdings
	for batch := range slices.Chunk(ids, holdingsBatch) {
		requests = append(requests, wire.Holdings{IssueIDs: batch})
	}
	for batch := range slices.Chunk(news, holdingsBatch) {
		requests = append(requests, wire.Holdings{News: batch})
	}
	issues := map[string]wire.HeldIssue{}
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
