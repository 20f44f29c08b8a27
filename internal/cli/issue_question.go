package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/fault"
)

func printInteraction(out *printer, identifier string, asked issue.Interaction) {
	out.styled(yellow, "\n%s asks (%s):", identifier, asked.Status)
	out.line("%s", asked.InWords())
	switch {
	case asked.Status != issue.Pending:
	case asked.Kind == issue.KindConfirmation:
		out.styled(dim, "Decide with: belay issue accept %s, or belay issue reject %[1]s", identifier)
	default:
		out.styled(dim, "Answer with: belay issue answer %s %s=ANSWER", identifier, asked.Payload.Questions[0].ID)
	}
}

func (a *app) issueQuestions() *cobra.Command {
	return &cobra.Command{
		Use: "questions", Short: "List the questions that wait for a person", Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			pending, err := listIn[issue.Interaction](ctx, s, "/interactions", nil, client.All)
			if err != nil {
				return err
			}
			if a.json || len(pending) == 0 {
				return printList(a, pending, "No question waits.", nil, nil)
			}
			for _, asked := range pending {
				on, err := s.getIssue(ctx, asked.IssueID)
				if err != nil {
					return err
				}
				printInteraction(a.out, on.Identifier, asked)
			}
			return nil
		}),
	}
}

// pendingOn returns an issue's pending interactions, oldest first.
func (s *session) pendingOn(ctx context.Context, on issue.Issue) ([]issue.Interaction, error) {
	all, err := client.List[issue.Interaction](ctx, s.Client, issuePath(on)+"/interactions", nil, client.All)
	return slices.DeleteFunc(all, func(asked issue.Interaction) bool { return asked.Status != issue.Pending }), err
}

// resolveOldest posts a verb to the issue's oldest pending interaction of the kind, or of any kind.
func (s *session) resolveOldest(ctx context.Context, on issue.Issue, kind, verb string, body func(issue.Interaction) (any, error)) error {
	pending, err := s.pendingOn(ctx, on)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(pending, func(asked issue.Interaction) bool { return kind == "" || asked.Kind == kind })
	if at < 0 {
		return fmt.Errorf("nothing on %s waits for that; see `belay issue show %[1]s`", on.Identifier)
	}
	content, err := body(pending[at])
	if err != nil {
		return err
	}
	resolved, err := client.Post[issue.Interaction](ctx, s.Client, issuePath(on)+client.Path("/interactions/%s/", pending[at].ID)+verb, content)
	if err != nil {
		return err
	}
	return s.app.report(resolved, "%s\n%s: %s.", resolved.InWords(), on.Identifier, resolved.Status)
}

func (a *app) issueAnswer() *cobra.Command {
	return &cobra.Command{
		Use: "answer ISSUE [QUESTION=]ANSWER...", Short: "Answer an issue's oldest open questions", Args: twoOrMore,
		Long: "Answer an issue's oldest open questions. An answer is options' ids, separated by commas, or any other text. QUESTION= may be left out if there is only one.",
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, args []string) error {
			return s.resolveOldest(ctx, on, issue.KindQuestions, "respond", func(asked issue.Interaction) (any, error) {
				return parseAnswers(asked.Payload.Questions, args)
			})
		}),
	}
}

func parseAnswers(questions []issue.Question, args []string) (answers issue.Answers, err error) {
	for _, arg := range args {
		id, text, named := strings.Cut(arg, "=")
		at := slices.IndexFunc(questions, func(q issue.Question) bool { return named && q.ID == id })
		if at < 0 && (len(questions) > 1 || len(args) > 1) {
			return answers, fault.New(fault.Usage, "say which question %q answers, as in %s=ANSWER, and quote a text", arg, questions[0].ID)
		} else if at < 0 {
			at, text = 0, arg
		}
		answer := issue.Answer{QuestionID: questions[at].ID, OptionIDs: strings.Split(text, ",")}
		for _, chosen := range answer.OptionIDs {
			if !slices.ContainsFunc(questions[at].Options, func(o issue.Option) bool { return o.ID == chosen }) {
				answer.OptionIDs, answer.Text = nil, text
			}
		}
		answers.Answers = append(answers.Answers, answer)
	}
	return answers, nil
}

func (a *app) issueDecide(verb, short string) *cobra.Command {
	var remark issue.Remark
	kind := map[string]string{"accept": issue.KindConfirmation}[verb]
	command := &cobra.Command{
		Use: verb + " ISSUE", Short: short, Args: exactly("ISSUE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) error {
			return s.resolveOldest(ctx, on, kind, verb, func(issue.Interaction) (any, error) { return remark, nil })
		}),
	}
	command.Flags().StringVar(&remark.Reason, "reason", "", "what the agent should know")
	return command
}
