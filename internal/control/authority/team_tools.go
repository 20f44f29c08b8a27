package authority

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

var standardOnly = []enum.WorkMode{enum.ModeStandard}

func (a *Authority) teamTools() []tool {
	return []tool{
		define(spec{
			name: "request_human_input",
			description: "Asks a person questions, or to confirm one thing. The answer does not come in this run: call this last and then stop, " +
				"with no finish_task. You are started again with the answer. Ask only what you cannot find out or sensibly decide yourself.",
			assigneeOnly: true,
		}, a.requestHumanInput),
		define(spec{
			name: "create_task",
			description: "Creates a sub-task of your task and starts its assignee. Your task cannot be done while it has open sub-tasks: " +
				"once you have created them, stop, and you are started again when the last one closes.",
			modes: standardOnly, assigneeOnly: true, affectsOthers: true,
		}, a.createTask),
		define(spec{
			name: "set_dependencies",
			description: "Replaces the list of tasks that must close before a task can go on. " +
				"By default the task is your own: then stop, and you are started again when they have closed.",
			modes: standardOnly, assigneeOnly: true, affectsOthers: true,
		}, a.setDependencies),
		define(spec{
			name: "reassign_task",
			description: "Gives a task to another agent or to a person. " +
				"By default the task is your own: it is then handed over, with its files, when you stop.",
			modes: standardOnly, assigneeOnly: true, affectsOthers: true,
		}, a.reassignTask),
		define(spec{
			name: "hire_agent",
			description: "Asks for a new agent with your provider and model, when no agent in list_agents fits. " +
				"It starts no work until a person approves it, " +
				"and your task waits for that decision.",
			modes: standardOnly, assigneeOnly: true, api: true, affectsOthers: true,
		}, a.hireAgent),
	}
}

type inputResult struct {
	OK          bool              `json:"ok"`
	Interaction issue.Interaction `json:"interaction"`
}

func (a *Authority) requestHumanInput(ctx context.Context, c call, in issue.Request) (inputResult, error) {
	return mutate(ctx, a.Store, c, func(ctx context.Context, tx *store.Tx, task db.Issue) (inputResult, error) {
		asked, err := issue.Ask(ctx, tx, c.actor, task, in)
		return inputResult{OK: true, Interaction: asked}, err
	})
}

type createTaskArguments struct {
	Title            string   `json:"title" minLength:"1" maxLength:"500"`
	Description      string   `json:"description,omitempty" doc:"All that the assignee needs to know, in Markdown; it sees nothing of your conversation"`
	AssigneeActorID  string   `json:"assigneeActorId,omitempty" maxLength:"200" doc:"An agent's id or name, or a user's id. Leave out for yourself"`
	BlockedByTaskIDs []string `json:"blockedByTaskIds,omitempty" maxItems:"100" doc:"Ids or identifiers of the tasks that must close before it starts"`
	IdempotencyKey   string   `json:"idempotencyKey,omitempty" maxLength:"255" doc:"Your name for this sub-task. The same call in a later run then returns it and makes no second one"`
}

type taskResult struct {
	OK   bool     `json:"ok"`
	Task taskInfo `json:"task"`
	Next string   `json:"next,omitempty"`
}

func (a *Authority) createTask(ctx context.Context, c call, in createTaskArguments) (taskResult, error) {
	return mutate(ctx, a.Store, c, func(ctx context.Context, tx *store.Tx, parent db.Issue) (taskResult, error) {
		return control.OncePerIssue(ctx, tx, parent, in.IdempotencyKey, c.key, func() (taskResult, error) {
			scheduling, err := issue.AssignTo(ctx, tx, parent.CompanyID, cmp.Or(in.AssigneeActorID, c.actor.AgentID))
			if err != nil {
				return taskResult{}, err
			}
			scheduling.ParentID, scheduling.BlockedByIssueIDs = jsonx.SetTo(parent.ID), &in.BlockedByTaskIDs
			child, err := issue.Insert(ctx, tx, c.actor, parent.CompanyID, issue.Draft{Title: in.Title, Fields: issue.Fields{
				Description: &in.Description, Priority: &parent.Priority, BillingCode: jsonx.SetTo(ptr.Value(parent.BillingCode)),
				Scheduling: scheduling,
			}})
			return taskResult{OK: true, Task: infoOfTask(child)}, inToolTerms(err)
		})
	})
}

type dependenciesArguments struct {
	TaskID           string   `json:"taskId,omitempty" doc:"Your task, or one of its sub-tasks"`
	BlockedByTaskIDs []string `json:"blockedByTaskIds" maxItems:"100" doc:"Ids or identifiers; an empty list removes all"`
}

type dependenciesResult struct {
	taskResult
	BlockedByTaskIDs []string `json:"blockedByTaskIds"`
}

func (a *Authority) setDependencies(ctx context.Context, c call, in dependenciesArguments) (dependenciesResult, error) {
	return mutate(ctx, a.Store, c, func(ctx context.Context, tx *store.Tx, _ db.Issue) (out dependenciesResult, err error) {
		task, err := c.ownOrChild(ctx, tx, in.TaskID)
		if err != nil {
			return out, err
		}
		var patch issue.Patch
		patch.BlockedByIssueIDs = &in.BlockedByTaskIDs
		if task, err = issue.ApplyPatch(ctx, tx, c.actor, task, patch); err != nil {
			return out, inToolTerms(err)
		}
		full, err := issue.ViewFull(ctx, tx.Queries, c.actor, task)
		return dependenciesResult{taskResult{OK: true, Task: infoOfTask(full)}, full.BlockedByIssueIDs}, err
	})
}

type reassignArguments struct {
	TaskID          string `json:"taskId,omitempty" doc:"Your task, or one of its sub-tasks"`
	AssigneeActorID string `json:"assigneeActorId" minLength:"1" maxLength:"200" doc:"An agent's id or name, or a user's id"`
	Reason          string `json:"reason,omitempty" doc:"What the new assignee needs to know; it becomes a comment"`
}

func (a *Authority) reassignTask(ctx context.Context, c call, in reassignArguments) (taskResult, error) {
	return mutate(ctx, a.Store, c, func(ctx context.Context, tx *store.Tx, own db.Issue) (out taskResult, err error) {
		task, err := c.ownOrChild(ctx, tx, in.TaskID)
		if err != nil {
			return out, err
		}
		var patch issue.Patch
		if patch.Scheduling, err = issue.AssignTo(ctx, tx, task.CompanyID, in.AssigneeActorID); err != nil {
			return out, err
		}
		to := ptr.Value(cmp.Or(patch.AssigneeAgentID.Value, patch.AssigneeUserID.Value))
		switch {
		case to == ptr.Value(cmp.Or(task.AssigneeAgentID, task.AssigneeUserID)):
			return out, fault.New(fault.Conflict, "assigneeActorId has %s already; name someone else", task.Identifier)
		case task.ID == own.ID:
			out.Next = "The task is handed over when you stop. Stop now."
			err = tx.SetRunHandoff(ctx, c.actor.Run.ID, to)
		default:
			task, err = issue.ApplyPatch(ctx, tx, c.actor, task, patch)
		}
		if err == nil && in.Reason != "" {
			_, err = issue.Post(ctx, tx, c.actor, task, in.Reason)
		}
		out.OK, out.Task = true, infoOfTask(issue.ViewSummary(task))
		return out, err
	})
}

type hireArguments struct {
	org.Hire
	Reason string `json:"reason,omitempty" maxLength:"2000" doc:"Why it is needed, for the person who decides"`
}

type hireResult struct {
	OK         bool      `json:"ok"`
	Agent      agentInfo `json:"agent"`
	ApprovalID string    `json:"approvalId"`
}

func (a *Authority) hireAgent(ctx context.Context, c call, in hireArguments) (hireResult, error) {
	hire, err := a.Org.PrepareHire(ctx, in.Hire)
	if err != nil {
		return hireResult{}, err
	}
	return mutate(ctx, a.Store, c, func(ctx context.Context, tx *store.Tx, _ db.Issue) (hireResult, error) {
		agent, err := hire.Insert(ctx, tx, c.actor)
		if err != nil {
			return hireResult{}, err
		}
		approval, err := connection.RequestHire(ctx, tx, c.actor, agent.ID, fmt.Sprintf("Hire %s: %s",
			agent.Name, cmp.Or(in.Reason, in.Role, "no reason given")))
		info := agentInfo{ID: agent.ID, Name: agent.Name, Role: agent.Role, Title: agent.Title, Status: agent.Status, ReportsTo: agent.ReportsTo}
		return hireResult{OK: true, Agent: info, ApprovalID: approval.ID}, err
	})
}
