package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

func (a *app) issueCommand() *cobra.Command {
	return group("issue", "Manage issues, and bring their branches home",
		a.issueList(), a.issueShow(), a.issueAdd(), a.issueEdit(), a.issueRemove(), a.issueComment(), a.issueAttach(), a.issueAttachments(),
		a.issueQuestions(), a.issueAnswer(),
		a.issueDecide("accept", route.AcceptInteraction, "Accept a plan, or what an agent asked to have confirmed"),
		a.issueDecide("reject", route.RejectInteraction, "Reject a request, or decline to answer"),
		a.issueAttempts(), a.issuePick(), a.issueOpen(), a.issueDiff(), a.issueMerge(), a.issueDeliver(), a.issuePR())
}

// onIssue returns a cobra RunE for a command whose first argument names an issue. It switches the session to the issue's
// company, and calls do with the issue and the remaining arguments.
func (a *app) onIssue(do func(ctx context.Context, s *session, on issue.Issue, args []string) error) func(*cobra.Command, []string) error {
	return a.connected(func(ctx context.Context, s *session, args []string) error {
		found, err := s.getIssue(ctx, args[0])
		if err != nil {
			return err
		}
		s.companyID = found.CompanyID
		return do(ctx, s, found, args[1:])
	})
}

func (a *app) issueList() *cobra.Command {
	var status, priority, parent string
	var project, agent, user jsonx.Clearable
	var limit int
	command := &cobra.Command{
		Use: "list [WORDS...]", Short: "List or search issues, newest first",
	}
	f := newForm(command, func(f *form) {
		f.clearable(&project, "project", "only this project's", projectNoun.id)
		f.clearable(&agent, "agent", "only this agent's", agentNoun.id)
		f.clearable(&user, "user", "only this user's", userNoun.id)
	})
	command.Flags().StringVar(&status, "status", "",
		"only these statuses, separated by commas: backlog, todo, in_progress, in_review, blocked, done or cancelled")
	command.Flags().StringVar(&priority, "priority", "", "only this priority: critical, high, medium or low")
	command.Flags().StringVar(&parent, "parent", "", "only this issue's sub-issues")
	command.Flags().IntVar(&limit, "limit", control.DefaultPageSize, "how many; 0 for all")
	command.RunE = a.connected(func(ctx context.Context, s *session, words []string) error {
		if err := f.fill(ctx, s); err != nil {
			return err
		}
		filter := issue.Filter{
			Query: strings.Join(words, " "), Priority: enum.Priority(priority), ParentID: parent,
			ProjectID: ptr.Value(project.Value), AssigneeAgentID: ptr.Value(agent.Value), AssigneeUserID: ptr.Value(user.Value),
		}
		for one := range strings.SplitSeq(status, ",") {
			filter.Status = append(filter.Status, enum.IssueStatus(one))
		}
		issues, err := listIn(ctx, s, route.ListIssues.Where(route.IssueQuery{Filter: filter}), limit)
		if err != nil {
			return err
		}
		names, err := s.actorNames(ctx)
		if err != nil {
			return err
		}
		projects, err := projectNoun.all(ctx, s)
		if err != nil {
			return err
		}
		projectNames := map[string]string{}
		for _, project := range projects {
			projectNames[project.ID] = project.Name
		}
		header := []string{"ISSUE", "STATUS", "CHECK", "CHANGE", "COST", "PROJECT", "ASSIGNEE", "UPDATED", "TITLE"}
		return printList(a, issues, `No issues found. Start one with: belay do "TASK"`, header, func(i issue.Issue) []string {
			assignee := names.of(i.AssigneeAgentID, i.AssigneeUserID, "")
			return []string{
				i.Identifier, statusOf(i), checkCell(i.CheckResult), i.ChangeSize.InWords(), i.InWords(),
				projectNames[ptr.Value(i.ProjectID)], assignee, when(i.UpdatedAt), i.Title,
			}
		})
	})
	return command
}

func statusOf(on issue.Issue) string {
	if on.Merged != nil {
		return string(on.Status) + " (merged)"
	}
	if pull := on.PullRequest; pull != nil && pull.Number != 0 {
		return fmt.Sprintf("%s (#%d)", on.Status, pull.Number)
	}
	return string(on.Status)
}

func withStatus(on issue.Issue) string {
	if on.Branch == nil && on.CheckResult.Status == issue.CheckNotRun {
		return on.Identifier + " (" + string(on.Status) + ")"
	}
	return on.Identifier + " (" + string(on.Status) + ", check " + checkCell(on.CheckResult) + ")"
}

// checkCell formats a check's result in a few words, for a table cell.
func checkCell(result issue.CheckResult) string {
	words := issue.CheckResult{Status: result.Status}.InWords()
	if len(result.ChangedScripts) > 0 {
		return words + " (script changed)"
	}
	return words
}

// refresh asks a runner to inspect the issue's branch, and then fetches the issue again. The stored state may be stale,
// since a person may just have merged or moved the branch with plain git, or undone a merge.
func (s *session) refresh(ctx context.Context, on issue.Issue) (issue.Issue, error) {
	if on.Branch == nil || *on.Working {
		return on, nil
	}
	looking, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, err := s.changes(looking, on, false); err != nil {
		return on, ctx.Err() // fall back to the stored state
	}
	return s.getIssue(ctx, on.ID)
}

// shownIssue is an issue with the related data that belay issue show prints.
type shownIssue struct {
	issue.Issue
	Children     []issue.Issue       `json:"children"`
	Comments     []issue.Comment     `json:"comments"`
	Interactions []issue.Interaction `json:"interactions"`
}

func (a *app) issueShow() *cobra.Command {
	return &cobra.Command{
		Use: "show ISSUE", Short: "Show an issue with its sub-issues, comments and questions", Args: exactly("ISSUE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) (err error) {
			if on, err = s.refresh(ctx, on); err != nil {
				return err
			}
			shown := shownIssue{Issue: on}
			if shown.Children, err = listIn(ctx, s,
				route.ListIssues.Where(route.IssueQuery{Filter: issue.Filter{ParentID: on.ID}}), client.All); err != nil {
				return err
			}
			if shown.Comments, err = client.List(ctx, s.Client, route.ListComments.At(on.ID), client.All); err != nil {
				return err
			}
			if shown.Interactions, err = client.List(ctx, s.Client, route.ListInteractions.At(on.ID), client.All); err != nil {
				return err
			}
			if a.json {
				return a.out.json(shown)
			}
			if err := s.printIssue(ctx, shown); err != nil {
				return err
			}
			return s.printAnyAttempts(ctx, on)
		}),
	}
}

func (s *session) printIssue(ctx context.Context, shown shownIssue) error {
	names, err := s.actorNames(ctx)
	if err != nil {
		return err
	}
	var blockers, children []string
	for _, id := range shown.BlockedByIssueIDs {
		blocker, err := s.getIssue(ctx, id)
		if err != nil {
			return err
		}
		blockers = append(blockers, withStatus(blocker))
	}
	for _, child := range shown.Children {
		children = append(children, withStatus(child))
	}
	merged := mergedInWords(shown.Merged)
	if shown.Merged == nil && shown.Branch != nil {
		merged = "not yet"
	}
	var waits string
	if ptr.Value(shown.Working) {
		newest, _ := s.getRun(ctx, shown.ID) // there may be none yet
		waits = waitInWords(newest)
	}
	out := s.app.out
	out.styled(bold, "%s  %s", shown.Identifier, shown.Title)
	out.fields("Status", string(shown.Status), "Waits for", waits, "Check", shown.CheckResult.InWords(), "Merged", merged,
		"Pull request", pullInWords(shown.PullRequest), "Held up", ptr.Value(shown.PullRequest).Problem, "From", ptr.Value(shown.ForgeSource).URL,
		"Change", shown.ChangeSize.InWords(), "Cost", shown.InWords(),
		"Project", projectNoun.nameOf(ctx, s, shown.ProjectID), "Folder", shown.Folder,
		"Assignee", names.of(shown.AssigneeAgentID, shown.AssigneeUserID, ""), "Priority", string(shown.Priority), "Mode", string(shown.WorkMode),
		"Held by budget", budgetNoun.nameOf(ctx, s, shown.HeldByBudgetID),
		"Allowance", allowanceInWords(shown.Issue), "Held", heldInWords(shown.Issue),
		"Branch", ptr.Value(shown.Branch), "Head", short(ptr.Value(shown.HeadCommit)), "Meant for", ptr.Value(shown.TargetBranch),
		"Own check", ptr.Value(shown.Check), "Own setup", ptr.Value(shown.Setup),
		"Blocked by", strings.Join(blockers, ", "), "Sub-issues", strings.Join(children, ", "))
	if text := ptr.Value(shown.Description); text != "" && text != shown.Title {
		out.line("\n%s", text)
	}
	for _, comment := range shown.Comments {
		out.styled(dim, "\n%s, %s", names.of(comment.AuthorAgentID, comment.AuthorUserID, "Belay"), when(comment.CreatedAt))
		out.line("%s", comment.Body)
	}
	for _, asked := range shown.Interactions {
		printInteraction(out, shown.Identifier, asked)
	}
	return nil
}
