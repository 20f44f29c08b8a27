package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/eval"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
)

// evalOptions holds the flags of belay eval.
type evalOptions struct {
	agent, against, project, instructions, entry, check, setup string
	skills                                                     []string
	draft                                                      eval.EvaluationDraft
	detach                                                     bool
}

// errWorse is the only failure of belay eval that exits with 1.
var errWorse = errors.New("the change is worse")

func (a *app) evalCommand() *cobra.Command {
	var o evalOptions
	command := &cobra.Command{
		Use: "eval", Short: "Find out on past tasks whether a change makes an agent better or worse", Args: noArgs,
		Long: `Run this repository's past tasks twice: with the agent as it is, and with a change, which is not applied. ` +
			`The tasks are the merged issues that have a check, or with --from-git the commits that changed both tests and code. ` +
			`It prints its estimate of the cost and asks first.

Exit status: 0 better or cannot tell, 1 worse, 2 it could not run, 3 waiting for a person or a budget.`,
		RunE: onlyWorseExitsWithOne(func(cmd *cobra.Command, _ []string) error {
			if err := o.validate(cmd); err != nil {
				return err
			}
			return a.evaluate(cmd.Context(), o)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&o.agent, "agent", "", "the agent as it is now (by default, the one that belay do would use)")
	flags.StringArrayVar(&o.skills, "skill", nil, "change: a skill, as a path, a git URL or an imported KEY[@VERSION]; may be repeated")
	flags.StringVar(&o.instructions, "instructions", "", "change: a file or a folder, in place of the agent's instructions")
	flags.StringVar(&o.entry, "entry", "", "the file in that folder that the agent is given (AGENTS.md by default)")
	flags.StringVar(&o.draft.Model, "model", "", "change: another model")
	flags.StringVar(&o.against, "against", "", "change: another agent, which also gets the other changes")
	flags.IntVar(&o.draft.Last, "last", eval.DefaultTasks, "how many merged issues")
	flags.IntVar(&o.draft.FromGit, "from-git", 0, "make this many tasks of the repository's commits instead")
	flags.IntVar(&o.draft.Repeat, "repeat", 1, "how often each side runs each task")
	flags.StringVar(&o.check, "check", "", "a shell command that judges every task, in place of its own or the project's check")
	flags.StringVar(&o.setup, "setup", "", "a shell command that prepares every checkout, in place of its own or the project's setup")
	flags.StringVar(&o.project, "project", "", "the project (by default, that of this repository)")
	flags.BoolVar(&o.draft.Start, "yes", false, "start without asking")
	flags.BoolVar(&o.detach, "detach", false, "return once it has started, and leave it to the server")
	command.MarkFlagsMutuallyExclusive("last", "from-git")
	command.AddCommand(a.evalList(), a.evalShow(), a.evalResume(), a.evalStop())
	return command
}

// onlyWorseExitsWithOne gives a failure to evaluate the exit status of bad usage, so that CI can tell it from a verdict.
func onlyWorseExitsWithOne(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		switch err := run(cmd, args); {
		case err == nil, errors.Is(err, errWorse), fault.Is(err, fault.Waiting):
			return err
		case errors.Is(err, context.Canceled):
			return fault.New(fault.Usage, "interrupted")
		default:
			return fault.New(fault.Usage, "%s", err.Error())
		}
	}
}

func (o *evalOptions) validate(cmd *cobra.Command) (err error) {
	tasks := o.draft.Last
	if cmd.Flags().Changed("from-git") {
		tasks, o.draft.Last = o.draft.FromGit, 0
	}
	switch {
	case tasks < 1 || tasks > eval.MaxTasks:
		return fault.New(fault.Usage, "--last and --from-git take from 1 to %d tasks", eval.MaxTasks)
	case o.draft.Repeat < 1 || o.draft.Repeat > eval.MaxRepeat:
		return fault.New(fault.Usage, "--repeat must be from 1 to %d", eval.MaxRepeat)
	case o.entry != "" && o.instructions == "":
		return fault.New(fault.Usage, "--entry names a file in the folder of --instructions; give that too")
	case o.instructions != "":
		o.draft.Instructions = &org.InstructionsDraft{}
		*o.draft.Instructions, err = readInstructions(o.instructions, o.entry, false)
	}
	o.draft.Check, o.draft.Setup = ptr.NonZero(o.check), ptr.NonZero(o.setup)
	return err
}

func (a *app) evaluate(ctx context.Context, o evalOptions) error {
	s, err := a.connectWithTools(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.completeEvaluation(ctx, &o); err != nil {
		return err
	}
	created, err := sendIn(context.WithoutCancel(ctx), s, route.CreateEvaluation, o.draft)
	if err != nil {
		return err
	}
	return s.followEvaluation(ctx, created, o.draft.Start, o.detach)
}

// completeEvaluation fills in what the flags name: the project, the agents and the skills.
func (s *session) completeEvaluation(ctx context.Context, o *evalOptions) error {
	if _, err := s.company(ctx); err != nil {
		return err
	}
	release, err := s.lockSetup()
	if err != nil {
		return err
	}
	defer release()
	project, err := s.projectToEvaluate(ctx, o.project)
	if err != nil {
		return err
	}
	var agent org.Agent
	if o.agent != "" {
		agent, err = agentNoun.find(ctx, s, o.agent)
	} else {
		agent, err = s.prepareAgent(ctx, agentRequest{}, nil)
	}
	if err == nil && o.against != "" {
		o.draft.AgainstAgentID, err = agentNoun.id(ctx, s, o.against)
	}
	o.draft.ProjectID, o.draft.AgentID = project.ID, agent.ID
	for i := 0; i < len(o.skills) && err == nil; i++ {
		err = s.addSkillToEvaluate(ctx, o.skills[i], &o.draft)
	}
	return err
}

func (s *session) projectToEvaluate(ctx context.Context, name string) (project issue.Project, err error) {
	if name != "" {
		return projectNoun.find(ctx, s, name)
	}
	dir, err := os.Getwd()
	if err != nil {
		return project, err
	}
	repo, err := openCheckout(ctx, dir)
	if err != nil {
		return project, err
	}
	if project, err = s.findProjectAt(ctx, repo.top); project.ID == "" && err == nil {
		project, err = s.findProjectByRemote(ctx, repo.top)
	}
	if project.ID != "" || err != nil {
		return project, err
	}
	return s.projectAt(ctx, repo.top)
}

// addSkillToEvaluate resolves a --skill value as belay do does, but leaves the library as it is, since agents follow its newest versions.
func (s *session) addSkillToEvaluate(ctx context.Context, location string, draft *eval.EvaluationDraft) error {
	saved, imported, err := s.resolveSkill(ctx, location, skill.ImportRequest{Unsaved: true})
	draft.Skills, draft.UnsavedSkills = append(draft.Skills, saved...), append(draft.UnsavedSkills, imported.Unsaved...)
	return err
}

func (a *app) evalList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List evaluations, newest first", Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			all, err := listIn(ctx, s, route.ListEvaluations, client.All)
			if err != nil {
				return err
			}
			header := []string{"EVALUATION", "AGENT", "CHANGE", "RESULT", "COST", "CREATED"}
			return printList(a, all, "No evaluations. See: belay eval --help", header, func(e eval.Evaluation) []string {
				result := cmp.Or(ptr.Value(e.Verdict).InWords(), string(e.Status))
				return []string{e.Identifier, e.Baseline.AgentName, e.Change, result, e.Allowance.Spent.InWords(), when(e.CreatedAt)}
			})
		}),
	}
}

// onEvaluation makes a subcommand whose only argument names an evaluation.
func (a *app) onEvaluation(verb, short string, do func(context.Context, *session, eval.Evaluation) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " EVALUATION", Short: short, Args: exactly("EVALUATION"),
		RunE: onlyWorseExitsWithOne(a.connected(func(ctx context.Context, s *session, args []string) error {
			found, err := client.Call(ctx, s.Client, route.GetEvaluation.At(args[0]))
			if fault.Is(err, fault.NotFound) {
				return fault.New(fault.NotFound, "there is no evaluation %q; see `belay eval list`", args[0])
			} else if err != nil {
				return err
			}
			return do(ctx, s, found)
		})),
	}
}

func (a *app) evalShow() *cobra.Command {
	return a.onEvaluation("show", "Show an evaluation's report", func(_ context.Context, _ *session, e eval.Evaluation) error {
		return a.printEvaluation(e, true)
	})
}

func (a *app) evalStop() *cobra.Command {
	return a.onEvaluation("stop", "Stop an evaluation, and keep its results", func(ctx context.Context, s *session, e eval.Evaluation) error {
		e, err := client.Call(ctx, s.Client, route.StopEvaluation.At(e.ID))
		if err != nil {
			return err
		}
		return a.report(e, "%s is %s.", e.Identifier, e.Status)
	})
}

func (a *app) evalResume() *cobra.Command {
	var yes, detach bool
	command := a.onEvaluation("resume", "Go on with an evaluation where it stopped, and wait for its verdict",
		func(ctx context.Context, s *session, e eval.Evaluation) (err error) {
			if hasStarted := e.Estimate != nil && !e.AwaitsConsent(); hasStarted || yes {
				if e, err = client.Call(ctx, s.Client, route.StartEvaluation.At(e.ID)); err != nil {
					return err
				}
			}
			return s.followEvaluation(ctx, e, yes, detach)
		})
	command.Flags().BoolVar(&yes, "yes", false, "if it has not started yet, start without asking")
	command.Flags().BoolVar(&detach, "detach", false, "return once it has started, and leave it to the server")
	return command
}
