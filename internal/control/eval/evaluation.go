package eval

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/wire"
)

// evaluation is all that is stored of one, apart from its tasks' inputs.
type evaluation struct {
	db.Evaluation
	terms  terms
	tasks  []task
	trials []trial
}

// terms are what an evaluation was asked to do.
type terms struct {
	Identifier        string  `json:"identifier"`
	AllowanceID       string  `json:"allowanceId"`
	ResponsibleUserID *string `json:"responsibleUserId,omitempty"`
	Baseline          side    `json:"baseline"`
	Candidate         side    `json:"candidate"`
	Change            string  `json:"change"`
	// Wanted is how many tasks should count.
	Wanted    int      `json:"wanted"`
	FromGit   bool     `json:"fromGit,omitempty"`
	Repeat    int      `json:"repeat"`
	TestPaths []string `json:"testPaths,omitempty"`
	issue.Commands
	// Start means that nobody need be asked once the tasks are known.
	Start    bool      `json:"start,omitempty"`
	Estimate *Estimate `json:"estimate,omitempty"`
}

type side struct {
	run.Arm
	AgentName string `json:"agentName"`
	// Settings is a digest of the agent's other settings, as its trials have had them.
	Settings string `json:"settings,omitempty"`
}

func (t *terms) side(isCandidate bool) *side {
	if isCandidate {
		return &t.Candidate
	}
	return &t.Baseline
}

func (t *terms) title() string {
	if t.Baseline.AgentID != t.Candidate.AgentID {
		return t.Baseline.AgentName + " against " + t.Change
	}
	return t.Baseline.AgentName + " with " + t.Change
}

// PastTask is a merged issue or a commit that an evaluation has looked at.
type PastTask struct {
	Name         string  `json:"name" doc:"The issue's identifier, or the commit's short id"`
	Title        string  `json:"title"`
	IssueID      *string `json:"issueId,omitempty"`
	BaseCommit   string  `json:"baseCommit,omitempty"`
	MergedCommit string  `json:"mergedCommit,omitempty"`
}

type task struct {
	PastTask
	// LeftOut is empty if the task counts.
	LeftOut string `json:"leftOut,omitempty"`
	// Used is what the run that first did the task used, if there was one.
	Used usage `json:"used,omitzero"`

	number int64
}

type usage struct {
	wire.Usage
	CostMicros *int64 `json:"costMicros,omitempty"`
}

// Outcome says how a trial ended. Only passed and failed count.
type Outcome string

// The outcomes of a trial. A stopped one was cancelled or interrupted, and a refused one met a vendor's rate limit or overload.
const (
	OutcomeLive    Outcome = "live"
	OutcomePassed  Outcome = "passed"
	OutcomeFailed  Outcome = "failed"
	OutcomeStopped Outcome = "stopped"
	OutcomeRefused Outcome = "refused"
	OutcomeFault   Outcome = "fault"
)

// Trial is one run of a past task by one side.
type Trial struct {
	RunID           string  `json:"runId"`
	IssueIdentifier string  `json:"issueIdentifier"`
	Outcome         Outcome `json:"outcome" enum:"live,passed,failed,stopped,refused,fault" doc:"Only passed and failed count; after the others it is run again"`
	Reason          string  `json:"reason,omitempty" doc:"Why its run did not succeed, or its work was not whole"`
	Tokens          int64   `json:"tokens"`
	spend.Cost
	Seconds float64 `json:"seconds" doc:"How long the agent worked, without the setup and the check"`
}

func (t Trial) counts() bool { return t.Outcome == OutcomePassed || t.Outcome == OutcomeFailed }

// slot is a place in an evaluation that needs one trial that counts.
type slot struct {
	task, round int64
	isCandidate bool
}

type trial struct {
	Trial
	QueuedAt int64     `json:"queuedAt"`
	ResetAt  time.Time `json:"resetAt,omitzero"`
	// Unconfined is set if its runner could not keep it from reading the repository.
	Unconfined bool `json:"unconfined,omitempty"`

	slot slot
	// unsaved is set if the trial was read from its run.
	unsaved bool
}

// find looks an evaluation up by its id, or by the identifier of its issue.
func find(actor control.Actor, id string) control.Finder[*evaluation] {
	return func(ctx context.Context, q *db.Queries) (*evaluation, string, error) {
		on, _, err := issue.Find(control.System, id)(ctx, q)
		if err != nil && !fault.Is(err, fault.NotFound) {
			return nil, "", err
		}
		row, err := q.GetEvaluation(ctx, on.ID)
		if err := actor.VisibleInReach(ctx, q, "evaluation", row, row.CompanyID, err); err != nil {
			return nil, "", err
		}
		e, err := load(ctx, q, row)
		return e, row.CompanyID, err
	}
}

func load(ctx context.Context, q *db.Queries, row db.Evaluation) (_ *evaluation, err error) {
	e := &evaluation{Evaluation: row}
	if e.terms, err = jsonx.Decode[terms](row.Terms); err != nil {
		return nil, err
	}
	tasks, err := q.ListEvaluationTasks(ctx, row.ID)
	if err != nil {
		return nil, err
	}
	for _, stored := range tasks {
		t, err := jsonx.Decode[task](stored.Task)
		if err != nil {
			return nil, err
		}
		t.number = stored.Number
		e.tasks = append(e.tasks, t)
	}
	trials, err := q.ListEvaluationTrials(ctx, row.ID)
	e.trials = make([]trial, len(trials))
	for i := 0; i < len(trials) && err == nil; i++ {
		if stored := trials[i]; stored.Result != "" {
			e.trials[i], err = jsonx.Decode[trial](stored.Result)
		} else {
			e.trials[i], err = readTrial(ctx, q, stored.RunID)
		}
		e.trials[i].slot = slot{trials[i].TaskNumber, trials[i].Round, trials[i].IsCandidate}
	}
	return e, err
}

func readTrial(ctx context.Context, q *db.Queries, runID string) (trial, error) {
	row, err := q.GetRun(ctx, runID)
	if err != nil {
		return trial{}, err
	}
	r, err := run.View(row)
	const millisPerSecond = 1000
	return trial{
		Trial: Trial{
			RunID: r.ID, IssueIdentifier: r.IssueIdentifier, Outcome: outcomeOf(r),
			Reason: cmp.Or(ptr.Value(r.Reason), strings.Join(r.Problems, " ")),
			Tokens: r.Usage.InputTokens + r.Usage.OutputTokens, Cost: r.Cost, Seconds: r.Timings["provider"] / millisPerSecond,
		},
		QueuedAt: row.CreatedAt, ResetAt: ptr.Value(r.Quota).ResetAt, Unconfined: r.Sandbox != nil && !r.Sandbox.Files, unsaved: true,
	}, err
}

func outcomeOf(r run.Run) Outcome {
	switch {
	case r.Live():
		return OutcomeLive
	case run.VerdictOf(r) == run.VerdictPassed:
		return OutcomePassed
	case run.VerdictOf(r) == run.VerdictFailed:
		return OutcomeFailed
	case r.Status == enum.RunCancelled || r.Status == enum.RunInterrupted:
		return OutcomeStopped
	case r.Quota != nil && r.Quota.Cause != wire.NoCredit:
		return OutcomeRefused
	default:
		return OutcomeFault
	}
}

func (e *evaluation) save(ctx context.Context, tx *store.Tx) error {
	e.Terms = jsonx.Encode(e.terms)
	tx.Notify(store.TopicRuns)
	return tx.SaveEvaluation(ctx, db.SaveEvaluationParams(e.Evaluation))
}

// counted returns the tasks that count.
func (e *evaluation) counted() (tasks []task) {
	for _, t := range e.tasks {
		if t.LeftOut == "" {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// change runs fn in a write transaction on one evaluation, as the system.
func (s *Service) change(ctx context.Context, id string, fn func(context.Context, *store.Tx, *evaluation) error) error {
	_, err := control.Change(ctx, s.Store, control.System, find(control.System, id),
		func(ctx context.Context, tx *store.Tx, e *evaluation) (struct{}, error) {
			return struct{}{}, fn(ctx, tx, e)
		})
	return err
}
