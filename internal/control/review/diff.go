package review

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/wire"
)

const defaultFileCount = 100

// DiffQuery opens an issue's diff.
type DiffQuery struct {
	SinceReview bool `query:"sinceReview" doc:"Leave out what the caller's last review has seen"`
	Count       int  `query:"count" minimum:"1" maximum:"1000" doc:"How many files to list; 100 by default"`
}

// IssueDiff is what merging an issue would change, or has changed, as of one moment.
type IssueDiff struct {
	ID           string               `json:"id" doc:"Names this diff to the operations that read it. Empty if there is nothing to compare"`
	TargetBranch string               `json:"targetBranch"`
	TargetCommit string               `json:"targetCommit"`
	HeadCommit   string               `json:"headCommit" doc:"The branch's tip, which a merge must name"`
	Since        string               `json:"since,omitempty" doc:"The reviewed commit that it starts from, if that was asked for and found"`
	Commits      []wire.ChangedCommit `json:"commits" doc:"Oldest first"`
	Conflicts    []string             `json:"conflicts" doc:"The paths that keep it from being merged"`
	ChecksMerge  bool                 `json:"checksMerge" doc:"The target has moved, so a merge first runs the check on the merged tree"`
	Merged       *issue.Merged        `json:"merged" doc:"If it is set, the files are those that the merge brought"`
	Problems     []string             `json:"problems" doc:"Work that the branch lacks"`
	FileCount    int                  `json:"fileCount"`
	Files        []wire.DiffFile      `json:"files" doc:"The first ones"`
	Places       []wire.CommentPlace  `json:"places" doc:"Where each line comment, and each of the caller's drafts, is now"`
}

// Diff has a runner fetch the repository and find what a review compares. It works while an agent is working on the issue.
func (s *Service) Diff(ctx context.Context, actor control.Actor, id string, in DiffQuery) (none IssueDiff, err error) {
	w, err := s.findWork(ctx, actor, id)
	if err != nil {
		return none, err
	}
	job := wire.DiffJob{RunIDs: w.runIDs, Count: cmp.Or(in.Count, defaultFileCount)}
	if job.Anchors, err = s.anchors(ctx, actor, w.ID); err != nil {
		return none, err
	}
	if in.SinceReview {
		if job.Since, err = s.Store.GetLastReviewedCommit(ctx, w.ID, actor.UserID); err != nil {
			return none, err
		}
	}
	parts, err := s.partsOf(ctx, w.Issue)
	if err != nil {
		return none, err
	}
	identifiers := map[string]string{}
	for _, part := range parts {
		job.Parts, identifiers[*part.HeadCommit] = append(job.Parts, *part.HeadCommit), part.Identifier
	}
	answer, err := s.sendJob(ctx, w, wire.Job{Diff: &job})
	if err != nil {
		return none, err
	}
	if answer.Diff == nil {
		return none, errNoAnswer
	}
	out, err := s.viewDiff(ctx, w, *answer.Diff)
	if err != nil {
		return none, err
	}
	if answer.Diff.Changes.Tree != "" {
		if err := s.recordParts(ctx, w.ID, parts, answer.Diff.MissingParts); err != nil {
			return none, err
		}
	}
	for _, part := range answer.Diff.MissingParts {
		out.Problems = append(out.Problems, fmt.Sprintf("The branch lacks the work of its sub-issue %s.", identifiers[part]))
	}
	return out, s.markViewed(ctx, actor, w.ID, out.Files)
}

// viewDiff also records what people have done to the branch with plain git.
func (s *Service) viewDiff(ctx context.Context, w issueWork, diff wire.Diff) (IssueDiff, error) {
	changes := diff.Changes
	row, err := s.applyBranchUpdate(ctx, w.Issue, wire.BranchUpdate{
		Was: ptr.Value(w.HeadCommit), Head: changes.HeadCommit, Merge: changes.Merge, Undone: changes.Undone,
	})
	if err == nil {
		err = s.recordObstacles(ctx, row, changes)
	}
	out := IssueDiff{
		TargetBranch: changes.TargetBranch, TargetCommit: changes.TargetCommit, HeadCommit: changes.HeadCommit, Since: diff.Since,
		Commits: changes.Commits, Conflicts: changes.Conflicts, ChecksMerge: w.check != "" && changes.Tree != "" && !diff.IsHeadsTree,
		Merged: issue.ViewSummary(row).Merged, Problems: []string{}, FileCount: diff.FileCount,
		Files: append([]wire.DiffFile{}, diff.Files...), Places: append([]wire.CommentPlace{}, diff.Places...),
	}
	if diff.Trees != (wire.Trees{}) {
		out.ID = s.diffID(w.ID, diff.Trees)
	} else if out.Merged == nil && row.HeadCommit != nil {
		out.Problems = append(out.Problems, branchGone)
	}
	return out, err
}

// diffID signs the objects that a diff compares. Ids of the caller's own choosing would let it read the whole repository.
func (s *Service) diffID(issueID string, d wire.Trees) string {
	objects := strings.Join([]string{d.From, d.To, d.Target, d.Head, d.Since}, "-")
	return objects + "-" + s.Sign([]byte("diff\n" + issueID + "\n" + objects))[:32]
}

func (s *Service) openDiff(ctx context.Context, actor control.Actor, issueID, diffID string) (w issueWork, d wire.Trees, err error) {
	if w, err = s.findWork(ctx, actor, issueID); err != nil {
		return w, d, err
	}
	parts := slices.Concat(strings.Split(diffID, "-"), make([]string, 5))
	d = wire.Trees{From: parts[0], To: parts[1], Target: parts[2], Head: parts[3], Since: parts[4]}
	if subtle.ConstantTimeCompare([]byte(diffID), []byte(s.diffID(w.ID, d))) != 1 {
		return w, d, fault.New(fault.Invalid, "diff is not the id of one of this issue's diffs; get its diff, and pass that id unchanged")
	}
	return w, d, nil
}

func (s *Service) read(ctx context.Context, w issueWork, job wire.ReadJob) (wire.ReadResult, error) {
	answer, err := s.sendJob(ctx, w, wire.Job{Read: &job})
	if err != nil {
		return wire.ReadResult{}, err
	}
	if answer.Read == nil {
		return wire.ReadResult{}, errNoAnswer
	}
	return *answer.Read, nil
}
