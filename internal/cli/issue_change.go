package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/route"
)

func issueFlags(f *form, to *issue.Fields) {
	f.longText(&to.Description, "description", "the details, in Markdown")
	named(f, &to.Status, "status", "backlog, todo, in_progress, in_review, blocked, done or cancelled")
	named(f, &to.Priority, "priority", "critical, high, medium or low")
	named(f, &to.WorkMode, "mode", "standard, planning or ask")
	f.clearable(&to.ProjectID, "project", "its project", projectNoun.id)
	f.text(&to.Folder, "folder", "where in the repository its agent starts, from the top")
	f.clearable(&to.AssigneeAgentID, "agent", "the agent to assign", agentNoun.id)
	f.clearable(&to.AssigneeUserID, "user", "the user to assign", userNoun.id)
	f.clearable(&to.ParentID, "parent", "the issue that it is part of", nil)
	f.clearable(&to.BaseRef, "base-ref", "the branch, tag or commit to start from", nil)
	f.clearable(&to.TargetBranch, "target-branch", "the branch that the work is meant for", nil)
	f.text(&to.Check, "check", "a shell command that must pass, in place of the project's")
	f.text(&to.Setup, "setup", "a shell command that prepares a checkout, in place of the project's")
	f.clearable(&to.BillingCode, "billing-code", "its billing code", nil)
	optional(f, &to.BlockedByIssueIDs, "blocked-by", f.command.Flags().
		StringSlice("blocked-by", nil, "the issues that must close first, separated by commas"))
}

func (a *app) issueAdd() *cobra.Command {
	var draft issue.Draft
	command := &cobra.Command{
		Use: "add TITLE", Short: "Create an issue; an agent that is assigned starts at once", Args: exactly("TITLE"),
		Long: "Create an issue; an agent that is assigned starts at once. " +
			`In a project's repository, it gets that project and the current folder, unless it has a parent; --project "" gives it none.`,
	}
	f := newForm(command, func(f *form) { issueFlags(f, &draft.Fields) })
	command.RunE = a.connected(func(ctx context.Context, s *session, args []string) error {
		if err := f.fill(ctx, s); err != nil {
			return err
		}
		draft.Title = args[0]
		if !draft.ProjectID.Given && draft.ParentID.Value == nil {
			if err := s.inferProject(ctx, &draft); err != nil {
				return err
			}
		}
		created, err := sendIn(ctx, s, route.CreateIssue, draft)
		if err != nil {
			return err
		}
		return a.report(created, "Created %s (%s).", created.Identifier, created.Status)
	})
	return command
}

func (a *app) issueEdit() *cobra.Command {
	var patch issue.Patch
	command := &cobra.Command{Use: "edit ISSUE", Short: "Change an issue; an empty value clears a field", Args: exactly("ISSUE")}
	f := newForm(command, func(f *form) {
		f.text(&patch.Title, "title", "its new title")
		issueFlags(f, &patch.Fields)
	})
	command.RunE = a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) (err error) {
		if err := f.fillSome(ctx, s); err != nil {
			return err
		}
		if on, err = client.Send(ctx, s.Client, route.UpdateIssue.At(on.ID), patch); err != nil {
			return err
		}
		return a.report(on, "Updated %s (%s).", on.Identifier, on.Status)
	})
	return command
}

func (a *app) issueRemove() *cobra.Command {
	return &cobra.Command{
		Use: "rm ISSUE", Short: "Delete an issue; its runs stay, and their transcripts, its workspace and its branch are freed",
		Args: exactly("ISSUE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) (err error) {
			if on, err = client.Call(ctx, s.Client, route.DeleteIssue.At(on.ID)); err != nil {
				return err
			}
			return a.report(on, "Deleted %s.", on.Identifier)
		}),
	}
}

func (a *app) issueComment() *cobra.Command {
	var draft issue.CommentDraft
	command := &cobra.Command{
		Use: "comment ISSUE TEXT", Short: "Comment on an issue; TEXT may be - for stdin", Args: exactly("ISSUE", "TEXT"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, args []string) (err error) {
			if draft.Body, err = textOrStdin(args[0]); err != nil {
				return err
			}
			comment, err := client.Send(ctx, s.Client, route.AddComment.At(on.ID), draft)
			if err != nil {
				return err
			}
			return a.report(comment, "Commented on %s.", on.Identifier)
		}),
	}
	command.Flags().StringVar((*string)(&draft.WorkMode), "mode", "",
		"resume the issue in this mode: standard, planning or ask; standard implements its plan, and planning revises it")
	command.Flags().BoolVar(&draft.Reopen, "reopen", false, "move a closed issue to todo")
	command.Flags().BoolVar(&draft.Resume, "resume", false, "start its agent, whatever the issue waits for")
	command.Flags().BoolVar(&draft.Interrupt, "interrupt", false, "cancel the live run first")
	return command
}
