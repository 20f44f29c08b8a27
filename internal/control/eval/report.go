package eval

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Evaluation is the report on an agent as it is and with a change, on the same past tasks.
type Evaluation struct {
	ID             string                `json:"id"`
	Identifier     string                `json:"identifier" example:"ACME-7"`
	CompanyID      string                `json:"companyId"`
	ProjectID      string                `json:"projectId"`
	Status         enum.EvaluationStatus `json:"status" enum:"preparing,ready,running,held,paused,finished,failed" doc:"A ready or paused one waits to be started, and a held one for room in a budget"`
	Reason         string                `json:"reason,omitempty" doc:"Why it waits, or has failed"`
	HeldByBudgetID string                `json:"heldByBudgetId,omitempty"`
	Title          string                `json:"title" example:"dev with the skill testing"`
	Change         string                `json:"change" doc:"What the candidate has that the baseline has not, in words"`
	FromGit        bool                  `json:"fromGit"`
	WantedTasks    int                   `json:"wantedTasks"`
	Repeat         int                   `json:"repeat"`
	Estimate       *Estimate             `json:"estimate" doc:"null until its tasks are known"`
	Allowance      budget.Allowance      `json:"allowance" doc:"All that it has spent, trials that did not count included, and where it pauses"`
	JudgedTrials   int                   `json:"judgedTrials" doc:"Of the estimate's runs"`

	Baseline  EvaluationSide `json:"baseline"`
	Candidate EvaluationSide `json:"candidate"`
	Test      *PairedTest    `json:"test" doc:"null until a pair has been judged"`
	Verdict   *Verdict       `json:"verdict" enum:"better,worse,cannot_tell" doc:"On the candidate. null until it has finished, since stopping at a good moment would bias it"`

	Caveats []string `json:"caveats" doc:"What makes this report less sure than its test says"`

	Tasks   []EvaluatedTask `json:"tasks" doc:"Empty in lists"`
	LeftOut []LeftOutTask   `json:"leftOut" doc:"Empty in lists"`

	CreatedAt time.Time  `json:"createdAt"`
	EndedAt   *time.Time `json:"endedAt"`
}

// EvaluationSide sums one side's trials, in the pairs of which both trials were judged.
type EvaluationSide struct {
	AgentID       string  `json:"agentId"`
	AgentName     string  `json:"agentName"`
	Model         string  `json:"model"`
	ContextDigest string  `json:"contextDigest"`
	Trials        int     `json:"trials"`
	Passed        int     `json:"passed"`
	PassRate      float64 `json:"passRate" doc:"From 0 to 1"`
	Tokens        int64   `json:"tokens"`
	spend.Cost
	Seconds float64 `json:"seconds"`
}

// EvaluatedTask is a task that counts, with its trials.
type EvaluatedTask struct {
	PastTask
	BaselinePassed  int         `json:"baselinePassed"`
	CandidatePassed int         `json:"candidatePassed"`
	JudgedPairs     int         `json:"judgedPairs"`
	Pairs           []TrialPair `json:"pairs" doc:"One for each repeat"`
	Problem         string      `json:"problem,omitempty" doc:"Why some of its pairs were never judged"`
}

// TrialPair is the newest trial of each side in one repeat of a task.
type TrialPair struct {
	Baseline  *Trial `json:"baseline"`
	Candidate *Trial `json:"candidate"`
	Diff      string `json:"diff,omitempty" doc:"If one passed and the other failed, the path of the operation that compares their runs"`
}

// LeftOutTask is a task that does not count.
type LeftOutTask struct {
	PastTask
	Reason string `json:"reason"`
}

// Get returns an evaluation's report so far.
func (s *Service) Get(ctx context.Context, actor control.Actor, id string) (Evaluation, error) {
	e, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Evaluation{}, err
	}
	return e.report(ctx, s.Store.Queries)
}

// List returns a company's evaluations, newest first.
func (s *Service) List(
	ctx context.Context, actor control.Actor, companyID string, p control.PageRequest,
) (control.Page[Evaluation], error) {
	query := func(ctx context.Context, companyID, before string, limit int64) ([]db.Evaluation, error) {
		return s.Store.ListEvaluations(ctx, db.ListEvaluationsParams{
			CompanyID: companyID, Before: cmp.Or(before, store.LastID), Reach: string(actor.Reach()), Max: limit,
		})
	}
	view := func(row db.Evaluation) (Evaluation, error) {
		e, err := load(ctx, s.Store.Queries, row)
		if err != nil {
			return Evaluation{}, err
		}
		return e.report(ctx, s.Store.Queries)
	}
	return control.List(ctx, s.Store, actor, companyID, p, control.MapRows(query, view), func(e Evaluation) (Evaluation, string) {
		e.Tasks, e.LeftOut = []EvaluatedTask{}, []LeftOutTask{}
		return e, e.ID
	})
}

func (e *evaluation) report(ctx context.Context, q *db.Queries) (r Evaluation, err error) {
	r, tasks := e.tally()
	r.Caveats = e.caveats()
	if r.Baseline.Trials > 0 {
		r.Test = new(pairedTest(tasks.better, tasks.worse, tasks.same))
	}
	if r.Test != nil && e.Status == enum.EvaluationFinished {
		r.Verdict = new(r.Test.verdict())
	}
	r.Allowance, err = budget.ReadAllowance(ctx, q, e.terms.AllowanceID)
	return r, err
}

// taskCounts says on how many tasks the candidate did better, worse and the same.
type taskCounts struct{ better, worse, same int }

// tally returns the report without its test.
func (e *evaluation) tally() (r Evaluation, tasks taskCounts) {
	r = Evaluation{
		ID: e.ID, Identifier: e.terms.Identifier, CompanyID: e.CompanyID, ProjectID: e.ProjectID, Status: e.Status, Reason: e.Reason,
		Title:          e.terms.title(),
		HeldByBudgetID: e.HeldByBudgetID, Change: e.terms.Change, FromGit: e.terms.FromGit, WantedTasks: e.terms.Wanted, Repeat: e.terms.Repeat,
		Estimate: e.terms.Estimate, Baseline: e.terms.Baseline.view(), Candidate: e.terms.Candidate.view(),
		Tasks: []EvaluatedTask{}, LeftOut: []LeftOutTask{}, CreatedAt: store.Time(e.CreatedAt), EndedAt: store.OptionalTime(e.EndedAt),
	}
	p := e.plan()
	for _, t := range e.tasks {
		if t.LeftOut != "" {
			r.LeftOut = append(r.LeftOut, LeftOutTask{t.PastTask, t.LeftOut})
			continue
		}
		shown := r.addPairs(t, p)
		if last, gaveUp := p.givenUp[t.number]; gaveUp {
			shown.Problem = fmt.Sprintf("its trial %s could not be judged, last as %s: %s",
				last.slot.sideInWords(), last.IssueIdentifier, last.Reason)
		}
		switch {
		case shown.CandidatePassed > shown.BaselinePassed:
			tasks.better++
		case shown.CandidatePassed < shown.BaselinePassed:
			tasks.worse++
		case shown.JudgedPairs > 0:
			tasks.same++
		case shown.Problem != "":
			r.LeftOut = append(r.LeftOut, LeftOutTask{t.PastTask, shown.Problem})
			continue
		}
		r.Tasks = append(r.Tasks, shown)
	}
	return r, tasks
}

// addPairs adds a task's judged pairs to both sides, and returns the task with all its pairs.
func (r *Evaluation) addPairs(t task, p plan) EvaluatedTask {
	shown := EvaluatedTask{PastTask: t.PastTask}
	newest := func(round int64, isCandidate bool) *Trial {
		tried := p.bySlot[slot{t.number, round, isCandidate}]
		if len(tried) == 0 {
			return nil
		}
		last := tried[len(tried)-1].Trial
		if last.counts() {
			r.JudgedTrials++
		}
		return &last
	}
	for round := range int64(r.Repeat) {
		pair := TrialPair{Baseline: newest(round+1, false), Candidate: newest(round+1, true)}
		if before, after := ptr.Value(pair.Baseline), ptr.Value(pair.Candidate); before.counts() && after.counts() {
			shown.JudgedPairs++
			shown.BaselinePassed += r.Baseline.add(before)
			shown.CandidatePassed += r.Candidate.add(after)
			if before.Outcome != after.Outcome {
				pair.Diff = "/api/runs/" + before.RunID + "/diff/" + after.RunID
			}
		}
		shown.Pairs = append(shown.Pairs, pair)
	}
	return shown
}

func (s side) view() EvaluationSide {
	return EvaluationSide{AgentID: s.AgentID, AgentName: s.AgentName, Model: s.Model, ContextDigest: s.Context.AggregateDigest}
}

// add counts a trial, and returns 1 if it passed.
func (s *EvaluationSide) add(t Trial) (passed int) {
	if t.Outcome == OutcomePassed {
		passed = 1
	}
	s.Trials, s.Passed = s.Trials+1, s.Passed+passed
	s.PassRate = float64(s.Passed) / float64(s.Trials)
	s.Tokens, s.UnpricedTokens, s.Seconds = s.Tokens+t.Tokens, s.UnpricedTokens+t.UnpricedTokens, s.Seconds+t.Seconds
	if t.CostMicros != nil {
		s.CostMicros = new(ptr.Value(s.CostMicros) + *t.CostMicros)
	}
	return passed
}
