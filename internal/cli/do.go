package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/pull"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/stringx"
)

// task holds the arguments and flags of belay do.
type task struct {
	text string
	// dir is the folder that the command is run in.
	dir                     string
	issueID                 string
	mode                    enum.WorkMode
	commands                issue.Commands
	agent                   agentRequest
	attachments, agentNames []string
	attempts                int
	requireSandbox, detach  bool
	// pullRequest is nil if the project decides.
	pullRequest *bool
}

func (a *app) doCommand() *cobra.Command {
	var t task
	var check, setup string
	var pr bool
	command := &cobra.Command{
		Use:   "do TASK [-- ARGV...]",
		Short: "Give a task in this repository to an agent, and watch it work",
		Long: `Give a task to an agent. It works in a clone of this repository, from HEAD, and its work comes back ` +
			`as the branch belay/IDENTIFIER. Your checkout is not changed. ` +
			`TASK may be - for stdin, or start with the URL of an issue on a forge, which implies --pr.

Exit status: 0 done, 1 failed or blocked, 2 bad usage, 3 waiting for a person.`,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash != 1 && (dash >= 0 || len(args) != 1) {
				return errors.New(`give the task as one argument, in quotes: belay do "fix the failing test"`)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			t.text, t.agent.argv = args[0], args[1:]
			if cmd.Flags().Changed("check") {
				t.commands.Check = &check
			}
			if cmd.Flags().Changed("setup") {
				t.commands.Setup = &setup
			}
			if cmd.Flags().Changed("pr") {
				t.pullRequest = &pr
			}
			if t.dir, err = os.Getwd(); err != nil {
				return err
			}
			if len(t.agentNames) > 0 {
				t.agent.name = t.agentNames[0]
			}
			if err := t.validateAttempts(); err != nil {
				return err
			}
			if err := t.validate(); err != nil {
				return err
			}
			return a.do(cmd.Context(), t)
		},
	}
	flags := command.Flags()
	flags.StringVar(&t.issueID, "issue", "", "follow up on this issue, on its branch")
	flags.StringArrayVar(&t.agentNames, "agent", nil,
		"the agent to use; it is created if need be, and keeps the settings given here. Repeat it to spread the attempts")
	flags.IntVar(&t.attempts, "attempts", 1, "run this many attempts side by side, to pick one of")
	flags.StringVar((*string)(&t.agent.provider), "provider", "", "codex, claude, acp or command (by default, one found on PATH)")
	flags.StringVar(&t.agent.model, "model", "", "the model (by default the provider's)")
	flags.StringVar((*string)(&t.agent.effort), "effort", "", effortUsage+" (by default the program's)")
	flags.StringArrayVar(&t.attachments, "attach", nil, "a file for the agent to read, or a picture for it to see; may be repeated")
	flags.BoolVar(&pr, "pr", false, "push the branch to the repository's forge, and open a pull request")
	flags.BoolVar(&t.detach, "detach", false, "return at once, and leave the work to the server")
	flags.StringVar(&t.agent.baseURL, "base-url", "", "the model's endpoint, if not the vendor's")
	flags.StringArrayVar(&t.agent.skills, "skill", nil, "a skill for the agent, as a path, a git URL or an imported key; may be repeated")
	flags.StringVar((*string)(&t.agent.network), "network", "", networkUsage)
	flags.StringSliceVar(&t.agent.allow, "allow", nil, "a HOST[:PORT] that the agent may reach too, or localhost:PORT; may be repeated")
	flags.BoolVar(&t.requireSandbox, "require-sandbox", false, "refuse unless this machine enforces every part of the sandbox")
	flags.StringVar((*string)(&t.mode), "mode", "", "standard, planning or ask")
	flags.StringVar(&check, "check", "", "a shell command that must pass for the task to be done; a project that has none keeps it")
	flags.StringVar(&setup, "setup", "", "a shell command that installs the dependencies, in place of the one derived from the lockfiles")
	return command
}

func (t *task) validate() error {
	text, err := textOrStdin(t.text)
	if err != nil {
		return err
	}
	t.text = strings.TrimSpace(text)
	switch {
	case t.text == "":
		return fault.New(fault.Usage, "the task is empty; say what the agent should do")
	case !slices.Contains([]enum.WorkMode{"", enum.ModeStandard, enum.ModePlanning, enum.ModeAsk}, t.mode):
		return fault.New(fault.Usage, "--mode is %q; use standard, planning or ask", t.mode)
	}
	for _, path := range t.attachments {
		if err := checkUpload(path); err != nil {
			return err
		}
	}
	return t.agent.validate()
}

func (a *app) do(ctx context.Context, t task) (err error) {
	// A follow-up needs no checkout, since its issue knows the repository.
	repo, err := openCheckout(ctx, t.dir)
	if err != nil && t.issueID == "" {
		return err
	}
	t.agent.locateFiles(ctx, t.dir, repo)
	s, err := a.connectWithTools(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	if t.requireSandbox {
		if err := s.requireSandbox(ctx); err != nil {
			s.stopIfStarted(ctx)
			return err
		}
	}

	w := &watcher{session: s, show: a.out}
	if a.json {
		w.show = a.err
	}
	if t.issueID == "" {
		err = w.begin(ctx, t, repo)
	} else {
		err = w.followUp(ctx, t, repo)
	}
	if err != nil {
		s.stopIfStarted(ctx)
		return err
	}
	switch {
	case t.attempts > 1:
		err = w.watchAttempts(ctx, t.detach)
	case t.detach:
		return w.detach()
	default:
		err = w.watch(ctx)
	}
	if ctx.Err() != nil {
		s.stopIfStarted(ctx)
	}
	return err
}

// begin creates the task's issue. Before that, it creates the company, agent and project if they do not exist yet.
func (w *watcher) begin(ctx context.Context, t task, repo checkout) error {
	if _, err := w.company(ctx); err != nil {
		return err
	}
	release, err := w.lockSetup()
	if err != nil {
		return err
	}
	defer release()
	agents, err := w.prepareAgents(ctx, t)
	if err != nil {
		return err
	}
	agent := agents[0]
	project, err := w.projectAt(ctx, repo.top)
	if err != nil {
		return err
	}
	if project, err = w.adoptCommands(ctx, project, t.commands); err != nil {
		return err
	}
	address, err := w.forgeIssueIn(ctx, t.text)
	if err != nil {
		return err
	}
	var to pull.ProjectForge
	if wanted := cmp.Or(t.pullRequest, &project.PullRequests); *wanted && address == "" {
		if to, err = w.tryForge(ctx, project, agent.ID, repo.branch); err != nil {
			return err
		}
	}
	folder := repo.folderOf(ctx, t.dir)
	draft := issue.Draft{Title: titleOf(t.text), OpenPullRequest: t.pullRequest, Fields: issue.Fields{
		Description: &t.text, ProjectID: jsonx.SetTo(project.ID), BaseRef: jsonx.SetTo(repo.head), TargetBranch: jsonx.SetTo(repo.branch),
		Folder: &folder, Commands: t.commands,
		Scheduling: issue.Scheduling{AssigneeAgentID: jsonx.SetTo(agent.ID), WorkMode: ptr.NonZero(t.mode)},
	}}
	who := "Agent " + agent.Name
	if t.attempts > 1 {
		draft.AssigneeAgentID, who = jsonx.Clearable{}, fmt.Sprintf("%d attempts", t.attempts)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if w.issue, err = w.createIssue(ctx, w.creator(address), draft, t.attachments); err != nil {
		return err
	}
	if t.attempts > 1 {
		if err := w.startAttempts(ctx, t.attempts, agents); err != nil {
			return err
		}
	}
	w.announce(who, "starting from "+short(repo.head), project)
	w.announcePull(ctx, to, repo)
	if folder != "" {
		w.show.styled(dim, "The task is about the folder %s. The setup and the check run at the top of the repository.", folder)
	}
	if repo.dirty {
		w.app.err.styled(yellow,
			"Your checkout has uncommitted changes. Work starts from HEAD without them; commit them first if the agent needs them.")
	}
	return nil
}

func titleOf(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	return stringx.Clip(oneLine(first), 120)
}

// followUp adds the task's text as a comment on an existing issue, which makes the issue's agent resume work on the same branch.
func (w *watcher) followUp(ctx context.Context, t task, repo checkout) (err error) {
	if w.issue, err = w.getIssue(ctx, t.issueID); err != nil {
		return err
	}
	if err := w.requirePick(ctx, w.issue); err != nil {
		return err
	}
	if w.issue.PlanWaits && t.mode == "" {
		return fault.New(fault.Usage, "%s has a plan, so say what follows: --mode standard implements it, and --mode planning revises it",
			w.issue.Identifier)
	}
	w.companyID = w.issue.CompanyID
	release, err := w.lockSetup()
	if err != nil {
		return err
	}
	defer release()
	agent, err := w.prepareAgent(ctx, t.agent, w.issue.AssigneeAgentID)
	if err != nil {
		return err
	}
	project, err := w.projectForFollowUp(ctx, t, repo)
	if err != nil {
		return err
	}
	if ptr.Value(t.pullRequest) {
		if _, err := w.tryForge(ctx, project, agent.ID, ptr.Value(w.issue.TargetBranch)); err != nil {
			return err
		}
	}
	if err := w.skipEarlierRuns(ctx); err != nil {
		return err
	}
	if err := w.attachAll(ctx, w.issue.ID, t.attachments); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if agent.ID != ptr.Value(w.issue.AssigneeAgentID) || t.mode != "" && t.mode != w.issue.WorkMode {
		// Move the issue to the backlog, so that the new agent does not start before the comment is there.
		var patch issue.Patch
		patch.AssigneeAgentID, patch.WorkMode, patch.Status = jsonx.SetTo(agent.ID), ptr.NonZero(t.mode), new(enum.IssueBacklog)
		if _, err := client.Send(ctx, w.Client, route.UpdateIssue.At(w.issue.ID), patch); err != nil {
			return err
		}
	}
	// A run gets its files as it starts, so a live one is interrupted for new ones.
	comment := issue.CommentDraft{Body: t.text, WorkMode: t.mode, Steering: issue.Steering{Resume: true, Interrupt: len(t.attachments) > 0}}
	if _, err := client.Send(ctx, w.Client, route.AddComment.At(w.issue.ID), comment); err != nil {
		return err
	}
	if ptr.Value(t.pullRequest) {
		if _, err := client.Call(ctx, w.Client, route.RequestPullRequest.At(w.issue.ID)); err != nil {
			return err
		}
	}
	if w.issue, err = w.getIssue(ctx, w.issue.ID); err != nil {
		return err
	}
	w.announce("Agent "+agent.Name, "following up", project)
	return nil
}

// projectForFollowUp stores the task's check and setup on the issue, and returns its project. It updates the project's path
// if the repository has moved to this checkout.
func (w *watcher) projectForFollowUp(ctx context.Context, t task, repo checkout) (project issue.Project, err error) {
	if t.commands != (issue.Commands{}) {
		patch := issue.Patch{Fields: issue.Fields{Commands: t.commands}}
		if w.issue, err = client.Send(ctx, w.Client, route.UpdateIssue.At(w.issue.ID), patch); err != nil {
			return project, err
		}
	}
	if w.issue.ProjectID == nil {
		return project, nil
	}
	if project, err = client.Call(ctx, w.Client, route.GetProject.At(*w.issue.ProjectID)); err != nil {
		return project, err
	}
	if w.issue.BaseCommit != nil && w.hasMoved(ctx, project, repo.top, *w.issue.BaseCommit) {
		if project, err = w.moveProject(ctx, project, repo.top); err != nil {
			return project, err
		}
	}
	return w.adoptCommands(ctx, project, t.commands)
}

func (w *watcher) announce(who, doing string, project issue.Project) {
	w.show.styled(bold, "%s  %s", w.issue.Identifier, w.issue.Title)
	w.show.styled(dim, "%s, %s.", who, doing)
	if w.issue.WorkMode != enum.ModeStandard {
		w.show.styled(dim, "The issue is in %s mode, so no change is kept; --mode standard lifts that.", w.issue.WorkMode)
	} else if w.issue.Check != nil {
		w.show.styled(dim, "Its check: %s", *w.issue.Check)
	} else if project.Check != "" {
		w.show.styled(dim, "The project's check: %s", project.Check)
	}
}

func (s *session) getIssue(ctx context.Context, id string) (issue.Issue, error) {
	found, err := client.Call(ctx, s.Client, route.GetIssue.At(id))
	if fault.Is(err, fault.NotFound) {
		return found, fmt.Errorf("there is no issue %q; see `belay issue list`", id)
	}
	return found, err
}
