package run

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/pin"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// Service holds the rules of runs.
type Service struct {
	Store   *store.Store
	Pin     *pin.Service
	Secrets *secret.Service
	// Lease is how long a lease lasts after a claim or a renewal.
	Lease time.Duration
	// ModelKeys names the environment variables that hold API keys for model vendors.
	ModelKeys []string
	// CloudKeys has more such names, under the variable that makes an agent reach its model with them.
	CloudKeys map[string][]string
	Log       *slog.Logger
}

// Run is one execution of an agent on an issue.
type Run struct {
	ID                string         `json:"id"`
	CompanyID         string         `json:"companyId"`
	IssueID           string         `json:"issueId"`
	IssueIdentifier   string         `json:"issueIdentifier"`
	AgentID           string         `json:"agentId"`
	Role              enum.RunRole   `json:"role" enum:"assignee,consulted"`
	WorkMode          enum.WorkMode  `json:"workMode"`
	Status            enum.RunStatus `json:"status" enum:"queued,running,succeeded,failed,cancelled,timed_out,interrupted"`
	WakeReason        string         `json:"wakeReason" doc:"Why the run was started"`
	Reason            *string        `json:"reason" doc:"Why it did not succeed"`
	Report            *string        `json:"report" doc:"What the agent claimed: done, needs_review or blocked"`
	ResponsibleUserID *string        `json:"responsibleUserId"`
	PreviousRunID     *string        `json:"previousRunId" doc:"The run that this one continues, with the same context if it has the same agent"`
	ReplayID          *string        `json:"replayId" doc:"The replay that this run is a trial of"`
	AttemptAtIssueID  *string        `json:"attemptAtIssueId,omitempty" doc:"The issue that this run is an attempt at"`
	EvaluationID      *string        `json:"evaluationId,omitempty" doc:"The evaluation that this run is a trial of"`
	NotBefore         *time.Time     `json:"notBefore"`
	WaitingFor        string         `json:"waitingFor,omitempty" doc:"Why a queued run has not started. Lists leave it out"`
	ContextDigest     *string        `json:"contextDigest" doc:"null if the context could not be built"`
	EventsExpiredAt   *time.Time     `json:"eventsExpiredAt,omitempty" doc:"When retention, or its issue's deletion, removed its events and its patch"`
	EventCount        int64          `json:"eventCount"`
	LastEventAt       *time.Time     `json:"lastEventAt,omitempty" doc:"When a running run last showed activity. Lists leave it out"`
	Facts
	CreatedAt time.Time  `json:"createdAt"`
	StartedAt *time.Time `json:"startedAt"`
	EndedAt   *time.Time `json:"endedAt"`
}

// Live is true until the run has ended.
func (r Run) Live() bool { return live(r.Status) }

// IsTrial is true for a run of a replay, an attempt or an evaluation.
func (r Run) IsTrial() bool { return cmp.Or(r.ReplayID, r.AttemptAtIssueID, r.EvaluationID) != nil }

// OutcomeCheckFailed is the Outcome of a run whose agent succeeded and whose check did not.
const OutcomeCheckFailed = "check_failed"

// Outcome is the run's status for people to read, in which a run whose check failed is no success.
func (r Run) Outcome() string {
	if r.Status == enum.RunSucceeded && r.Check != nil && !r.Check.Passed {
		return OutcomeCheckFailed
	}
	return string(r.Status)
}

func live(status enum.RunStatus) bool { return status == enum.RunQueued || status == enum.RunRunning }

// Facts are the details of a run that are recorded as it progresses. They are stored as JSON in its row.
type Facts struct {
	Provider        enum.Provider `json:"provider"`
	ProviderVersion string        `json:"providerVersion"`
	Model           string        `json:"model"`
	Effort          enum.Effort   `json:"effort,omitempty" doc:"Absent for the program's default"`
	FallbackFor     *FirstChoice  `json:"fallbackFor,omitempty" doc:"Set if this run's model or agent is a fallback"`
	Usage           wire.Usage    `json:"usage"`
	spend.Cost
	Branch           *string        `json:"branch"`
	BaseCommit       *string        `json:"baseCommit"`
	RepositoryConfig string         `json:"repositoryConfig,omitempty" doc:"A digest of the repository's files for agents. Absent if it has none, or the agent keeps them out"`
	HeadCommit       *string        `json:"headCommit"`
	Delivery         *wire.Delivery `json:"delivery" doc:"pushed, pending, conflict, or empty if the issue has changed nothing"`
	DeliveryReason   *string        `json:"deliveryReason" doc:"Why the branch was not pushed, and where the work is kept"`
	Problems         []string       `json:"problems,omitempty" doc:"The work that was left out of the commit, or is doubtful"`
	LeftBehind       []string       `json:"leftBehind,omitempty" doc:"The ignored files that the agent wrote, which no commit has"`
	Sandbox          *wire.Sandbox  `json:"sandbox"`
	Network          *wire.Network  `json:"network,omitempty" doc:"The hosts that it contacted and was refused"`
	Check            *wire.Check    `json:"check" doc:"The check, if it ran. Lists leave out its output"`
	AgentFailed      bool           `json:"agentFailed,omitempty" doc:"A trial of an evaluation failed or timed out by its agent's doing"`
	Quota            *wire.Quota    `json:"quota,omitempty" doc:"Set if the model's vendor refused the work"`
	Timings          wire.Timings   `json:"timings" doc:"Milliseconds, by phase"`
	GivenUp          bool           `json:"givenUp,omitempty" doc:"The server ended it without its runner's report, so events and usage may still arrive"`
}

// Get returns one run.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Run, error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Run{}, err
	}
	shown, err := View(row)
	if err == nil && row.Status == enum.RunQueued {
		shown.WaitingFor, _, err = waitingFor(ctx, s.Store.Queries, row)
	}
	if err == nil && row.Status == enum.RunRunning {
		var last []db.RunEvent
		if last, err = s.Store.ListRunEvents(ctx, row.ID, row.EventCount-1, 1); len(last) > 0 {
			shown.LastEventAt = store.OptionalTime(last[0].CreatedAt)
		}
	}
	return shown, err
}

// Filter selects runs from a list. An empty field matches every run.
type Filter struct {
	IssueID string         `query:"issueId" doc:"An issue's id or identifier"`
	AgentID string         `query:"agentId"`
	Status  enum.RunStatus `query:"status" enum:"queued,running,succeeded,failed,cancelled,timed_out,interrupted"`
}

// List returns a company's runs, newest first.
func (s *Service) List(
	ctx context.Context, actor control.Actor, companyID string, filter Filter, p control.PageRequest,
) (control.Page[Run], error) {
	query := func(ctx context.Context, _, before string, limit int64) ([]db.Run, error) {
		if before == "" {
			before = store.LastID
		}
		agentID := control.CleanID(filter.AgentID)
		if filter.IssueID == "" {
			return s.Store.ListCompanyRuns(ctx, db.ListCompanyRunsParams{
				CompanyID: companyID, Before: before, AgentID: agentID, Status: string(filter.Status), Reach: string(actor.Reach()), Max: limit,
			})
		}
		on, err := issue.Referenced(ctx, s.Store.Queries, actor, companyID, "issueId", filter.IssueID)
		if err != nil {
			return nil, err
		}
		return s.Store.ListIssueRuns(ctx, db.ListIssueRunsParams{
			IssueID: on.ID, Before: before, AgentID: agentID, Status: string(filter.Status), Reach: string(actor.Reach()), Max: limit,
		})
	}
	return control.List(ctx, s.Store, actor, companyID, p, control.MapRows(query, View), func(run Run) (Run, string) {
		if run.Check != nil {
			run.Check.Output = ""
		}
		return run, run.ID
	})
}

// Context returns the context that a run was admitted with.
func (s *Service) Context(ctx context.Context, actor control.Actor, id string) (manifest.Context, error) {
	row, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return manifest.Context{}, err
	}
	return s.storedContext(ctx, row)
}

func (s *Service) storedContext(ctx context.Context, row db.Run) (manifest.Context, error) {
	stored, err := s.Store.GetRunContext(ctx, row.ID)
	if store.IsNoRows(err) {
		return manifest.Context{}, fault.New(fault.NotFound, "the run has no context: %s", row.Reason)
	}
	if err != nil {
		return manifest.Context{}, err
	}
	return jsonx.Decode[manifest.Context](stored)
}

// Cancel stops a live run and puts an issue that was in progress back to todo. The run stays running until its
// processes are gone and its work is on the branch.
func (s *Service) Cancel(ctx context.Context, actor control.Actor, id string) (Run, error) {
	return control.Change(ctx, s.Store, actor, find(actor, id), func(ctx context.Context, tx *store.Tx, row db.Run) (Run, error) {
		if !live(row.Status) {
			return View(row)
		}
		if err := wake.CancelRun(ctx, tx, actor, row, "a person cancelled it"); err != nil {
			return Run{}, err
		}
		// Delete any pending wake. Otherwise a comment posted before the cancellation would immediately start the agent again.
		if err := tx.DeleteWake(ctx, row.IssueID, wake.FirstChoice(row)); err != nil {
			return Run{}, err
		}
		if err := returnToTodo(ctx, tx, actor, row); err != nil {
			return Run{}, err
		}
		row, err := tx.GetRun(ctx, row.ID)
		if err != nil {
			return Run{}, err
		}
		return View(row)
	})
}

// returnToTodo keeps a cancelled run's issue from showing as in progress while nobody works on it. It wakes nobody. A trial and a
// terminal set their issue's status when they end.
func returnToTodo(ctx context.Context, tx *store.Tx, actor control.Actor, row db.Run) error {
	if row.Role != enum.RoleAssignee || row.ReplayID != nil || wake.TerminalOf(row) != "" {
		return nil
	}
	on, err := tx.GetIssue(ctx, row.IssueID)
	if err != nil || on.Status != enum.IssueInProgress {
		return err
	}
	return issue.Move(ctx, tx, actor, on, enum.IssueTodo)
}

func find(actor control.Actor, id string) control.Finder[db.Run] {
	return func(ctx context.Context, q *db.Queries) (db.Run, string, error) {
		row, err := q.GetRun(ctx, control.CleanID(id))
		return row, row.CompanyID, actor.VisibleInReach(ctx, q, "run", row, row.CompanyID, err)
	}
}

// View converts a row to a Run.
func View(row db.Run) (Run, error) {
	facts, err := factsOf(row)
	return Run{
		ID: row.ID, CompanyID: row.CompanyID, IssueID: row.IssueID, IssueIdentifier: row.IssueIdentifier, AgentID: row.AgentID,
		Role: row.Role, WorkMode: row.WorkMode, Status: row.Status, WakeReason: row.WakeReason, Reason: ptr.NonZero(row.Reason),
		Report: ptr.NonZero(row.Report), ResponsibleUserID: row.ResponsibleUserID, PreviousRunID: row.PreviousRunID,
		ReplayID: groupOf(row, enum.TrialReplay), AttemptAtIssueID: groupOf(row, enum.TrialAttempt),
		EvaluationID: groupOf(row, enum.TrialEvaluation),
		NotBefore:    store.OptionalTime(row.NotBefore), ContextDigest: ptr.NonZero(row.ContextDigest),
		EventCount: row.EventCount, EventsExpiredAt: store.OptionalTime(row.EventsExpiredAt), Facts: facts,
		CreatedAt: store.Time(row.CreatedAt), StartedAt: store.OptionalTime(row.StartedAt), EndedAt: store.OptionalTime(row.EndedAt),
	}, err
}

func factsOf(row db.Run) (Facts, error) {
	facts, err := jsonx.Decode[Facts](row.Facts)
	if facts.Timings == nil {
		facts.Timings = wire.Timings{}
	}
	return facts, err
}
