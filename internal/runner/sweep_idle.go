package runner

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

// sweepRecord is what one sweep leaves for the next of its kind, so that an idle runner need not look at every issue again.
type sweepRecord struct {
	// revision is the server's, from before the sweep. refs is a digest of the watched repositories, as the sweep saw them.
	revision, refs string
	// watched has one issue of each repository, through which that is read.
	watched map[watchedRepository]wire.IssueState
	// kept lists the merged and deleted issues that could not be freed.
	kept []wire.IssueState
}

type watchedRepository struct {
	location string
	onForge  bool
}

// sweepIfChanged sweeps unless the server and the repositories are as they were before the last sweep.
func (c *hubSession) sweepIfChanged(ctx context.Context, thorough bool) error {
	s := &c.sweeper
	s.mu.Lock()
	defer s.mu.Unlock()
	last := &s.lastQuick
	if thorough {
		last = &s.lastThorough
	}
	reply, err := c.call(ctx, wire.Message{Holdings: &wire.Holdings{}})
	if err != nil {
		return err
	} else if reply.HeldIssues == nil {
		return errNoIssueStates
	}
	now := sweepRecord{revision: reply.HeldIssues.Revision}
	if now.revision != "" && now.revision == last.revision {
		sweep := c.newSweep(false)
		if last.digestRefs(ctx, sweep) == last.refs {
			if thorough {
				_, last.kept, err = c.freeIssues(ctx, sweep, last.kept)
			}
			return err
		}
	}
	if _, err = c.sweepIssues(ctx, thorough, false, &now); err == nil {
		*last = now
	}
	return err
}

var errNoIssueStates = errors.New("the server did not say what became of the issues")

func (r *sweepRecord) digestRefs(ctx context.Context, sweep *workspace.Sweep) string {
	return sweep.RefsDigest(ctx, slices.Collect(maps.Values(r.watched)))
}

// watch reads the issue's repository through this issue, unless another serves as well. seen is as in sweeper.
func (r *sweepRecord) watch(held wire.IssueState, seen map[string]string) {
	key := watchedRepository{held.Project.Repository, held.OnForge}
	if other, found := r.watched[key]; !found || seen[other.ID] == "" && seen[held.ID] != "" {
		r.watched[key] = held
	}
}

func (c *hubSession) newSweep(dryRun bool) *workspace.Sweep {
	return &workspace.Sweep{Home: c.config.Home, DryRun: dryRun, Merged: c.shareCheckCache, Forge: c.askForge}
}
