package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

// trialPollWait is the time between two looks at attempts or an evaluation.
const trialPollWait = 200 * time.Millisecond

// validateAttempts checks --attempts against the other flags.
func (t *task) validateAttempts() error {
	switch {
	case t.attempts < 1 || t.attempts > eval.MaxAttempts:
		return fault.New(fault.Usage, "--attempts must be from 1 to %d", eval.MaxAttempts)
	case len(t.agentNames) > t.attempts:
		return fault.New(fault.Usage, "%d agents need --attempts %[1]d or more", len(t.agentNames))
	case t.attempts > 1 && t.issueID != "":
		return fault.New(fault.Usage, "a follow-up has one branch and one agent, so it takes neither --attempts nor a second --agent")
	case t.attempts > 1 && cmp.Or(t.mode, enum.ModeStandard) != enum.ModeStandard:
		return fault.New(fault.Usage, "attempts are ranked by their changes, and --mode %s keeps none; leave one of the two out", t.mode)
	case len(t.agentNames) > 1 && t.agent.hasSettings():
		return fault.New(fault.Usage,
			"with several agents, no flag can say which of them it is for; set each up with `belay agent add` or `belay agent edit`")
	}
	return nil
}

func (r agentRequest) hasSettings() bool {
	return r.model+r.baseURL != "" || r.provider != "" || r.effort != "" || r.network != "" || len(r.skills)+len(r.argv)+len(r.allow) > 0
}

// prepareAgents is prepareAgent for each agent that the task names, or for the usual one.
func (s *session) prepareAgents(ctx context.Context, t task) (agents []org.Agent, _ error) {
	for i := range max(len(t.agentNames), 1) {
		request := t.agent
		if len(t.agentNames) > 1 {
			request.name = t.agentNames[i]
			if slices.Contains(providerNames(), request.name) {
				// As in --agent codex --agent claude, on a machine that has neither agent yet.
				if _, err := agentNoun.find(ctx, s, request.name); fault.Is(err, fault.NotFound) {
					request.provider = enum.Provider(request.name)
				}
			} else if _, err := agentNoun.find(ctx, s, request.name); err != nil {
				return nil, err
			}
		}
		agent, err := s.prepareAgent(ctx, request, nil)
		if err != nil {
			return nil, err
		}
		agents = append(agents, agent)
	}
	return agents, nil
}

// startAttempts starts the attempts at the watcher's new issue, which it deletes if they are refused.
func (w *watcher) startAttempts(ctx context.Context, count int, agents []org.Agent) error {
	ctx = context.WithoutCancel(ctx)
	draft := eval.AttemptsDraft{Count: count}
	for _, agent := range agents {
		draft.AgentIDs = append(draft.AgentIDs, agent.ID)
	}
	_, err := client.Send(ctx, w.Client, route.StartAttempts.At(w.issue.ID), draft)
	if err != nil {
		_, _ = client.Call(ctx, w.Client, route.DeleteIssue.At(w.issue.ID)) // if this fails, the issue stays in the backlog
	}
	return err
}

// watchAttempts waits for every attempt, and prints them ranked. If interrupt is cancelled, it cancels them and waits for them to stop.
func (w *watcher) watchAttempts(interrupt context.Context, detach bool) error {
	ctx := context.WithoutCancel(interrupt)
	set, err := client.Call(ctx, w.Client, route.GetAttempts.At(w.issue.ID))
	if err != nil {
		return err
	}
	for _, attempt := range inOrder(set) {
		w.show.styled(dim, "Attempt %d, by %s: belay run logs -f %s", attempt.Number, attempt.AgentName, attempt.Run.IssueIdentifier)
	}
	if detach {
		return w.app.report(set, "Result: belay issue attempts %s", w.issue.Identifier)
	}
	started := inOrder(set)
	defer context.AfterFunc(interrupt, func() {
		w.app.err.styled(yellow, "Stopping the attempts and keeping their work. Press Ctrl-C again to leave that to the server.")
		for _, attempt := range slices.Backward(started) {
			_, _ = client.Call(ctx, w.Client, route.CancelRun.At(attempt.Run.ID)) // if this fails, so does the wait below
		}
	})()
	for shown := map[int]bool{}; set.Status == enum.AttemptsRunning; {
		time.Sleep(trialPollWait)
		if set, err = client.Call(ctx, w.Client, route.GetAttempts.At(w.issue.ID)); err != nil {
			return err
		}
		for _, attempt := range inOrder(set) {
			if !attempt.Run.Live() && !shown[attempt.Number] {
				shown[attempt.Number] = true
				w.show.styled(dim, "Attempt %d has ended: %s, check %s.", attempt.Number, attempt.StateInWords(), attempt.CheckResult.InWords())
			}
		}
	}
	w.show.line("")
	if err := w.app.printAttempts(set); err != nil || set.Status == enum.AttemptsPicked {
		return err
	}
	if set.Attempts[0].HeadCommit == nil {
		return fmt.Errorf("no attempt at %s has changed anything; read why with `belay run logs %s`",
			set.IssueIdentifier, set.Attempts[0].Run.IssueIdentifier)
	}
	return fault.New(fault.Waiting, "%s waits for you to pick an attempt", set.IssueIdentifier)
}

func inOrder(set eval.Attempts) []eval.Attempt {
	return slices.SortedFunc(slices.Values(set.Attempts), func(a, b eval.Attempt) int { return a.Number - b.Number })
}
