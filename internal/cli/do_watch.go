package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/wire"
)

// watcher follows the runs of one issue until the issue has no more work pending.
type watcher struct {
	*session
	show  *printer
	issue issue.Issue
	// seenID is the id of the newest run that needs no more watching, because it has ended or was skipped. last is the most
	// recent run that the watcher followed.
	seenID string
	last   run.Run
}

func (w *watcher) runs(ctx context.Context) ([]run.Run, error) {
	return listIn(ctx, w.session, route.ListRuns.Where(route.RunQuery{Filter: run.Filter{IssueID: w.issue.ID}}), control.DefaultPageSize)
}

func (w *watcher) skipEarlierRuns(ctx context.Context) error {
	runs, err := w.runs(ctx)
	if at := slices.IndexFunc(runs, func(r run.Run) bool { return !r.Live() }); at >= 0 {
		w.seenID = runs[at].ID
	}
	return err
}

// admissionWait is the polling interval while waiting for a run to be created.
const admissionWait = 10 * time.Millisecond

// watch follows each run to its end. If interrupt is cancelled, it cancels the run and keeps following it, so that the work
// is on the branch and the processes are gone before the command returns.
func (w *watcher) watch(interrupt context.Context) (err error) {
	ctx := context.WithoutCancel(interrupt)
	for {
		// Read the issue before its runs: if the issue has no pending work, the list read afterwards is sure to include all
		// of its runs.
		if w.issue, err = w.getIssue(ctx, w.issue.ID); err != nil {
			return err
		}
		runs, err := w.runs(ctx)
		if err != nil {
			return err
		}
		runs = slices.DeleteFunc(runs, func(r run.Run) bool { return r.ID <= w.seenID })
		if len(runs) == 0 {
			if id := allowanceWaitedFor(w.issue); id != "" {
				holder, err := client.Call(ctx, w.Client, route.GetAllowance.At(id))
				if err != nil {
					return err
				}
				if !holder.Exhausted {
					continue // more was granted just now
				}
				return w.conclude(w.heldByAllowance(holder))
			}
			if !*w.issue.Working && w.issue.HeldByBudgetID != nil && !w.issue.Status.Closed() {
				holder, err := budgetNoun.find(ctx, w.session, *w.issue.HeldByBudgetID)
				if fault.Is(err, fault.NotFound) {
					continue // the budget was deleted just now
				}
				if err != nil {
					return err
				}
				return w.conclude(heldByBudget(w.issue.Identifier, holder))
			}
			if !*w.issue.Working {
				if err := w.showQuestions(ctx); err != nil {
					return err
				}
				if err := w.awaitPull(interrupt); err != nil && interrupt.Err() == nil {
					return err
				}
				return w.conclude(w.verdict())
			}
			time.Sleep(admissionWait)
			continue
		}
		next := runs[len(runs)-1]
		waits := next.NotBefore != nil && time.Until(*next.NotBefore) > 0 && next.Live() && interrupt.Err() == nil
		if waits && next.WakeReason == run.WakeOverloaded {
			w.show.styled(yellow, "\nThe model is overloaded, so the work goes on in %s.", time.Until(*next.NotBefore).Round(time.Second))
		} else if waits {
			return w.conclude(fmt.Errorf("the provider is out of quota, so %s waits until %s and then goes on by itself; "+
				"a follow-up tries at once, and `belay run cancel %[1]s` gives up", w.issue.Identifier, when(*next.NotBefore)))
		}
		if err := w.follow(ctx, interrupt, next); err != nil {
			return err
		}
	}
}

func (w *watcher) follow(ctx, interrupt context.Context, next run.Run) (err error) {
	defer context.AfterFunc(interrupt, func() {
		w.app.err.styled(yellow, "Stopping the agent and keeping its work. Press Ctrl-C again to leave that to the server.")
		if _, err := client.Call(ctx, w.Client, route.CancelRun.At(next.ID)); err != nil {
			w.app.err.styled(red, "The run was not stopped: %s. To stop it: belay run cancel %s", err, next.IssueIdentifier)
		}
	})()
	if next.Role == enum.RoleConsulted {
		w.show.styled(bold, "\nConsulting the agent that was mentioned")
	} else if next.WakeReason == run.WakeFallback {
		w.show.styled(bold, "\nA fallback takes over from %s", next.FallbackFor.InWords())
	} else if w.last.ID != "" {
		w.show.styled(bold, "\nRunning again (%s)", next.WakeReason)
	}
	unstarted := w.noteLongWait(ctx, next.ID)
	defer unstarted.Stop()
	t := &transcript{out: w.show}
	ended, err := w.Follow(ctx, next.ID, func(event run.Event) {
		unstarted.Stop()
		t.show(event)
	})
	t.endLine()
	w.seenID = next.ID
	if next.Role == enum.RoleAssignee {
		w.last = ended
	}
	return err
}

func (w *watcher) showQuestions(ctx context.Context) error {
	pending, err := w.pendingOn(ctx, w.issue)
	for _, asked := range pending {
		printInteraction(w.show, w.issue.Identifier, asked)
	}
	return err
}

func heldByBudget(identifier string, by budget.Budget) error {
	return fault.New(fault.Waiting, "%s is held by the budget %q (%s), and goes on by itself %s; raise it with `belay budget edit %s`",
		identifier, by.Name, by.InWords(), by.Remedy(), by.ID)
}

func (w *watcher) heldByAllowance(by budget.Allowance) error {
	return fault.New(fault.Waiting, "%s is held by the allowance of %s (%s), and its work is kept; grant as much again with `%s`",
		w.issue.Identifier, by.IssueIdentifier, by.InWords(), grantCommand(w.issue))
}

// verdict returns nil if the issue is done, and otherwise an error that says what to do next.
func (w *watcher) verdict() error {
	id := w.issue.Identifier
	goOn := fmt.Sprintf(`belay do --issue %s "…"`, id)
	if w.issue.PlanWaits {
		goOn += " --mode planning"
	}
	switch {
	case w.issue.Status == enum.IssueDone:
		return pullProblem(w.issue)
	case w.issue.Status == enum.IssueInReview && len(w.last.Problems) > 0:
		return fault.New(fault.Waiting, "%s is not done, for the reason above; nothing was deleted, so go on with: %s", id, goOn)
	case w.issue.Status == enum.IssueInReview && w.last.DeliveryReason != nil:
		return fault.New(fault.Waiting, "%s is not done, because its branch lacks the work; clear the cause, then: belay issue deliver %[1]s", id)
	case w.issue.Status == enum.IssueInReview && w.last.Outcome() == run.OutcomeCheckFailed:
		return fault.New(fault.Waiting, "%s waits for you, and its check failed; read it with `belay issue show %[1]s`, and go on with: %s",
			id, goOn)
	case w.issue.Status == enum.IssueInReview:
		return fault.New(fault.Waiting, "%s waits for you; read it with `belay issue show %[1]s`, and answer with: %s", id, goOn)
	case w.last.Status == enum.RunCancelled:
		return fmt.Errorf("%s was stopped, and its work is kept; go on with: %s", id, goOn)
	case w.last.Reason != nil:
		return fmt.Errorf("%s is %s: %s", id, w.issue.Status, *w.last.Reason)
	case w.last.Check != nil && !w.last.Check.Passed:
		return fmt.Errorf("%s is %s because its check keeps failing (--check changes it); go on with: %s", id, w.issue.Status, goOn)
	default:
		return fmt.Errorf("%s is %s; read why with `belay issue show %[1]s`, and go on with: %[3]s", id, w.issue.Status, goOn)
	}
}

// doResult is the output of belay do --json.
type doResult struct {
	Issue         string            `json:"issue"`
	RunID         *string           `json:"runId"`
	Status        *enum.RunStatus   `json:"status"`
	IssueStatus   enum.IssueStatus  `json:"issueStatus"`
	Check         issue.CheckStatus `json:"check"`
	Branch        *string           `json:"branch"`
	ContextDigest *string           `json:"contextDigest"`
	PullRequest   *string           `json:"pullRequest,omitempty"`
}

// detach says how to follow the work that has just been started. A background server stays up as long as it has any.
func (w *watcher) detach() error {
	id := w.issue.Identifier
	if !w.app.json {
		w.show.fields("Watch", "belay run logs -f "+id, "Result", "belay issue show "+id)
		return nil
	}
	return w.app.out.json(doResult{Issue: id, IssueStatus: w.issue.Status, Check: w.issue.CheckResult.Status, Branch: w.issue.Branch})
}

// conclude prints the final state of the issue and its last run, and returns verdict.
func (w *watcher) conclude(verdict error) error {
	id, last := w.issue.Identifier, w.last
	if last.DeliveryReason != nil {
		w.app.err.styled(yellow, "The branch was not updated: %s", *last.DeliveryReason)
	}
	if w.app.json {
		return cmp.Or(w.app.out.json(doResult{
			Issue: id, RunID: ptr.NonZero(last.ID), Status: ptr.NonZero(last.Status),
			IssueStatus: w.issue.Status, Check: w.issue.CheckResult.Status, Branch: w.issue.Branch, ContextDigest: last.ContextDigest,
			PullRequest: w.pullURL(),
		}), verdict)
	}
	if w.issue.PlanWaits {
		defer w.show.styled(dim, "To accept the plan and have it implemented: belay issue accept %s", id)
	}
	if last.Delivery == nil && verdict != nil {
		return verdict
	}
	w.show.line("")
	if verdict == nil {
		w.show.styled(green, "%s is done.", id)
	}
	var read, merge string
	if ptr.Value(last.Delivery) == wire.DeliveryPushed {
		read, merge = "belay issue diff "+id, "belay issue merge "+id
		if w.app.sample != "" {
			merge = "(cd '" + strings.ReplaceAll(w.app.sample, "'", `'\''`) + "' && " + merge + ")"
		}
	}
	var pull string
	if w.issue.PullRequest != nil && merge != "" {
		pull, merge = pullInWords(w.issue.PullRequest), ""
	}
	branch := ptr.Value(w.issue.Branch)
	if ptr.Value(last.Delivery) == wire.DeliveryEmpty && len(last.Problems) == 0 {
		branch = "none, since nothing has changed"
	}
	w.show.fields("Branch", branch, "Check", w.issue.CheckResult.InWords(), "Context", short(ptr.Value(last.ContextDigest)),
		"Tokens", tokens(last.Usage), "Cost", last.InWords(), "Run", "belay run show "+id, "Read", read, "Merge", merge, "Pull request", pull)
	return verdict
}

func tokens(usage wire.Usage) string {
	if usage == (wire.Usage{}) {
		return ""
	}
	return fmt.Sprintf("%d in (%d cached), %d out", usage.InputTokens, usage.CachedInputTokens, usage.OutputTokens)
}
