package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/run"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

func (a *app) runCommand() *cobra.Command {
	command := group("run", "Inspect, compare, replay and attest runs", a.runList(),
		a.runShow(), a.runLogs(), a.runCancel(), a.runDiff(), a.runReplay(), a.runAttest())
	command.Long = "Inspect, compare, replay and attest runs. " +
		"RUN is a run's id, whole or as the list prints it, or an issue for its newest run."
	return command
}

// getRun returns the run with the given id or short id. If id names an issue instead, it returns that issue's newest run.
func (s *session) getRun(ctx context.Context, id string) (run.Run, error) {
	found, err := client.Call(ctx, s.Client, route.GetRun.At(id))
	if !fault.Is(err, fault.NotFound) {
		return found, err
	}
	if isShortID(id) {
		return s.getRunByShortID(ctx, id)
	}
	on, err := s.getIssue(ctx, id)
	if err != nil {
		return found, fmt.Errorf("there is no run or issue %q; see `belay run list`", id)
	}
	s.companyID = on.CompanyID
	runs, err := listIn(ctx, s, route.ListRuns.Where(route.RunQuery{Filter: run.Filter{IssueID: on.ID}}), 1)
	if err != nil || len(runs) == 0 {
		return found, cmp.Or(err, fmt.Errorf("%s has had no run yet", on.Identifier))
	}
	return s.getRun(ctx, runs[0].ID)
}

// waitInWords says what a queued run waits for, and until when if that is known.
func waitInWords(r run.Run) string {
	if r.WaitingFor == "" || r.NotBefore == nil || r.NotBefore.Before(time.Now()) {
		return r.WaitingFor
	}
	return r.WaitingFor + ", until " + when(*r.NotBefore)
}

// getRunByShortID searches the newest page of runs first, and the whole list only if that fails.
func (s *session) getRunByShortID(ctx context.Context, id string) (found run.Run, err error) {
	for _, limit := range []int{control.DefaultPageSize, client.All} {
		var runs []run.Run
		if runs, err = listIn(ctx, s, route.ListRuns, limit); err != nil {
			return found, err
		}
		if found, err = pick(runs, "run", id, func(r run.Run) []string { return []string{r.ID} }); err == nil {
			return s.getRun(ctx, found.ID)
		}
	}
	return found, fmt.Errorf("%w; see `belay run list`", err)
}

// awaitAdmission waits until an issue with pending work has a queued or running run. It returns at once if id does not name
// such an issue.
func (s *session) awaitAdmission(ctx context.Context, id string) error {
	for {
		on, err := s.getIssue(ctx, id)
		if err != nil || !*on.Working {
			return ctx.Err()
		}
		if newest, err := s.getRun(ctx, id); err == nil && newest.Live() {
			return nil
		}
		if err := pause(ctx, 10*admissionWait); err != nil {
			return err
		}
	}
}

// noteLongWait starts a two-second timer that prints what the run is waiting for. The caller stops the timer to cancel the message.
func (s *session) noteLongWait(ctx context.Context, runID string) *time.Timer {
	return time.AfterFunc(2*time.Second, func() {
		if queued, err := client.Call(ctx, s.Client, route.GetRun.At(runID)); err == nil && queued.Live() {
			s.app.err.styled(dim, "Waiting for %s…", cmp.Or(queued.WaitingFor, "the workspace"))
		}
	})
}

// onRun returns a cobra RunE for a command whose argument names a run. It looks the run up and calls do with it.
func (a *app) onRun(do func(context.Context, *session, run.Run) error) func(*cobra.Command, []string) error {
	return a.connected(func(ctx context.Context, s *session, args []string) error {
		found, err := s.getRun(ctx, args[0])
		if err != nil {
			return err
		}
		return do(ctx, s, found)
	})
}

func (a *app) runList() *cobra.Command {
	var issueID, status string
	var limit int
	command := &cobra.Command{
		Use: "list", Short: "List runs, newest first", Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			runs, err := listIn(ctx, s,
				route.ListRuns.Where(route.RunQuery{Filter: run.Filter{IssueID: issueID, Status: enum.RunStatus(status)}}), limit)
			if err != nil {
				return err
			}
			return printList(a, runs, `No runs. Start one with: belay do "TASK"`, []string{
				"RUN", "ISSUE", "STATUS", "CREATED", "TOOK", "CONTEXT",
			}, func(r run.Run) []string {
				return []string{shortID(r.ID), r.IssueIdentifier, outcomeOf(r), when(r.CreatedAt), took(r), short(ptr.Value(r.ContextDigest))}
			})
		}),
	}
	command.Flags().StringVar(&issueID, "issue", "", "only this issue's")
	command.Flags().StringVar(&status, "status", "", "only this status")
	command.Flags().IntVar(&limit, "limit", control.DefaultPageSize, "how many; 0 for all")
	return command
}

// outcomeOf is the run's status, or "check failed".
func outcomeOf(r run.Run) string {
	if r.Outcome() == run.OutcomeCheckFailed {
		return "check failed"
	}
	return string(r.Status)
}

func took(r run.Run) string {
	if r.StartedAt == nil || r.EndedAt == nil {
		return ""
	}
	return r.EndedAt.Sub(*r.StartedAt).Round(100 * time.Millisecond).String()
}

func (a *app) runShow() *cobra.Command {
	return &cobra.Command{
		Use: "show RUN", Short: "Show a run with its context and receipts", Args: exactly("RUN"),
		RunE: a.onRun(func(ctx context.Context, s *session, r run.Run) error {
			receipts, err := client.List(ctx, s.Client, route.ListReceipts.At(r.ID), client.All)
			if err != nil {
				return err
			}
			var pinned *manifest.Context
			if r.ContextDigest != nil {
				pinned = new(manifest.Context)
				if *pinned, err = client.Call(ctx, s.Client, route.GetRunContext.At(r.ID)); err != nil {
					return err
				}
			}
			if a.json {
				return a.out.json(struct {
					run.Run
					Context  *manifest.Context `json:"context"`
					Receipts []run.Receipt     `json:"receipts"`
				}{r, pinned, receipts})
			}
			a.printRun(r)
			a.printContext(pinned)
			a.printReceipts(receipts)
			return nil
		}),
	}
}

func (a *app) printRun(r run.Run) {
	var sandbox, check string
	if r.Sandbox != nil {
		sandbox = r.Sandbox.Summary()
	}
	if r.Check != nil {
		check = passedOrFailed(r.Check.Passed)
	}
	var phases []string
	for _, phase := range []string{"bundles", "workspace", "network", "setup", "provider", "commit", "check", "deliver"} {
		if millis, happened := r.Timings[phase]; happened {
			phases = append(phases, fmt.Sprintf("%s %.0f ms", phase, millis))
		}
	}
	a.out.styled(bold, "Run %s on %s", r.ID, r.IssueIdentifier)
	a.out.fields(append([]string{
		"Status", outcomeOf(r), "Waits for", waitInWords(r), "Reason", ptr.Value(r.Reason),
		"Woken by", r.WakeReason, "Report", ptr.Value(r.Report), "Check", check,
		"Provider", string(r.Provider) + " " + r.ProviderVersion, "Model", r.Model, "Effort", string(r.Effort),
		"Fallback for", r.FallbackFor.InWords(), "Tokens", tokens(r.Usage), "Cost", r.InWords(),
		"Took", took(r), "Branch", ptr.Value(r.Branch), "Base", short(ptr.Value(r.BaseCommit)), "Head", short(ptr.Value(r.HeadCommit)),
		"Delivery", strings.TrimSpace(string(ptr.Value(r.Delivery)) + " " + ptr.Value(r.DeliveryReason)),
		"Phases", strings.Join(phases, ", "), "Repository config", short(r.RepositoryConfig), "Sandbox", sandbox,
		"Transcript", transcriptState(r),
	}, r.Network.Fields()...)...)
}

// transcriptState is empty for a run that has all its events.
func transcriptState(r run.Run) string {
	if r.EventsExpiredAt == nil {
		return ""
	}
	return "removed, because its issue was deleted or it was past its retention"
}

func (a *app) printContext(pinned *manifest.Context) {
	if pinned == nil {
		return
	}
	a.out.styled(bold, "\nContext %s", pinned.AggregateDigest)
	rows := [][]string{
		{"prompt", short(pinned.Prompt.Digest), fmt.Sprintf("revision %d", pinned.Prompt.Revision)},
		{"instructions", short(pinned.Instructions.Bundle.Digest), pinned.Instructions.EntryPath},
	}
	for _, skill := range pinned.Skills {
		rows = append(rows, []string{"skill", short(skill.Bundle.Digest), skill.Key})
	}
	rows = append(rows, []string{"tools", short(pinned.Tools.Digest), fmt.Sprintf("%d tools", len(pinned.Tools.Tools))})
	for _, name := range pinned.Tools.Connections {
		rows = append(rows, []string{"connection", "", name})
	}
	for _, omitted := range pinned.Tools.Omitted {
		rows = append(rows, []string{"omitted", "", omitted.Connection + ": " + omitted.Reason})
	}
	a.out.table(rows)
}

func (a *app) printReceipts(receipts []run.Receipt) {
	if len(receipts) == 0 {
		return
	}
	a.out.styled(bold, "\nReceipts")
	var rows [][]string
	for _, receipt := range receipts {
		rows = append(rows, []string{
			receipt.CreatedAt.Local().Format(time.TimeOnly), receipt.CallID, receipt.Tool, ptr.Value(receipt.APIOperationID),
		})
	}
	a.out.table(rows)
}

func (a *app) runLogs() *cobra.Command {
	var follow bool
	command := &cobra.Command{
		Use: "logs RUN", Short: "Print everything that a run did", Args: exactly("RUN"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			if follow {
				if err := s.awaitAdmission(ctx, args[0]); err != nil {
					return err
				}
			}
			r, err := s.getRun(ctx, args[0])
			if err != nil {
				return err
			}
			if state := transcriptState(r); state != "" {
				a.err.line("The transcript was %s.", state)
			}
			t := &transcript{out: a.out, whole: true}
			defer t.endLine()
			show := t.show
			if a.json {
				show = func(event run.Event) { _ = a.out.json(event) } // a closed pipe ends the process
			}
			if follow || !r.Live() {
				unstarted := s.noteLongWait(ctx, r.ID)
				defer unstarted.Stop()
				_, err := s.Follow(ctx, r.ID, func(event run.Event) {
					unstarted.Stop()
					show(event)
				})
				return err
			}
			events, err := client.List(ctx, s.Client, route.ListEvents.At(r.ID), client.All)
			for _, event := range events {
				show(event)
			}
			return err
		}),
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run ends")
	return command
}

func (a *app) runCancel() *cobra.Command {
	return &cobra.Command{
		Use: "cancel RUN", Short: "Stop a run and keep its work", Args: exactly("RUN"),
		RunE: a.onRun(func(ctx context.Context, s *session, r run.Run) error {
			progress := a.showProgress("Stopping the agent and keeping its work")
			_, err := client.Call(ctx, s.Client, route.CancelRun.At(r.ID))
			if err == nil {
				r, err = s.Follow(ctx, r.ID, func(run.Event) {})
			}
			progress.end()
			if err != nil {
				return err
			}
			if a.json {
				return a.out.json(r)
			}
			a.out.line("The run on %s ended as %s.", r.IssueIdentifier, outcomeOf(r))
			return nil
		}),
	}
}

func passedOrFailed(passed bool) string {
	if passed {
		return "passed"
	}
	return "failed"
}
