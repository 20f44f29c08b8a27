package run

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// addRelatedBranches adds to issue the branches that its work builds on: the branches of its blockers, sub-issues and
// parent, if they are in the same repository and within the run's reach.
func addRelatedBranches(ctx context.Context, q *db.Queries, row db.Run, on db.Issue, repository string, issue *wire.Issue) error {
	if repository == "" {
		return nil
	}
	run, err := actorOf(ctx, q, row)
	if err != nil {
		return err
	}
	blockers, err := q.ListDoneBlockers(ctx, on.ID)
	if err != nil {
		return err
	}
	if issue.Blockers, err = branchesOf(ctx, q, run, repository, blockers...); err != nil {
		return err
	}
	children, err := q.ListChildrenWithBranches(ctx, &on.ID)
	if err != nil {
		return err
	}
	if issue.Children, err = branchesOf(ctx, q, run, repository, children...); err != nil || on.BranchBase != nil {
		return err
	}
	// Find the nearest ancestor that has a branch, to start from. A sub-issue inherits its parent's baseRef, so stop only if
	// the issue's baseRef differs from the ancestor's, which means that another starting point was chosen.
	for above := on; above.ParentID != nil && issue.Parent == nil; {
		if above, err = q.GetIssue(ctx, *above.ParentID); err != nil || on.BaseRef != nil && *on.BaseRef != ptr.Value(above.BaseRef) {
			return err
		}
		found, err := branchesOf(ctx, q, run, repository, above)
		if err != nil {
			return err
		}
		if len(found) > 0 {
			issue.Parent = &found[0]
		}
	}
	return nil
}

// branchesOf returns the branches of the given issues, skipping any issue that the run does not reach or that has no branch
// in the given repository.
func branchesOf(
	ctx context.Context, q *db.Queries, run control.Actor, repository string, issues ...db.Issue,
) (related []wire.Related, err error) {
	for _, other := range issues {
		if other.ProjectID == nil || other.Branch == nil || !run.Reaches(other.ProjectID) {
			continue
		}
		project, err := q.GetProjectBrief(ctx, *other.ProjectID)
		if err != nil {
			return nil, err
		}
		if project.Repository != repository {
			continue
		}
		local, err := localWorkOf(ctx, q, other.ID)
		if err != nil {
			return nil, err
		}
		found := wire.Related{Identifier: other.Identifier, Branch: *other.Branch, Undelivered: local.runnerID != ""}
		if merge := issue.MergeOf(other); merge != nil {
			found.MergedAs = merge.Commit
		}
		related = append(related, found)
	}
	return related, nil
}
