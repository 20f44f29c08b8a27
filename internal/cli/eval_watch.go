package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// evaluationWatcher tells a person on stderr what is new about an evaluation.
type evaluationWatcher struct {
	*session
	eval.Evaluation
	said map[string]bool
}

// followEvaluation waits for the tasks, asks unless yes is set, waits for the trials and prints the report. Ctrl-C stops the evaluation.
func (s *session) followEvaluation(ctx context.Context, e eval.Evaluation, yes, detach bool) error {
	w := &evaluationWatcher{session: s, Evaluation: e, said: map[string]bool{}}
	s.app.err.styled(bold, "%s  %s", e.Identifier, e.Title)
	err := w.awaitStart(ctx, yes)
	if err == nil && detach && w.Status == enum.EvaluationRunning {
		return s.app.report(w.Evaluation, "Result: belay eval show %s", w.Identifier)
	}
	if err == nil {
		err = w.await(ctx, enum.EvaluationRunning)
	}
	switch {
	case ctx.Err() != nil:
		if w.Evaluation, err = client.Call(context.WithoutCancel(ctx), s.Client, route.StopEvaluation.At(e.ID)); err != nil {
			return fault.New(fault.Unavailable, "%s was not stopped: %w; to stop it: belay eval stop %[1]s", e.Identifier, err)
		}
	case err != nil:
		return fault.New(fault.Unavailable, "%w; nothing is lost, and `belay eval resume %s` goes on", err, e.Identifier)
	}
	if s.app.json || w.Test != nil {
		if err := s.app.printEvaluation(w.Evaluation, false); err != nil {
			return err
		}
	}
	return w.conclude(context.WithoutCancel(ctx))
}

func (w *evaluationWatcher) awaitStart(ctx context.Context, yes bool) error {
	if w.Status == enum.EvaluationPreparing {
		w.app.err.styled(dim, "Trying each task's check at its base and at its merged commit. No agent runs for that.")
	}
	if err := w.await(ctx, enum.EvaluationPreparing); err != nil || w.Estimate == nil {
		return err
	}
	if len(w.Tasks) < eval.FewestDecisiveTasks {
		w.app.err.styled(yellow, "A verdict of better or worse takes at least %d tasks, and this has %d.",
			eval.FewestDecisiveTasks, len(w.Tasks))
	}
	w.app.err.line("Estimate: %s.", w.Estimate.InWords())
	if !w.AwaitsConsent() {
		return nil
	}
	if limit := w.Allowance.AllowanceLimits; !yes && !w.app.confirm(ctx, "It pauses once it has spent a task's allowance more than that ("+
		limit.InWords()+"). Start?") {
		return nil
	}
	started, err := client.Call(ctx, w.Client, route.StartEvaluation.At(w.ID))
	if err == nil {
		w.Evaluation = started
	}
	return err
}

// confirm asks on stderr, and reads a line from stdin. No answer is no.
func (a *app) confirm(ctx context.Context, question string) bool {
	a.err.write(plain, question+" [y/N] ")
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // a last line may have no end
		answered <- line
	}()
	var answer string
	select {
	case answer = <-answered:
	case <-ctx.Done():
	}
	if !a.err.terminal || !strings.HasSuffix(answer, "\n") {
		a.err.line("")
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// await returns once the evaluation has left the status.
func (w *evaluationWatcher) await(ctx context.Context, status enum.EvaluationStatus) error {
	for w.showNews(); w.Status == status; w.showNews() {
		if err := pause(ctx, trialPollWait); err != nil {
			return err
		}
		now, err := client.Call(ctx, w.Client, route.GetEvaluation.At(w.ID))
		if err != nil {
			return err
		}
		w.Evaluation = now
	}
	return nil
}

func (w *evaluationWatcher) showNews() {
	once := func(key string, s style, format string, args ...any) {
		if !w.said[key] {
			w.said[key] = true
			w.app.err.styled(s, format, args...)
		}
	}
	// The server's own runner connects a moment after it starts.
	if w.Status == enum.EvaluationPreparing && w.Reason != "" && w.home == "" {
		once(w.Reason, yellow, "Not yet: %s.", w.Reason)
	}
	for _, left := range w.LeftOut {
		once("left out "+left.Name, yellow, "%s is left out: %s", left.Name, oneLine(left.Reason))
	}
	for _, task := range w.Tasks {
		once(task.Name, dim, "%s counts: %s", task.Name, oneLine(task.Title))
		for _, pair := range task.Pairs {
			for i, trial := range []*eval.Trial{pair.Baseline, pair.Candidate} {
				if trial != nil && trial.Outcome != eval.OutcomeLive {
					once(trial.RunID, dim, "%s, %s: %s", task.Name, sideNames[i], oneLine(trial.InWords()))
				}
			}
		}
	}
}

// conclude returns the error that gives the command its exit status.
func (w *evaluationWatcher) conclude(ctx context.Context) error {
	switch w.Status {
	case enum.EvaluationFailed:
		return errors.New(w.Reason)
	case enum.EvaluationReady:
		return fault.New(fault.Waiting, "%s was not started; to start it: belay eval resume %[1]s --yes", w.Identifier)
	case enum.EvaluationHeld:
		by, err := budgetNoun.find(ctx, w.session, w.HeldByBudgetID)
		if err != nil {
			return err
		}
		return heldByBudget(w.Identifier, by)
	case enum.EvaluationPreparing, enum.EvaluationRunning, enum.EvaluationPaused:
		return fault.New(fault.Waiting, "%s is paused: %s; to go on: belay eval resume %[1]s", w.Identifier, oneLine(w.Reason))
	case enum.EvaluationFinished:
	}
	if ptr.Value(w.Verdict) == eval.Worse {
		return errWorse
	}
	return nil
}
