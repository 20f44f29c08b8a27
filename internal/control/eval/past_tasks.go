package eval

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

// mergedIssues lists the project's merged issues that have a check, newest first.
func (s *Service) mergedIssues(ctx context.Context, e *evaluation, project db.GetProjectBriefRow, limit int) (found []prospect, _ error) {
	issues, err := s.Store.ListMergedIssues(ctx, &project.ID, ptr.Value(e.terms.Check)+project.CheckCommand != "", int64(limit))
	if err != nil {
		return nil, err
	}
	for _, on := range issues {
		first, inputs, err := run.InputsOfMergedWork(ctx, s.Store.Queries, on)
		if err != nil {
			return nil, err
		}
		merge := ptr.Value(issue.MergeOf(on))
		p := prospect{
			task: task{PastTask: PastTask{Name: on.Identifier, Title: on.Title, IssueID: &on.ID}, Used: usage{first.Usage, first.CostMicros}},
			vet:  wire.VetJob{Base: ptr.Value(first.BaseCommit), Head: merge.Head, Merged: merge.Commit},
		}
		if first.ID == "" {
			p.LeftOut = "no agent worked on it"
		}
		requests, err := s.laterRequests(ctx, on, inputs.At)
		if err != nil {
			return nil, err
		}
		inputs.ProjectID, inputs.Task = &project.ID, inputs.Task+requests
		p.inputs = inputs.WithCommands(cmp.Or(ptr.Value(e.terms.Setup), on.SetupCommand, project.SetupCommand),
			cmp.Or(ptr.Value(e.terms.Check), on.CheckCommand, project.CheckCommand))
		found = append(found, p)
	}
	return found, nil
}

// laterRequests returns the prompt section with what people asked for between the start of an issue's work and its merge, since the
// merged tests cover that too. It leaves out comments on lines, which quote the work.
func (s *Service) laterRequests(ctx context.Context, on db.Issue, since int64) (section string, _ error) {
	const maxComments, maxCommentBytes = 50, 16 << 10
	comments, err := s.Store.ListLatestComments(ctx, on.ID, store.LastID, maxComments)
	mergedAt := ptr.Value(issue.ViewSummary(on).Merged).At.UnixMilli()
	for _, comment := range slices.Backward(comments) {
		text := review.Remarks(comment.Body)
		if comment.AuthorUserID != nil && comment.CreatedAt > since && comment.CreatedAt <= mergedAt && text != "" {
			section += "\n" + stringx.Fence(stringx.Clip(text, maxCommentBytes)) + "\n"
		}
	}
	if section != "" {
		section = "\n## Further requests from people, oldest first\n" + section
	}
	return section, err
}

// pastCommits lists the base branch's commits that changed both tests and code, newest first.
func (s *Service) pastCommits(ctx context.Context, e *evaluation, project db.GetProjectBriefRow, limit int) (found []prospect, _ error) {
	answer, err := s.ask(ctx, e, wire.Job{Commits: &wire.CommitsJob{Limit: limit, TestPaths: e.terms.TestPaths}})
	for _, commit := range answer.Commits {
		const maxTitleBytes = 120
		inputs := run.InputsOfText(project.ID, stringx.Storable(commit.Message)).
			WithCommands(cmp.Or(ptr.Value(e.terms.Setup), project.SetupCommand), cmp.Or(ptr.Value(e.terms.Check), project.CheckCommand))
		p := prospect{
			task:   task{PastTask: PastTask{Name: git.Short(commit.Commit), Title: stringx.Clip(inputs.Title, maxTitleBytes)}},
			inputs: inputs, vet: wire.VetJob{Base: commit.Parent, Head: commit.Commit},
		}
		if commit.Message == "" {
			p.LeftOut = "it has no message to serve as the task"
		}
		found = append(found, p)
	}
	return found, err
}
