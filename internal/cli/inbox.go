package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/notice"
	"github.com/belay/belay/internal/route"
)

var noticeNoun = noun[notice.Notice]{
	singular: "notice", plural: "notices", command: "inbox",
	listRoute: route.ListInbox, getRoute: route.GetNotice,
	names: func(n notice.Notice) []string { return []string{n.ID, shortID(n.ID)} },
}

func (a *app) inboxCommand() *cobra.Command {
	n := noticeNoun
	show := n.on(a, "show", "Show one notice whole", func(_ context.Context, _ *session, item notice.Notice) error {
		if a.json {
			return a.out.json(item)
		}
		a.printNotice(item, true)
		return nil
	})
	command := a.inboxList("inbox", "See what waits for a person")
	command.AddCommand(a.inboxList("list", "List what waits: finished work, then the rest"), show,
		n.action(a, route.DismissNotice, "dismiss", "Dismissed", "Take a notice out of the inbox"),
		n.on(a, "allow", "Allow the host that a run was refused, for its whole project", a.allowHost))
	return command
}

func (a *app) allowHost(ctx context.Context, s *session, item notice.Notice) error {
	allowed, err := client.Send(ctx, s.Client, route.AllowHost.At(item.ID), route.None{})
	if err != nil {
		return err
	}
	if a.json {
		return a.out.json(allowed)
	}
	request, err := notice.ParseHostRequest(allowed.SubjectID)
	if err == nil {
		a.out.line("Allowed %s for the issue's project, or for its agent if it has no project.", request.Rule.Target)
	}
	return err
}

func (a *app) inboxList(use, short string) *cobra.Command {
	var kind string
	command := &cobra.Command{
		Use: use, Short: short, Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			notices, err := listIn(ctx, s, route.ListInbox.Where(route.InboxQuery{Filter: notice.Filter{Kind: notice.Kind(kind)}}), client.All)
			if err != nil {
				return err
			}
			if a.json || len(notices) == 0 {
				return printList(a, notices, "Nothing waits for you.", nil, nil)
			}
			for _, finished := range []bool{true, false} {
				for _, item := range notices {
					if (item.Work != nil) == finished {
						a.printNotice(item, false)
					}
				}
			}
			return nil
		}),
	}
	command.Flags().StringVar(&kind, "kind", "", "only this kind, such as question or review")
	return command
}

// printNotice prints a notice. An agent may have written its detail, so each line of the detail gets a prefix that keeps it
// from being mistaken for Belay's suggested command.
func (a *app) printNotice(n notice.Notice, whole bool) {
	a.out.styled(bold, "%s  %s  %s", noticeNoun.label(n), when(n.CreatedAt), oneLine(n.Title))
	for line := range strings.Lines(n.Detail) {
		a.out.line("  | %s", strings.TrimRight(line, "\n"))
		if !whole {
			break
		}
	}
	if n.Work != nil {
		a.printWork(*n.Work)
	}
	a.out.styled(cyan, "  %s", n.Command)
}

func (a *app) printWork(w notice.FinishedWork) {
	facts := []string{w.Change, "check " + strings.ReplaceAll(w.Check, "_", " "), w.Cost}
	if w.PullRequest != "" {
		facts = append(facts, strings.TrimSpace("pull request "+w.PullRequest+" "+w.PullRequestURL))
	}
	a.out.line("  %s", oneLine(strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), ", ")))
	for _, unusual := range w.Unusual {
		a.out.line("  ! %s", oneLine(unusual))
	}
}
