package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

const maxNamedHosts = 5

// IssueReview is where the review of an issue stands. It needs no runner.
type IssueReview struct {
	Summary        string        `json:"summary" doc:"The agent's newest report of its work"`
	Unusual        []string      `json:"unusual" doc:"What to know before merging, such as a refused host or a changed check script"`
	ReviewedCommit string        `json:"reviewedCommit,omitempty" doc:"That of the caller's last review"`
	MergeAttempt   *MergeAttempt `json:"mergeAttempt,omitempty"`
}

// State returns where the review of an issue stands.
func (s *Service) State(ctx context.Context, actor control.Actor, id string) (out IssueReview, err error) {
	q := s.Store.Queries
	on, _, err := issue.Find(actor, id)(ctx, q)
	if err != nil {
		return out, err
	}
	if out.Summary, err = q.GetWorkSummary(ctx, on.ID); err != nil {
		return out, err
	}
	if out.ReviewedCommit, err = q.GetLastReviewedCommit(ctx, on.ID, actor.UserID); err != nil {
		return out, err
	}
	if out.MergeAttempt, err = attemptOn(ctx, q, on); err != nil {
		return out, err
	}
	out.Unusual, err = unusualAbout(ctx, q, on)
	return out, err
}

// DescribeWork fills in Work on each notice that is about finished, unmerged work.
func (s *Service) DescribeWork(ctx context.Context, notices []notice.Notice) error {
	for i, n := range notices {
		if n.Kind != notice.Ready && n.Kind != notice.Review {
			continue
		}
		on, err := s.Store.GetIssue(ctx, n.SubjectID)
		if err != nil && !store.IsNoRows(err) {
			return err
		}
		if on.HeadCommit == nil || on.Merged != "" {
			continue
		}
		shown := issue.ViewSummary(on)
		work := notice.FinishedWork{
			Identifier: on.Identifier, Title: on.Title, HeadCommit: *on.HeadCommit, Change: shown.ChangeSize.InWords(),
			Check: string(shown.CheckResult.Status), Cost: shown.InWords(),
			PullRequest: shown.PullRequest.InWords(), PullRequestURL: ptr.Value(shown.PullRequest).URL,
		}
		if work.Unusual, err = unusualAbout(ctx, s.Store.Queries, on); err != nil {
			return err
		}
		inTheWay, err := describeObstacles(ctx, s.Store.Queries, on)
		if err != nil {
			return err
		}
		work.Unusual = slices.Insert(work.Unusual, 0, inTheWay...)
		notices[i].Work = &work
	}
	return nil
}

// unusualAbout returns a sentence for each thing that a person should know before merging.
func unusualAbout(ctx context.Context, q *db.Queries, on db.Issue) ([]string, error) {
	unusual := []string{}
	if scripts := issue.CheckResultOf(on).ChangedScripts; len(scripts) > 0 {
		unusual = append(unusual, fmt.Sprintf("The branch changes the check's own script: %s.", strings.Join(scripts, ", ")))
	}
	hosts, err := refusedHosts(ctx, q, on.ID)
	if err != nil {
		return nil, err
	}
	if len(hosts) > 0 {
		unusual = append(unusual, fmt.Sprintf("The agent was refused %s.", listOf(hosts, maxNamedHosts)))
	}
	_, delivered, err := run.LastWork(ctx, q, on.ID)
	unusual = append(unusual, delivered.Problems...)
	if delivered.Undelivered() {
		unusual = append(unusual, "The branch lacks the newest work: "+delivered.DeliveryReason)
	}
	if problem := ptr.Value(issue.ForgeOf(on).PullRequest).Problem; problem != "" {
		unusual = append(unusual, "The pull request is not up to date: "+problem)
	}
	return unusual, err
}

// refusedHosts lists the hosts that the issue's newest runs were refused.
func refusedHosts(ctx context.Context, q *db.Queries, issueID string) (hosts []string, _ error) {
	rows, err := q.ListLastStandardRuns(ctx, issueID)
	for _, row := range rows {
		facts, err := jsonx.Decode[run.Facts](row.Facts)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, ptr.Value(facts.Network).Refused...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts), err
}
