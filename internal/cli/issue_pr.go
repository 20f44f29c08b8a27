package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

func (a *app) issuePR() *cobra.Command {
	return &cobra.Command{
		Use: "pr ISSUE", Short: "Push an issue's branch to its forge, and open its pull request", Args: exactly("ISSUE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) error {
			progress := a.showProgress("Sending " + on.Identifier + " to its forge")
			on, err := client.Call(ctx, s.Client, route.RequestPullRequest.At(on.ID))
			progress.end()
			if err == nil {
				err = pullProblem(on)
			}
			switch {
			case err != nil:
				return err
			case on.PullRequest.Number == 0:
				return a.report(on, "%s gets its pull request once it has work and no run.", on.Identifier)
			}
			return a.report(on, "%s", pullInWords(on.PullRequest))
		}),
	}
}

// pullProblem says why the issue's pull request is not up to date, or is nil.
func pullProblem(on issue.Issue) error {
	if on.PullRequest == nil || on.PullRequest.Problem == "" {
		return nil
	}
	return fault.New(fault.Waiting, "%s is not up to date on its forge: %s. Belay keeps trying, and `belay issue pr %[1]s` tries at once",
		on.Identifier, on.PullRequest.Problem)
}

func pullInWords(pull *issue.PullRequest) string {
	if pull == nil || pull.URL == "" {
		return pull.InWords()
	}
	return pull.URL + " (" + string(pull.State) + ")"
}
