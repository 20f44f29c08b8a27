package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/stringx"
)

var companyNoun = noun[org.Company]{
	singular: "company", plural: "companies", header: []string{"NAME", "PREFIX", "CREATED"},
	listRoute: route.ListCompanies, getRoute: route.GetCompany,
	names:   func(c org.Company) []string { return []string{c.ID, c.IssuePrefix, c.Name} },
	row:     func(c org.Company) []string { return []string{c.Name, c.IssuePrefix, when(c.CreatedAt)} },
	details: func(c org.Company) []string { return []string{"Allowance", c.Allowance.InWords()} },
}

func (a *app) companyCommand() *cobra.Command {
	n := companyNoun
	var draft org.CompanyDraft
	var patch org.CompanyPatch
	var sure bool
	rm := n.on(a, "rm", "Delete a company with everything in it", func(ctx context.Context, s *session, c org.Company) error {
		if !sure {
			return fault.New(fault.Usage, "this deletes %s with all its issues, runs and history; add --yes if you mean it", c.Name)
		}
		return sendChange(ctx, s, n, "Deleted", route.DeleteCompany.At(c.ID), route.None{})
	})
	rm.Flags().BoolVar(&sure, "yes", false, "confirm")
	return group("company", "Manage companies, which share nothing", n.list(a), n.show(a),
		addCommand(a, n, route.CreateCompany, &draft.Name, &draft, func(f *form) {
			f.command.Flags().StringVar(&draft.IssuePrefix, "prefix", "", "what its issues' identifiers start with")
			allowanceFlags(f, &draft.Allowance)
		}),
		editCommand(a, n, route.UpdateCompany, &patch, func(f *form) {
			f.text(&patch.Name, "name", "its new name")
			allowanceFlags(f, &patch.Allowance)
		}), rm, a.companyActivity())
}

func (a *app) companyActivity() *cobra.Command {
	var action, runID string
	var limit int
	command := &cobra.Command{
		Use: "activity", Short: "List who did what, newest first", Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			if runID != "" {
				found, err := s.getRun(ctx, runID)
				if err != nil {
					return err
				}
				runID, s.companyID = found.ID, found.CompanyID
			}
			entries, err := listIn(ctx, s, route.ListActivity.Where(route.ActivityQuery{Filter: audit.Filter{Action: action, RunID: runID}}), limit)
			if err != nil {
				return err
			}
			names, err := s.actorNames(ctx)
			if err != nil {
				return err
			}
			headers := []string{"WHEN", "WHO", "ACTION", "ENTITY", "NAME", "DETAILS"}
			return printList(a, entries, "Nothing matches.", headers, func(e audit.Entry) []string {
				who := names.of(e.AgentID, e.UserID, "Belay")
				if e.ActorName != "" && who != control.OperatorUserID {
					who = e.ActorName
				}
				return []string{when(e.CreatedAt), who, e.Action, e.EntityID, stringx.Clip(e.EntityName, 40), stringx.Clip(string(e.Details), 100)}
			})
		}),
	}
	command.Flags().StringVar(&action, "action", "", "only this action, such as issue.created")
	command.Flags().StringVar(&runID, "run", "", "only what this run did")
	command.Flags().IntVar(&limit, "limit", control.DefaultPageSize, "how many; 0 for all")
	return command
}
