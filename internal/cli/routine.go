package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/stringx"
)

var routineNoun = noun[routine.Routine]{
	singular: "routine", plural: "routines", header: []string{"TITLE", "STATUS", "PRIORITY", "CONCURRENCY", "CATCH-UP"},
	listRoute: route.ListRoutines, getRoute: route.GetRoutine,
	names: func(r routine.Routine) []string { return []string{r.ID, r.Title} },
	row: func(r routine.Routine) []string {
		status := string(r.Status)
		if r.Problem != "" {
			status += ", but " + r.Problem
		}
		return []string{r.Title, status, string(r.Priority), r.ConcurrencyPolicy, r.CatchUpPolicy}
	},
	details: func(r routine.Routine) []string {
		return []string{"Description", stringx.Clip(ptr.Value(r.Description), 2000)}
	},
	related: func(ctx context.Context, s *session, r routine.Routine) []string {
		return []string{"Agent", agentNoun.nameOf(ctx, s, r.AssigneeAgentID), "Project", projectNoun.nameOf(ctx, s, r.ProjectID)}
	},
}

func (a *app) routineCommand() *cobra.Command {
	n := routineNoun
	var draft routine.Draft
	var patch routine.Patch
	add := addCommand(a, n, route.CreateRoutine, &draft.Title, &draft, func(f *form) { routineFlags(f, &draft.Fields) })
	add.Use = "add TITLE"
	add.Args = exactly("TITLE")
	edit := editCommand(a, n, route.UpdateRoutine, &patch, func(f *form) {
		f.text(&patch.Title, "title", "its new title")
		routineFlags(f, &patch.Fields)
	})
	return group("routine", "Manage work that repeats", n.list(a), n.show(a), add, edit, n.rm(a, route.DeleteRoutine),
		a.routineStatus("pause", enum.RoutinePaused, "Paused", "Stop a routine's triggers from making issues"),
		a.routineStatus("resume", enum.RoutineActive, "Resumed", "Let a routine go on from now"),
		a.routineRun(), a.routineRuns(), a.triggerCommand(), a.routineAnnotations())
}

func routineFlags(f *form, to *routine.Fields) {
	f.longText(&to.Description, "description", "what each of its issues asks for")
	f.clearable(&to.AssigneeAgentID, "agent", "the agent that gets its issues", agentNoun.id)
	f.clearable(&to.ProjectID, "project", "the project of its issues", projectNoun.id)
	named(f, &to.Priority, "priority", "critical, high, medium or low")
	f.text(&to.ConcurrencyPolicy, "concurrency", "while its last issue is open: coalesce_if_active, skip_if_active or always_enqueue")
	f.text(&to.CatchUpPolicy, "catch-up", "after downtime: skip_missed or enqueue_missed_with_cap")
}

func (a *app) routineStatus(verb string, status enum.RoutineStatus, done, short string) *cobra.Command {
	return routineNoun.on(a, verb, short, func(ctx context.Context, s *session, r routine.Routine) error {
		return sendChange(ctx, s, routineNoun, done, route.UpdateRoutine.At(r.ID), routine.Patch{Fields: routine.Fields{Status: &status}})
	})
}

func (a *app) routineRun() *cobra.Command {
	return routineNoun.on(a, "run", "Fire a routine now", func(ctx context.Context, s *session, r routine.Routine) error {
		firing, err := client.Call(ctx, s.Client, route.RunRoutine.At(r.ID))
		switch {
		case err != nil:
			return err
		case firing.Outcome == routine.Failed:
			return fault.New(fault.Conflict, "%s made no issue: %s with `belay routine edit`", r.Title, firing.Reason)
		case firing.Outcome == routine.IssueCreated:
			return a.report(firing, "Created %s.", ptr.Value(firing.IssueIdentifier))
		}
		return a.report(firing, "Made no issue: %s.", firing.Reason)
	})
}

func (a *app) routineRuns() *cobra.Command {
	var limit int
	command := routineNoun.on(a, "runs", "List a routine's firings, newest first",
		func(ctx context.Context, s *session, r routine.Routine) error {
			firings, err := client.List(ctx, s.Client, route.ListFirings.At(r.ID), limit)
			if err != nil {
				return err
			}
			return printList(a, firings, "It has not fired yet. See: belay routine trigger --help", []string{
				"TIME", "SOURCE", "OUTCOME", "ISSUE", "REASON",
			}, func(f routine.Firing) []string {
				return []string{when(*cmp.Or(f.ScheduledFor, &f.CreatedAt)), f.Source, f.Outcome, ptr.Value(f.IssueIdentifier), f.Reason}
			})
		})
	command.Flags().IntVar(&limit, "limit", control.DefaultPageSize, "how many; 0 for all")
	return command
}

func (a *app) routineAnnotations() *cobra.Command {
	return routineNoun.on(a, "annotations", "Show the annotations on a routine's description",
		func(ctx context.Context, s *session, r routine.Routine) error {
			s.companyID = r.CompanyID
			return s.printAnnotations(ctx, route.RoutineDescription, r.ID)
		})
}
