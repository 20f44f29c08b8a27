package cli

import (
	"cmp"
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
)

func (a *app) issueCommand() *cobra.Command {
	return group("issue", "Read issues, and bring their branches home", a.issueList(), a.issueShow(), a.issueDiff(), a.issueMerge())
}

func (a *app) issueList() *cobra.Command {
	var status string
	var limit int
	command := &cobra.Command{
		Use: "list", Short: "List issues, newest first", Args: cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			issues, err := listIn[issue.Issue](ctx, s, "/issues", url.Values{"status": {status}}, limit)
			if err != nil {
				return err
			}
			names, err := s.agentNamesByID(ctx)
			if err != nil {
				return err
			}
			return printList(a, issues, `No issues. Start one with: belay do "TASK"`, []string{"ISSUE", "STATUS", "ASSIGNEE", "UPDATED", "TITLE"}, func(i issue.Issue) []string {
				return []string{i.Identifier, i.Status, names[control.Text(i.AssigneeAgentID)], when(i.UpdatedAt), i.Title}
			})
		}),
	}
	command.Flags().StringVar(&status, "status", "", "only these statuses, separated by commas")
	command.Flags().IntVar(&limit, "limit", control.DefaultPageSize, "how many; 0 for all")
	return command
}

func (s *session) agentNamesByID(ctx context.Context) (map[string]string, error) {
	agents, err := listIn[org.Agent](ctx, s, "/agents", nil, client.All)
	names := map[string]string{}
	for _, agent := range agents {
		names[agent.ID] = agent.Name
	}
	return names, err
}

func (a *app) issueShow() *cobra.Command {
	return &cobra.Command{
		Use: "show ISSUE", Short: "Show an issue with its comments", Args: exactly("ISSUE"),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			found, err := s.getIssue(ctx, args[0])
			if err != nil {
				return err
			}
			comments, err := client.List[issue.Comment](ctx, s.Client, client.Path("/api/issues/%s/comments", found.ID), nil, client.All)
			if err != nil {
				return err
			}
			if a.json {
				return a.out.json(struct {
					issue.Issue
					Comments []issue.Comment `json:"comments"`
				}{found, comments})
			}
			s.companyID = found.CompanyID
			names, err := s.agentNamesByID(ctx)
			if err != nil {
				return err
			}
			a.out.styled(bold, "%s  %s", found.Identifier, found.Title)
			a.out.fields("Status", found.Status, "Assignee", names[control.Text(found.AssigneeAgentID)], "Mode", found.WorkMode, "Branch", control.Text(found.Branch))
			if text := control.Text(found.Description); text != "" && text != found.Title {
				a.out.line("\n%s", text)
			}
			for _, comment := range comments {
				author := cmp.Or(names[control.Text(comment.AuthorAgentID)], control.Text(comment.AuthorAgentID), control.Text(comment.AuthorUserID), "Belay")
				a.out.styled(dim, "\n%s, %s", author, when(comment.CreatedAt))
				a.out.line("%s", comment.Body)
			}
			return nil
		}),
	}
}
