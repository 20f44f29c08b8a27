package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
)

func printInteraction(out *printer, identifier string, asked issue.Interaction) {
	out.styled(yellow, "\n%s asks (%s):", identifier, asked.Status)
	out.line("%s", asked.InWords())
	switch {
	case asked.Status != enum.InteractionPending:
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
			pending, err := listIn(ctx, s, route.ListPendingInteractions, client.All)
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
	all, err := client.List(ctx, s.Client, route.ListInteractions.At(on.ID), client.All)
	return slices.DeleteFunc(all, func(asked issue.Interaction) bool { return asked.Status != enum.InteractionPending }), err
}

// resolveOldest calls the route resolve on the issue's oldest pending interaction of the given kind. An empty kind matches
// any interaction.
func resolveOldest[Body any](
	ctx context.Context, s *session, on issue.Issue, kind string,
	resolve route.Endpoint[Body, issue.Interaction], body func(issue.Interaction) (Body, error),
) error {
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
	resolved, err := client.Send(ctx, s.Client, resolve.At(on.ID, pending[at].ID), content)
	if err != nil {
		return err
	}
	return s.app.report(resolved, "%s\n%s: %s.", resolved.InWords(), on.Identifier, resolved.Status)
}

func (a *app) issueAnswer() *cobra.Command {
	return &cobra.Command{
		Use: "answer ISSUE [QUESTION=]ANSWER...", Short: "Answer an issue's oldest open questions", Args: twoOrMore,
		Long: "Answer an issue's oldest open questions. " +
			"An answer is options' ids, separated by commas, or any other text. QUESTION= may be left out if there is only one.",
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, args []string) error {
			return resolveOldest(ctx, s, on, issue.KindQuestions, route.AnswerInteraction, func(asked issue.Interaction) (issue.Answers, error) {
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

func (a *app) issueDecide(verb string, decide route.Endpoint[*issue.Remark, issue.Interaction], short string) *cobra.Command {
	var remark issue.Remark
	kind := map[string]string{"accept": issue.KindConfirmation}[verb]
	command := &cobra.Command{
		Use: verb + " ISSUE", Short: short, Args: exactly("ISSUE"),
		RunE: a.onIssue(func(ctx context.Context, s *session, on issue.Issue, _ []string) error {
			if kind == issue.KindConfirmation && on.PlanWaits {
				pending, err := s.pendingOn(ctx, on)
				if err != nil {
					return err
				}
				if !slices.ContainsFunc(pending, func(asked issue.Interaction) bool { return asked.Kind == kind }) {
					return s.acceptPlan(ctx, on, remark.Reason)
				}
			}
			return resolveOldest(ctx, s, on, kind, decide, func(issue.Interaction) (*issue.Remark, error) { return &remark, nil })
		}),
	}
	command.Flags().StringVar(&remark.Reason, "reason", "", "what the agent should know")
	return command
}

// acceptPlan has the issue's agent implement its plan.
func (s *session) acceptPlan(ctx context.Context, on issue.Issue, remark string) error {
	draft := issue.CommentDraft{Body: strings.TrimSpace(issue.PlanAccepted + "\n\n" + remark), WorkMode: enum.ModeStandard}
	comment, err := client.Send(ctx, s.Client, route.AddComment.At(on.ID), draft)
	if err != nil {
		return err
	}
	return s.app.report(comment, "Accepted the plan of %s. Watch its implementation with: belay run logs -f %[1]s", on.Identifier)
}
