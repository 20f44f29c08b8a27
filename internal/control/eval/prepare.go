package eval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/fleet"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
	"github.com/belay/belay/internal/wire"
)

const (
	preparingLease = 30 * time.Second
	// An evaluation looks at this many past tasks for each that it wants, and at fewestLookedAt in any case.
	lookedAtPerTask = 4
	fewestLookedAt  = 20
)

var errNotPreparer = errors.New("the evaluation has been stopped, or another server prepares it")

// prospect is a past task whose check has yet to be tried.
type prospect struct {
	task
	inputs run.StartInputs
	vet    wire.VetJob
}

func (s *Service) leaseForPreparing(ctx context.Context, id string) error {
	return s.change(ctx, id, func(ctx context.Context, tx *store.Tx, e *evaluation) error {
		if e.Preparer != s.ServerID && e.PreparingUntil >= tx.Now {
			return nil
		}
		e.Preparer, e.PreparingUntil = s.ServerID, tx.Now+preparingLease.Milliseconds()
		return e.save(ctx, tx)
	})
}

// asPreparer is change for the server that holds the lease.
func (s *Service) asPreparer(ctx context.Context, id string, fn func(context.Context, *store.Tx, *evaluation) error) error {
	return s.change(ctx, id, func(ctx context.Context, tx *store.Tx, e *evaluation) error {
		if e.Status != enum.EvaluationPreparing || e.Preparer != s.ServerID {
			return errNotPreparer
		}
		return fn(ctx, tx, e)
	})
}

// prepare finds the evaluation's tasks. After a failure that may pass, a later round goes on with the tasks that are left.
func (s *Service) prepare(ctx context.Context, id string) error {
	e, _, err := find(control.System, id)(ctx, s.Store.Queries)
	if err != nil || e.Status != enum.EvaluationPreparing || e.Preparer != s.ServerID {
		return err
	}
	switch cause := s.findTasks(ctx, e); {
	case cause == nil:
		err = s.asPreparer(ctx, id, concludePreparing)
	case errors.Is(cause, errNotPreparer):
	case ctx.Err() != nil || fault.Is(cause, fault.Internal):
		err = cause
	case !fault.Is(cause, fault.Unavailable):
		err = s.asPreparer(ctx, id, func(ctx context.Context, tx *store.Tx, e *evaluation) error {
			return e.fail(ctx, tx, cause.Error())
		})
	case e.Reason != cause.Error():
		err = s.asPreparer(ctx, id, func(ctx context.Context, tx *store.Tx, e *evaluation) error {
			e.Reason = cause.Error()
			return e.save(ctx, tx)
		})
	}
	if errors.Is(err, errNotPreparer) {
		return nil
	}
	return err
}

func (s *Service) findTasks(ctx context.Context, e *evaluation) error {
	project, err := s.Store.GetProjectBrief(ctx, e.ProjectID)
	if err != nil {
		return control.Found("project", err)
	}
	list := s.mergedIssues
	if e.terms.FromGit {
		list = s.pastCommits
	}
	prospects, err := list(ctx, e, project, max(lookedAtPerTask*e.terms.Wanted, fewestLookedAt))
	if err != nil {
		return err
	}
	for _, p := range prospects {
		if len(e.counted()) >= e.terms.Wanted {
			break
		}
		if slices.ContainsFunc(e.tasks, func(known task) bool { return known.Name == p.Name }) {
			continue
		}
		if p.LeftOut == "" {
			if err := s.vet(ctx, e, &p); err != nil {
				return err
			}
		}
		e.tasks, e.Reason = append(e.tasks, p.task), ""
		if err := s.asPreparer(ctx, e.ID, p.save); err != nil {
			return err
		}
	}
	return nil
}

func (p prospect) save(ctx context.Context, tx *store.Tx, e *evaluation) error {
	stored := db.SaveEvaluationTaskParams{EvaluationID: e.ID, Number: int64(len(e.tasks) + 1), Task: jsonx.Encode(p.task)}
	if p.LeftOut == "" {
		stored.Inputs = jsonx.Encode(p.inputs)
	}
	if err := tx.SaveEvaluationTask(ctx, stored); err != nil {
		return err
	}
	e.Reason = ""
	return e.save(ctx, tx)
}

// vet leaves a task out unless its check passes with its answer, and fails at its base with the answer's tests.
func (s *Service) vet(ctx context.Context, e *evaluation, p *prospect) error {
	job := p.vet
	job.Setup, job.Check, job.TestPaths = p.inputs.Setup, p.inputs.Check, e.terms.TestPaths
	for _, job.AtBase = range []bool{false, true} {
		answer, err := s.ask(ctx, e, wire.Job{Vet: &job})
		switch {
		case fault.Is(err, fault.Conflict):
			p.LeftOut = err.Error()
			return nil
		case err != nil:
			return err
		}
		vetted := ptr.Value(answer.Vetted)
		p.BaseCommit, p.MergedCommit = vetted.Base, vetted.Answer
		if p.LeftOut = objection(vetted, job.AtBase); p.LeftOut != "" {
			return nil
		}
	}
	p.inputs.At, p.inputs.Answer = 0, &wire.Answer{Commit: p.MergedCommit, TestPaths: job.TestPaths}
	return nil
}

func objection(vetted wire.Vetted, atBase bool) string {
	where := "the merged commit " + git.Short(vetted.Answer)
	if atBase {
		where = "the base commit " + git.Short(vetted.Base)
	}
	switch check := vetted.Check; {
	case check.SetupFailed:
		return "its setup fails today at " + where + endOf(strings.TrimSuffix(check.Output, wire.SetupFailedNote))
	case atBase && check.Passed:
		return "its check passes at " + where + ", even with the merged tests"
	case !atBase && !check.Passed:
		return "its check fails today at " + where + endOf(check.Output)
	}
	return ""
}

// endOf returns the end of a command's output on one line, after a colon.
func endOf(output string) string {
	const maxRunes = 200
	line := []rune(strings.Join(strings.Fields(stringx.Storable(output)), " "))
	switch {
	case len(line) == 0:
		return ""
	case len(line) > maxRunes:
		return ": …" + string(line[len(line)-maxRunes:])
	}
	return ": " + string(line)
}

// ask sends a job to a runner that could run the baseline's trials.
func (s *Service) ask(ctx context.Context, e *evaluation, job wire.Job) (wire.JobResult, error) {
	agent, _, err := org.FindAgent(control.System, e.terms.Baseline.AgentID)(ctx, s.Store.Queries)
	if err != nil {
		return wire.JobResult{}, err
	}
	hosts, err := s.Store.ListOnlineHosts(ctx, store.Now(), e.CompanyID)
	if err != nil {
		return wire.JobResult{}, err
	}
	holders := fleet.TakingJobs(hosts, agent.RunnerLabels)
	if len(holders) == 0 {
		return wire.JobResult{}, fault.New(fault.Unavailable, "it waits for a runner that can run the agent %s", agent.Name)
	}
	job.Start.Issue.ID, job.Start.Agent.ID = e.ID, agent.ID
	return s.Fleet.Ask(ctx, holders[0], job)
}

// concludePreparing makes the estimate, and starts the evaluation if that was asked for.
func concludePreparing(ctx context.Context, tx *store.Tx, e *evaluation) (err error) {
	switch {
	case len(e.counted()) > 0:
	case len(e.tasks) > 0:
		return e.fail(ctx, tx, fmt.Sprintf("no task is usable, of the %d that were tried", len(e.tasks)))
	case e.terms.FromGit:
		return e.fail(ctx, tx,
			"no commit changed both tests and code; say which files are tests with `belay project edit PROJECT --tests PATTERN`")
	default:
		return e.fail(ctx, tx, "the project has no merged issue with a check; --from-git N makes tasks of its commits")
	}
	if e.terms.Estimate, err = e.estimate(ctx, tx.Queries); err != nil {
		return err
	}
	if e.terms.Start {
		return e.start(ctx, tx)
	}
	e.Status, e.Reason = enum.EvaluationReady, ""
	return e.save(ctx, tx)
}
