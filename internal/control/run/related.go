package run

import (
	"context"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// addRelatedBranches adds to issue the branches that it builds on: those of its blockers, sub-issues and parent in the same
// repository.
func addRelatedBranches(ctx context.Context, q *db.Queries, on db.Issue, repository string, issue *wire.Issue) error {
	if repository == "" {
		return nil
	}
	blockers, err := q.ListDoneBlockers(ctx, on.ID)
	if err != nil {
		return err
	}
	if issue.Blockers, err = branchesOf(ctx, q, repository, blockers...); err != nil {
		return err
	}
	children, err := q.ListChildrenWithBranches(ctx, &on.ID)
	if err != nil {
		return err
	}
	if issue.Children, err = branchesOf(ctx, q, repository, children...); err != nil || on.BranchBase != nil {
		return err
	}
	// Find the nearest ancestor that has a branch. A sub-issue inherits its parent's baseRef, so only a different baseRef
	// means that it should start somewhere else.
	for above := on; above.ParentID != nil && issue.Parent == nil; {
		if above, err = q.GetIssue(ctx, *above.ParentID); err != nil || on.BaseRef != nil && *on.BaseRef != ptr.Value(above.BaseRef) {
			return err
		}
		found, err := branchesOf(ctx, q, repository, above)
		if err != nil {
			return err
		}
		if len(found) > 0 {
			issue.Parent = &found[0]
		}
	}
	return nil
}

// branchesOf returns the branches of those issues that have one in the given repository.
func branchesOf(ctx context.Context, q *db.Queries, repository string, issues ...db.Issue) (related []wire.Related, err error) {
	for _, other := range issues {
		if other.ProjectID == nil || other.Branch == nil {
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
