package pull

import (
	"context"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/review"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// waitLimit is how long a caller waits for a pull request to be up to date.
const waitLimit = 2 * time.Minute

// ProjectForge says where a project's pull requests go, and as whom.
type ProjectForge struct {
	ForgeID    string `json:"forgeId"`
	Repository string `json:"repository" example:"acme/app"`
	Account    string `json:"account"`
	CanPush    bool   `json:"canPush" doc:"If not, the branch goes to the account's fork"`
}

// ForgeCheck describes the issue that a pull request would be for.
type ForgeCheck struct {
	AgentID      string `json:"agentId,omitempty" doc:"Its agent, for a forge under per_agent"`
	TargetBranch string `json:"targetBranch,omitempty" maxLength:"255"`
}

// CheckForge finds the project's forge and tries the caller's access to it, so that a task need not fail after its work.
func (s *Service) CheckForge(ctx context.Context, actor control.Actor, id string, in ForgeCheck) (ProjectForge, error) {
	project, err := s.Store.GetProject(ctx, control.CleanID(id))
	if err := actor.VisibleInReach(ctx, s.Store.Queries, "project", project, project.CompanyID, err); err != nil {
		return ProjectForge{}, err
	}
	return s.tryAccess(ctx, actor, db.Issue{
		ProjectID: &project.ID, TargetBranch: &in.TargetBranch, ResponsibleUserID: actor.Responsible(), AssigneeAgentID: ptr.NonZero(in.AgentID),
	})
}

// tryAccess also notices that the issue's closed pull request is open again, so that it does not get another.
func (s *Service) tryAccess(ctx context.Context, actor control.Actor, on db.Issue) (ProjectForge, error) {
	at, err := s.placeFor(ctx, on)
	if err != nil {
		return ProjectForge{}, err
	}
	if at.forge.CredentialPolicy == connection.PerUser && ptr.Value(on.ResponsibleUserID) != actor.UserID && !actor.IsOwnerOrOperator() {
		return ProjectForge{}, fault.New(fault.Forbidden,
			"the pull request would be its responsible person's, so it is for them or an owner to ask")
	}
	a, err := s.signIn(ctx, at.forge, at.repo, ownerFor(at.forge, on.ResponsibleUserID, on.AssigneeAgentID))
	if err != nil {
		return ProjectForge{}, err
	}
	repository, err := a.client.Repository(ctx, at.repo)
	if known := issue.ForgeOf(on).PullRequest; err == nil && known != nil && known.State == issue.PullClosed {
		err = a.followReopened(ctx, known.Number)
	}
	return ProjectForge{at.forge.ID, repository.String(), a.login, repository.CanPush}, a.asFault(ctx, err)
}

// RequestQuery ties a request for a pull request to a commit.
type RequestQuery struct {
	Head string `query:"head" maxLength:"64" doc:"If it is given, it is a 409 unless this is the branch's tip"`
}

func (q RequestQuery) check(on db.Issue) error {
	if q.Head == "" {
		return nil
	}
	return review.RequireHead(on, q.Head)
}

// Request has an issue's work sent as a pull request, or its pull request brought up to date. It waits for that, unless an agent
// is still working.
func (s *Service) Request(ctx context.Context, actor control.Actor, id string, in RequestQuery) (issue.Issue, error) {
	on, _, err := issue.Find(actor, id)(ctx, s.Store.Queries)
	if err == nil {
		err = in.check(on)
	}
	if err == nil {
		err = refuseRequest(ctx, s.Store.Queries, on)
	}
	if err == nil {
		_, err = s.tryAccess(ctx, actor, on)
	}
	if err != nil {
		return issue.Issue{}, err
	}
	_, err = control.Change(ctx, s.Store, actor, issue.Find(actor, id),
		func(ctx context.Context, tx *store.Tx, on db.Issue) (issue.Issue, error) {
			if err := in.check(on); err != nil {
				return issue.Issue{}, err
			}
			if err := request(ctx, tx, actor, &on); err != nil {
				return issue.Issue{}, err
			}
			return issue.ViewFull(ctx, tx.Queries, actor, on)
		})
	if err != nil {
		return issue.Issue{}, err
	}
	return s.Await(ctx, actor, id)
}

func refuseRequest(ctx context.Context, q *db.Queries, on db.Issue) error {
	progress, err := q.GetIssueProgress(ctx, on.ID)
	switch merge := issue.MergeOf(on); {
	case err != nil:
		return err
	case issue.ForgeOf(on).IsReview():
		return fault.New(fault.Conflict, "%s is a review, which changes nothing", on.Identifier)
	case progress.Working || !on.Status.Closed():
		return nil
	case merge != nil:
		return fault.New(fault.Conflict, "%s is merged into %s, so it has nothing to send", on.Identifier, merge.Into)
	case on.HeadCommit == nil:
		return fault.New(fault.Conflict, "%s has changed nothing, so it has no branch", on.Identifier)
	}
	return nil
}

func request(ctx context.Context, tx *store.Tx, actor control.Actor, on *db.Issue) (err error) {
	if err := revive(ctx, tx, actor, on); err != nil {
		return err
	}
	if err := issue.WantPullRequest(ctx, tx, on); err != nil {
		return err
	}
	if err := changeLink(ctx, tx, *on, issue.LinkPull, func(l *link) error {
		l.Push.AskedFor = ptr.Value(on.HeadCommit)
		return nil
	}); err != nil {
		return err
	}
	return audit.Record(ctx, tx, actor, issue.Subject(*on), "pull_request_requested", nil)
}

// Await returns the issue once its pull request is up to date, has a problem, or waits for an agent.
func (s *Service) Await(ctx context.Context, actor control.Actor, id string) (issue.Issue, error) {
	on, _, err := issue.Find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return issue.Issue{}, err
	}
	changed, unsubscribe := s.Store.Subscribe(store.CompanyTopic(on.CompanyID))
	defer unsubscribe()
	for giveUp, late := time.After(waitLimit), false; ; {
		l, err := newestLink(ctx, s.Store.Queries, on.ID, issue.LinkPull)
		if err == nil {
			on, _, err = issue.Find(actor, on.ID)(ctx, s.Store.Queries)
		}
		if err != nil {
			return issue.Issue{}, err
		}
		shown, err := issue.ViewFull(ctx, s.Store.Queries, actor, on)
		if err != nil || late || *shown.Working || !l.Active || l.Synced == l.Revision || l.RetryAt > 0 {
			return shown, err
		}
		select {
		case <-changed:
		case <-time.After(run.Recheck):
		case <-giveUp:
			late = true
		case <-ctx.Done():
			return issue.Issue{}, ctx.Err()
		}
	}
}
