package cli

import (
	"context"
	"strconv"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/spend"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

func (a *app) allowanceCommand() *cobra.Command {
	show := a.onAllowance("show", "Show what a task has used of its allowance",
		func(_ context.Context, _ *session, of budget.Allowance) error {
			if a.json {
				return a.out.json(of)
			}
			var grant string
			if of.Exhausted {
				grant = of.GrantCommand()
			}
			a.out.fields("Task", of.IssueIdentifier, "Spent", of.InWords(), "Grants", strconv.FormatInt(of.Grants, 10),
				"Grant more", grant, "Id", of.ID)
			return nil
		})
	var request budget.AllowanceGrant
	grant := a.onAllowance("grant", "Let a task that has used up its allowance spend as much again",
		func(ctx context.Context, s *session, of budget.Allowance) error {
			granted, err := client.Send(ctx, s.Client, route.GrantAllowance.At(of.ID), &request)
			if err != nil {
				return err
			}
			return a.report(granted, "Granted %s as much again: it has now used %s.", granted.IssueIdentifier, granted.InWords())
		})
	grant.Flags().Int64Var(&request.Number, "number", 0, "which grant this is, counting from 1, so that repeating the command grants nothing")
	return group("allowance", "See what a task may still spend, and grant it more", show, grant)
}

// onAllowance makes a subcommand whose argument is an issue, or the id of an allowance as a notice gives it.
func (a *app) onAllowance(verb, short string, do func(context.Context, *session, budget.Allowance) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ISSUE", Short: short, Args: exactly("ISSUE"),
		Long: short + ".\n\nISSUE stands for the allowance that holds it, or else its own. An allowance's id may take its place.",
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			found, err := s.findAllowance(ctx, args[0])
			if err != nil {
				return err
			}
			return do(ctx, s, found)
		}),
	}
}

func (s *session) findAllowance(ctx context.Context, name string) (budget.Allowance, error) {
	if uuid.Validate(name) == nil {
		if found, err := client.Call(ctx, s.Client, route.GetAllowance.At(name)); !fault.Is(err, fault.NotFound) {
			return found, err
		}
	}
	on, err := s.getIssue(ctx, name)
	if err != nil {
		return budget.Allowance{}, err
	}
	if on.HeldByAllowanceID != nil {
		return client.Call(ctx, s.Client, route.GetAllowance.At(*on.HeldByAllowanceID))
	}
	return *on.Allowance, nil
}

// allowanceFlags declares the flags for a company's figures. *to stays nil unless one of them is given.
func allowanceFlags(f *form, to **budget.AllowancePatch) {
	const about = "each task's allowance"
	patch := &budget.AllowancePatch{}
	into := func(figure *budget.Limit) func(budget.Limit) {
		return func(limit budget.Limit) { *to, *figure = patch, limit }
	}
	limitFlag(f, "allowance-runs", about, "runs", parseCount, into(&patch.LimitRuns))
	limitFlag(f, "allowance-cost", about, "US dollars", spend.ParseDollars, into(&patch.LimitCostMicros))
	limitFlag(f, "allowance-tokens", about, "unpriced tokens", parseCount, into(&patch.LimitUnpricedTokens))
}

// allowanceWaitedFor returns the id of the allowance that an issue cannot go on without, or "". That allowance holds either the
// issue's own next run, or work that the blocked issue has delegated.
func allowanceWaitedFor(on issue.Issue) string {
	switch {
	case *on.Working || on.Status.Closed():
		return ""
	case on.HeldByAllowanceID != nil:
		return *on.HeldByAllowanceID
	case on.Status == enum.IssueBlocked && on.Allowance != nil && on.Allowance.HoldsWork:
		return on.Allowance.ID
	}
	return ""
}

func grantCommand(on issue.Issue) string { return "belay allowance grant " + on.Identifier }

func allowanceInWords(on issue.Issue) string {
	switch {
	case on.Allowance == nil:
		return ""
	case on.Allowance.IssueID != on.ID:
		return on.Allowance.InWords() + ", shared with " + on.Allowance.IssueIdentifier
	}
	return on.Allowance.InWords()
}

func heldInWords(on issue.Issue) string {
	if allowanceWaitedFor(on) == "" {
		return ""
	}
	return "until a person grants more: " + grantCommand(on)
}
