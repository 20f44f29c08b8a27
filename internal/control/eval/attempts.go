package eval

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// MaxAttempts is how many attempts one issue can have.
const MaxAttempts = 10

// AttemptsDraft asks for several attempts at an issue.
type AttemptsDraft struct {
	Count    int      `json:"count" minimum:"2" maximum:"10"`
	AgentIDs []string `json:"agentIds" minItems:"1" maxItems:"10" doc:"The attempts go to these agents in turn"`
}

// Attempts are the attempts at one issue.
type Attempts struct {
	IssueID         string              `json:"issueId"`
	IssueIdentifier string              `json:"issueIdentifier"`
	Status          enum.AttemptsStatus `json:"status" enum:"running,ended,picked"`
	Attempts        []Attempt           `json:"attempts" doc:"Best first: by check, then by size and cost. Those with no change come last"`
}

// Attempt is one trial of an issue's task, on a branch of its own.
type Attempt struct {
	Number      int               `json:"number" doc:"From 1, in the order in which they were started"`
	AgentName   string            `json:"agentName"`
	Picked      bool              `json:"picked"`
	HeadCommit  *string           `json:"headCommit" doc:"null if it has no work on its branch"`
	ChangeSize  *issue.ChangeSize `json:"changeSize"`
	CheckResult issue.CheckResult `json:"checkResult"`
	Summary     string            `json:"summary" doc:"What the agent reported"`
	Run         run.Run           `json:"run" doc:"Its issueIdentifier names the attempt's own issue"`

	// on is the attempt's own issue, or the zero value if that was deleted.
	on db.Issue
}

// StartAttempts queues the attempts at an issue that nobody has worked on. The issue's allowance pays for all of them.
func (s *Service) StartAttempts(ctx context.Context, actor control.Actor, id string, in AttemptsDraft) (Attempts, error) {
	on, _, err := issue.Find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Attempts{}, err
	}
	if len(in.AgentIDs) > in.Count {
		return Attempts{}, fault.New(fault.Invalid, "%d attempts are too few for %d agents; ask for more", in.Count, len(in.AgentIDs))
	}
	responsible := cmp.Or(actor.Responsible(), on.ResponsibleUserID)
	arms := make([]run.Arm, len(in.AgentIDs))
	for i, agentID := range in.AgentIDs {
		agent, err := s.agentOf(ctx, actor, on.CompanyID, "agentIds", agentID)
		if err != nil {
			return Attempts{}, err
		}
		if arms[i], err = s.Runs.ArmOf(ctx, agent, responsible); err != nil {
			return Attempts{}, err
		}
	}
	return control.Change(ctx, s.Store, actor, issue.Find(actor, id), func(ctx context.Context, tx *store.Tx, on db.Issue) (Attempts, error) {
		if err := checkAttemptable(ctx, tx.Queries, on); err != nil {
			return Attempts{}, err
		}
		trial := run.Trial{
			Kind: enum.TrialAttempt, GroupID: on.ID, Title: on.Title, BaseRef: ptr.Value(on.BaseRef), TargetBranch: ptr.Value(on.TargetBranch),
			Role: enum.RoleAssignee, WorkMode: enum.ModeStandard, ResponsibleUserID: responsible,
		}
		if trial.Inputs, err = run.FirstInputs(ctx, tx, on); err != nil {
			return Attempts{}, err
		}
		actor.AllowanceID = on.AllowanceID
		for i := range in.Count {
			trial.Arm = arms[i%len(arms)]
			if _, err := trial.Queue(ctx, tx, actor, on.CompanyID); err != nil {
				return Attempts{}, err
			}
		}
		if err := tx.SaveAttemptSet(ctx, on.ID, enum.AttemptsRunning, ""); err != nil {
			return Attempts{}, err
		}
		if err := audit.Record(ctx, tx, actor, issue.Subject(on), "attempts_started", in); err != nil {
			return Attempts{}, err
		}
		if err := issue.Move(ctx, tx, actor, on, enum.IssueInProgress); err != nil {
			return Attempts{}, err
		}
		return attemptsAt(ctx, tx.Queries, on)
	})
}

func (s *Service) agentOf(ctx context.Context, actor control.Actor, companyID, field, id string) (org.Agent, error) {
	agent, _, err := org.FindAgent(actor, id)(ctx, s.Store.Queries)
	if fault.Is(err, fault.NotFound) || err == nil && agent.CompanyID != companyID {
		err = control.CheckReference(field, "agent", false, nil)
	}
	return agent, err
}

func checkAttemptable(ctx context.Context, q *db.Queries, on db.Issue) error {
	if _, err := q.GetAttemptSet(ctx, on.ID); err == nil {
		return fault.New(fault.Conflict, "%s has its attempts already; see `belay issue attempts %[1]s`", on.Identifier)
	} else if !store.IsNoRows(err) {
		return err
	}
	_, project, err := run.DescribeIssue(ctx, q, on)
	if err != nil {
		return err
	}
	blocked, err := q.HasOpenBlockers(ctx, on.ID)
	var problem string
	switch {
	case err != nil:
		return err
	case project == nil || project.Repository == "":
		problem = "is in no project with a repository"
	case on.AssigneeAgentID != nil:
		problem = "is assigned to an agent"
	case on.BranchBase != nil || on.TrialOf != "":
		problem = "has been worked on"
	case on.WorkMode != enum.ModeStandard:
		problem = "is in " + string(on.WorkMode) + " mode, which keeps no change"
	case on.Status.Closed():
		problem = "is closed"
	case blocked:
		problem = "waits for another issue"
	default:
		return nil
	}
	return fault.New(fault.Conflict, "%s %s, so it can have no attempts; use `belay do TASK --attempts N`", on.Identifier, problem)
}

// GetAttempts returns an issue's attempts, ranked.
func (s *Service) GetAttempts(ctx context.Context, actor control.Actor, id string) (Attempts, error) {
	on, _, err := issue.Find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Attempts{}, err
	}
	set, err := attemptsAt(ctx, s.Store.Queries, on)
	if err != nil || !actor.IsAgent() {
		return set, err
	}
	for _, attempt := range set.Attempts {
		if reached, err := actor.ReachesRun(ctx, s.Store.Queries, attempt.Run.ID); err != nil {
			return Attempts{}, err
		} else if !reached {
			return Attempts{}, control.NotFound("run")
		}
	}
	return set, nil
}

func attemptsAt(ctx context.Context, q *db.Queries, on db.Issue) (Attempts, error) {
	row, err := q.GetAttemptSet(ctx, on.ID)
	if store.IsNoRows(err) {
		err = fault.New(fault.NotFound, "%s has no attempts; `belay do TASK --attempts N` starts some", on.Identifier)
	}
	if err != nil {
		return Attempts{}, err
	}
	runs, err := q.ListReplayRuns(ctx, &on.ID)
	set := Attempts{IssueID: on.ID, IssueIdentifier: on.Identifier, Status: row.Status, Attempts: make([]Attempt, len(runs))}
	for i := 0; i < len(runs) && err == nil; i++ {
		set.Attempts[i], err = viewAttempt(ctx, q, runs[i])
		set.Attempts[i].Number, set.Attempts[i].Picked = i+1, runs[i].IssueID == row.PickedIssueID
	}
	slices.SortStableFunc(set.Attempts, byRank)
	return set, err
}

func viewAttempt(ctx context.Context, q *db.Queries, row db.Run) (a Attempt, err error) {
	if a.Run, err = run.View(row); err != nil {
		return a, err
	}
	if a.Run.Check != nil {
		a.Run.Check.Output = ""
	}
	agent, err := q.GetAgent(ctx, row.AgentID)
	if err != nil && !store.IsNoRows(err) {
		return a, err
	}
	if a.on, err = q.GetIssue(ctx, row.IssueID); err != nil && !store.IsNoRows(err) {
		return a, err
	}
	a.AgentName, a.Summary = cmp.Or(agent.Name, "(deleted)"), row.Summary
	a.HeadCommit, a.ChangeSize, a.CheckResult = a.on.HeadCommit, issue.ChangeSizeOf(a.on), issue.CheckResultOf(a.on)
	return a, nil
}

// byRank puts the better attempt first. One that changes nothing is last even if its check passes, since it would be the smallest.
func byRank(a, b Attempt) int { return slices.Compare(a.demerits(), b.demerits()) }

func (a Attempt) demerits() []int64 {
	count := func(flaw bool) int64 {
		if flaw {
			return 1
		}
		return 0
	}
	size, check := ptr.Value(a.ChangeSize), a.CheckResult
	return []int64{
		count(a.HeadCommit == nil), count(check.Status != issue.CheckPassed), count(!a.IsFinished()), count(check.Status == issue.CheckFailed),
		count(len(check.ChangedScripts) > 0), count(size.Partial), int64(size.LinesAdded + size.LinesRemoved),
		ptr.Value(a.Run.CostMicros), a.Run.Usage.InputTokens + a.Run.Usage.OutputTokens,
	}
}

// IsFinished reports whether the agent handed its work in as done, and all of it was delivered.
func (a Attempt) IsFinished() bool {
	return a.Run.Status == enum.RunSucceeded && ptr.Value(a.Run.Report) == run.ReportDone && len(a.Run.Problems) == 0 &&
		a.Run.DeliveryReason == nil
}

// concludeAttempts follows up what ListChangedAttemptSets has found.
func (s *Service) concludeAttempts(ctx context.Context, id string) error {
	set, err := control.Change(ctx, s.Store, control.System, issue.Find(control.System, id),
		func(ctx context.Context, tx *store.Tx, on db.Issue) (Attempts, error) {
			set, err := attemptsAt(ctx, tx.Queries, on)
			switch {
			case err != nil:
				return set, err
			case slices.ContainsFunc(set.Attempts, func(a Attempt) bool { return a.Run.Live() }):
				if on.Status.Closed() {
					err = wake.CancelTrials(ctx, tx, control.System, on.ID, on.Identifier+" was closed")
				}
			case set.Status == enum.AttemptsRunning:
				err = askForPick(ctx, tx, on, set)
			}
			return set, err
		})
	if at := slices.IndexFunc(set.Attempts, func(a Attempt) bool { return a.on.Merged != "" }); at >= 0 && err == nil {
		_, err = s.Pick(ctx, control.System, id, PickRequest{Attempt: set.Attempts[at].Number})
	}
	return err
}

// askForPick puts an issue whose attempts have all ended into the inbox.
func askForPick(ctx context.Context, tx *store.Tx, on db.Issue, set Attempts) error {
	if err := tx.SaveAttemptSet(ctx, on.ID, enum.AttemptsEnded, ""); err != nil {
		return err
	}
	if on.Status != enum.IssueInProgress || on.AssigneeAgentID != nil {
		return nil // a person has moved on without them
	}
	var withWork, passed int
	for _, attempt := range set.Attempts {
		if attempt.HeadCommit != nil {
			withWork++
		}
		if attempt.HeadCommit != nil && attempt.CheckResult.Status == issue.CheckPassed {
			passed++
		}
	}
	if err := issue.Move(ctx, tx, control.System, on, enum.IssueInReview); err != nil {
		return err
	}
	if err := notice.Clear(ctx, tx, on.ID, notice.Review); err != nil {
		return err
	}
	return notice.Raise(ctx, tx, notice.Draft{
		CompanyID: on.CompanyID, Kind: notice.Pick, SubjectID: on.ID, IssueID: on.ID, Command: "belay issue attempts " + on.Identifier,
		Title:  fmt.Sprintf("%s has attempts to pick from: %s", on.Identifier, on.Title),
		Detail: fmt.Sprintf("Attempts: %d. With a change: %d. With a change that passed the check: %d.", len(set.Attempts), withWork, passed),
	})
}
