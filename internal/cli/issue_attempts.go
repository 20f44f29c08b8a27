package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

func (a *app) issueAttempts() *cobra.Command {
	return &cobra.Command{
		Use: "attempts ISSUE", Short: "Rank an issue's attempts by check, then by size and cost", Args: exactly("ISSUE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) error {
			set, err := client.Call(ctx, s.Client, route.GetAttempts.At(on.ID))
			if err != nil {
				return err
			}
			return a.printAttempts(set)
		}),
	}
}

func (a *app) printAttempts(set eval.Attempts) error {
	if a.json {
		return a.out.json(set)
	}
	rows := [][]string{{"ATTEMPT", "ISSUE", "AGENT", "CHECK", "CHANGE", "COST", "TOOK", "STATE"}}
	for _, attempt := range set.Attempts {
		rows = append(rows, []string{
			strconv.Itoa(attempt.Number), attempt.Run.IssueIdentifier, attempt.AgentName, attempt.CheckResult.InWords(),
			cmp.Or(attempt.ChangeSize.InWords(), "none"), cmp.Or(attempt.Run.InWords(), "-"), took(attempt.Run), attempt.StateInWords(),
		})
	}
	a.out.table(rows)
	for _, attempt := range inOrder(set) {
		why := slices.Concat([]string{ptr.Value(attempt.Run.Reason), ptr.Value(attempt.Run.DeliveryReason)}, attempt.Run.Problems)
		if text := oneLine(strings.Join(why, " ")); text != "" {
			a.out.styled(yellow, "Attempt %d: %s", attempt.Number, text)
		}
	}
	if best := set.Attempts[0]; set.Status != enum.AttemptsPicked && best.HeadCommit != nil {
		a.out.line("")
		a.out.fields("Read", "belay issue diff "+best.Run.IssueIdentifier,
			"Pick", "belay issue pick "+set.IssueIdentifier+" "+strconv.Itoa(best.Number))
	}
	return nil
}

// printAnyAttempts prints the issue's attempts, if it has some.
func (s *session) printAnyAttempts(ctx context.Context, on issue.Issue) error {
	set, err := client.Call(ctx, s.Client, route.GetAttempts.At(on.ID))
	if fault.Is(err, fault.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	s.app.out.line("")
	return s.app.printAttempts(set)
}

func (a *app) issuePick() *cobra.Command {
	return &cobra.Command{
		Use: "pick ISSUE ATTEMPT", Short: "Make one attempt the issue's work, and discard the rest", Args: exactly("ISSUE", "ATTEMPT"),
		Long: "Make one attempt the issue's work, and discard the rest with their branches. ATTEMPT is its number, or its own issue.",
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, args []string) error {
			set, err := client.Call(ctx, s.Client, route.GetAttempts.At(on.ID))
			if err != nil {
				return err
			}
			wanted := strings.TrimSpace(args[0])
			at := slices.IndexFunc(set.Attempts, func(one eval.Attempt) bool {
				return strconv.Itoa(one.Number) == wanted || strings.EqualFold(one.Run.IssueIdentifier, wanted)
			})
			if at < 0 {
				return fault.New(fault.Usage, "%s has no attempt %q; give a number from 1 to %d", on.Identifier, wanted, len(set.Attempts))
			}
			chosen := eval.PickRequest{Attempt: set.Attempts[at].Number}
			if on, err = sendWithProgress(ctx, s, "Picking", route.PickAttempt.At(on.ID), chosen); err != nil {
				return err
			}
			w := &watcher{session: s, issue: on}
			if err := w.awaitPull(ctx); err != nil {
				return err
			}
			if err := a.report(w.issue, "%s has the work of attempt %d, and is %s.", on.Identifier, chosen.Attempt, on.Status); err != nil {
				return err
			}
			if !a.json {
				merge, pull := "belay issue merge "+on.Identifier, ""
				if w.issue.PullRequest != nil {
					merge, pull = "", pullInWords(w.issue.PullRequest)
				}
				a.out.fields("Branch", ptr.Value(on.Branch), "Check", on.CheckResult.InWords(), "Read", "belay issue diff "+on.Identifier,
					"Merge", merge, "Pull request", pull)
			}
			return pullProblem(w.issue)
		}),
	}
}

// requirePick refuses to treat an issue as having work while its attempts wait for a pick.
func (s *session) requirePick(ctx context.Context, on issue.Issue) error {
	if on.BaseCommit != nil || on.AssigneeAgentID != nil {
		return nil
	}
	set, err := client.Call(ctx, s.Client, route.GetAttempts.At(on.ID))
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	if err == nil && slices.ContainsFunc(set.Attempts, func(one eval.Attempt) bool { return one.HeadCommit != nil || one.Run.Live() }) {
		return fault.New(fault.Conflict, "%s has no work until you pick one of its attempts; see `belay issue attempts %[1]s`", on.Identifier)
	}
	return err
}
