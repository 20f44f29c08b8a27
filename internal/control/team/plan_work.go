package team

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/control/team/teamfile"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
)

func (p *plan) planProjects(context.Context) error {
	nameOf := func(h existing[issue.ProjectDraft]) string { return h.entry.Name }
	haves, left := matchByKey(mapSlice(p.doc.Projects, func(e issue.ProjectDraft) string { return e.Name }), p.live.projects, nameOf)
	reportUnnamed(p, "project", left, nameOf)
	for i, have := range haves {
		want, at := withDefaults(p.doc.Projects[i], projectDefaults()), teamfile.At("projects", i)
		what, id := "project "+want.Name, cmp.Or(have.id, store.NewID())
		if strings.HasPrefix(*want.Repository, ".") {
			if !filepath.IsAbs(p.in.Dir) {
				return p.doc.Locate(at, what, fault.New(fault.Invalid,
					"repository is a path from this file, which a server on another machine cannot follow; give a git URL"))
			}
			want.Repository = new(filepath.Join(p.in.Dir, *want.Repository))
		}
		p.ids[reference{"project", want.Name}] = id
		patch, found := diffFields(withDefaults(have.entry, projectDefaults()), want)
		if !p.addChange(have.id == "", "project", want.Name, found) {
			continue
		}
		p.addStep(at, what, func(ctx context.Context, tx *store.Tx) error {
			if have.id == "" {
				_, err := issue.AddProject(ctx, tx, p.actor, p.company.ID, id, patch)
				return err
			}
			row, err := tx.GetProject(ctx, id)
			if err == nil {
				_, err = issue.ChangeProject(ctx, tx, p.actor, row, issue.ProjectPatch{ProjectFields: patch.ProjectFields})
			}
			return err
		})
	}
	return nil
}

func (p *plan) planRoutines(context.Context) error {
	titleOf := func(r liveRoutine) string { return r.entry.Title }
	haves, left := matchByKey(mapSlice(p.doc.Routines, func(e teamfile.Routine) string { return e.Title }), p.live.routines, titleOf)
	reportUnnamed(p, "routine", left, titleOf)
	for i, have := range haves {
		want, at, id := p.doc.Routines[i], teamfile.At("routines", i), cmp.Or(have.id, store.NewID())
		want.Status = cmp.Or(want.Status, have.entry.Status) // what a person paused stays paused
		patch, found := diffFields(withDefaults(have.entry, routineDefaults()), withDefaults(want, routineDefaults()), "triggers")
		if found.has("assignee") {
			patch.AssigneeAgentID = p.idOf("agent", want.Assignee)
		}
		if found.has("project") {
			patch.ProjectID = p.idOf("project", want.Project)
		}
		if have.id == "" || len(found) > 0 {
			p.addStep(at, "routine "+want.Title, func(ctx context.Context, tx *store.Tx) error {
				if have.id == "" {
					_, err := routine.Add(ctx, tx, p.actor, p.company.ID, id, patch.Draft)
					return err
				}
				row, err := tx.GetRoutine(ctx, id)
				if err == nil {
					_, err = p.Routines.Change(ctx, tx, p.actor, row, routine.Patch{Fields: patch.Fields})
				}
				return err
			})
		}
		p.addChange(have.id == "", "routine", want.Title, append(found, p.planTriggers(at, id, want, have.triggers)...))
	}
	return nil
}

func triggerName(t routine.TriggerDraft) string {
	return strings.TrimSpace(t.Kind + " " + ptr.Value(t.Label))
}

// planTriggers changes a trigger in place where it can, so that a webhook keeps its address and its secret.
func (p *plan) planTriggers(
	routineAt teamfile.Place, routineID string, of teamfile.Routine, triggers []existing[routine.TriggerDraft],
) (all differences) {
	wants := mapSlice(of.Triggers, func(t routine.TriggerDraft) routine.TriggerDraft {
		label, expression, timezone := routine.Normalize(t.Kind, ptr.Value(t.Label), ptr.Value(t.CronExpression), ptr.Value(t.Timezone))
		t.Label, t.CronExpression, t.Timezone = &label, &expression, &timezone
		return t
	})
	what := "routine " + of.Title
	haves, left := matchByKey(mapSlice(wants, triggerName), triggers, func(h existing[routine.TriggerDraft]) string {
		return triggerName(h.entry)
	})
	for _, gone := range left {
		all.compare("trigger", triggerName(gone.entry), "removed")
		p.addStep(routineAt, what, func(ctx context.Context, tx *store.Tx) error {
			row, err := tx.GetRoutineTrigger(ctx, gone.id)
			if err == nil {
				_, err = routine.RemoveTrigger(ctx, tx, p.actor, row)
			}
			return err
		})
	}
	for i, have := range haves {
		want, at := withDefaults(wants[i], withDefaults(routine.TriggerDraft{
			TriggerPatch: routine.TriggerPatch{Enabled: have.entry.Enabled},
		}, triggerDefaults(wants[i].Kind))), routineAt.At("triggers", i)
		if have.id == "" {
			all.compare("trigger", "none", strings.TrimSpace(triggerName(want)+" "+*want.CronExpression+" "+*want.Timezone))
			p.addStep(at, what, func(ctx context.Context, tx *store.Tx) error { return p.addTrigger(ctx, tx, routineID, want) })
			continue
		}
		patch, found := diffFields(have.entry, want)
		for _, field := range found {
			all.compare("trigger "+triggerName(want)+": "+field.Field, field.From, field.To)
		}
		if len(found) > 0 {
			p.addStep(at, what, func(ctx context.Context, tx *store.Tx) error {
				row, err := tx.GetRoutineTrigger(ctx, have.id)
				if err == nil {
					_, err = p.Routines.ChangeTrigger(ctx, tx, p.actor, row, patch.TriggerPatch)
				}
				return err
			})
		}
	}
	return all
}

func (p *plan) addTrigger(ctx context.Context, tx *store.Tx, routineID string, want routine.TriggerDraft) error {
	row, err := tx.GetRoutine(ctx, routineID)
	if err != nil {
		return err
	}
	made, err := p.Routines.AttachTrigger(ctx, tx, p.actor, row, want)
	if made.Secret != "" {
		p.result.ShownOnce = append(p.result.ShownOnce, SigningSecret{For: "routine " + row.Title, Path: made.WebhookPath, Secret: made.Secret})
	}
	return err
}

// budgetName identifies a budget by its name and its scope, since a budget's scope cannot change.
func budgetName(b teamfile.Budget) string {
	switch {
	case b.Agent != "":
		return *b.Name + " (agent " + b.Agent + ")"
	case b.Project != "":
		return *b.Name + " (project " + b.Project + ")"
	}
	return *b.Name
}

func (p *plan) planBudgets(context.Context) error {
	keyOf := func(b teamfile.Budget) string {
		b.Agent = strings.ToLower(b.Agent)
		return budgetName(b)
	}
	haves, left := matchByKey(mapSlice(p.doc.Budgets, keyOf), p.live.budgets, func(h existing[teamfile.Budget]) string {
		return keyOf(h.entry)
	})
	reportUnnamed(p, "budget", left, func(h existing[teamfile.Budget]) string { return budgetName(h.entry) })
	for i, have := range haves {
		want := p.doc.Budgets[i]
		patch, found := diffFields(withDefaults(have.entry, budgetDefaults()), withDefaults(want, budgetDefaults()), "agent", "project")
		if !p.addChange(have.id == "", "budget", budgetName(want), found) {
			continue
		}
		p.addStep(teamfile.At("budgets", i), "budget "+*want.Name, func(ctx context.Context, tx *store.Tx) (err error) {
			if have.id == "" {
				_, err = budget.Add(ctx, tx, p.actor, p.company.ID, budget.Draft{
					Patch: patch.Patch, AgentID: p.idOf("agent", want.Agent), ProjectID: p.idOf("project", want.Project),
				})
			} else {
				_, err = budget.Change(ctx, tx, p.actor, have.id, patch.Patch)
			}
			return err
		})
	}
	return nil
}
