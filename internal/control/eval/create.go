package eval

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
	"github.com/belay/belay/internal/stringx"
)

// The usual and the largest number of an evaluation's tasks, and the most repeats.
const (
	DefaultTasks = 20
	MaxTasks     = 200
	MaxRepeat    = 10
)

// EvaluationDraft asks for an evaluation. Its change is made to a copy of the agent, or of the one that it is against.
type EvaluationDraft struct {
	ProjectID      string                 `json:"projectId" minLength:"1"`
	AgentID        string                 `json:"agentId" minLength:"1" doc:"The baseline, as it is now"`
	AgainstAgentID string                 `json:"againstAgentId,omitempty" doc:"Another agent, as the change"`
	Model          string                 `json:"model,omitempty" maxLength:"200"`
	Skills         []skill.Assignment     `json:"skills,omitempty" maxItems:"1000" doc:"Skills of the library, each in place of any with its key or name"`
	UnsavedSkills  []skill.UnsavedSkill   `json:"unsavedSkills,omitempty" maxItems:"1000" doc:"The same, from an import with unsaved"`
	Instructions   *org.InstructionsDraft `json:"instructions,omitempty"`
	Last           int                    `json:"last,omitempty" minimum:"1" maximum:"200" doc:"How many merged issues; 20 by default"`
	FromGit        int                    `json:"fromGit,omitempty" minimum:"1" maximum:"200" doc:"How many commits, in place of merged issues"`
	Repeat         int                    `json:"repeat,omitempty" minimum:"1" maximum:"10" doc:"How often each side runs each task; 1 by default"`
	issue.Commands
	Start bool `json:"start,omitempty" doc:"Start the trials as soon as the tasks are known. Otherwise it waits, with its estimate"`
}

// Create pins both sides, and has a runner look for the tasks. No agent runs before the evaluation is started.
func (s *Service) Create(ctx context.Context, actor control.Actor, companyID string, in EvaluationDraft) (Evaluation, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Evaluation{}, err
	}
	project, err := s.Store.GetProjectBrief(ctx, control.CleanID(in.ProjectID))
	if err := control.CheckReference("projectId", "project", project.CompanyID == companyID, err); err != nil {
		return Evaluation{}, err
	}
	if err := in.check(actor, project); err != nil {
		return Evaluation{}, err
	}
	t := terms{
		ResponsibleUserID: actor.Responsible(), Wanted: cmp.Or(in.FromGit, in.Last, DefaultTasks), FromGit: in.FromGit > 0,
		Repeat: cmp.Or(in.Repeat, 1), TestPaths: issue.TestPathsOf(project.TestPaths), Commands: in.Commands, Start: in.Start,
	}
	if err := s.pinSides(ctx, actor, companyID, in, &t); err != nil {
		return Evaluation{}, err
	}
	return control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Evaluation, error) {
		const maxTitleBytes = 200
		var own issue.Draft
		own.Title, own.OpenPullRequest = stringx.Clip("Evaluation of "+t.title(), maxTitleBytes), new(false)
		own.Description = new("This issue stands for an evaluation, which `belay eval show` reads. Deleting it deletes the report.")
		own.ProjectID, own.Status = jsonx.SetTo(project.ID), new(enum.IssueDone)
		made, err := issue.Insert(ctx, tx, actor, companyID, own)
		if err != nil {
			return Evaluation{}, err
		}
		if err := tx.SetIssueTrialOf(ctx, made.ID, made.ID); err != nil {
			return Evaluation{}, err
		}
		t.Identifier, t.AllowanceID = made.Identifier, made.Allowance.ID
		e := &evaluation{terms: t, Evaluation: db.Evaluation{
			ID: made.ID, CompanyID: companyID, ProjectID: project.ID, Status: enum.EvaluationPreparing, CreatedAt: tx.Now,
		}}
		if err := e.save(ctx, tx); err != nil {
			return Evaluation{}, err
		}
		return e.recordAndReport(ctx, tx, actor, "evaluation_created")
	})
}

func (in EvaluationDraft) check(actor control.Actor, project db.GetProjectBriefRow) error {
	switch {
	case in.Last > 0 && in.FromGit > 0:
		return fault.New(fault.Invalid, "give last or fromGit, not both")
	case project.Repository == "":
		return fault.New(fault.Conflict, "the project %s has no repository, so it has no past work to evaluate on", project.Name)
	case in.FromGit > 0 && strings.TrimSpace(cmp.Or(ptr.Value(in.Check), project.CheckCommand)) == "":
		return fault.New(fault.Invalid, "the project %s has no check to judge a commit's task by; give the command that runs its tests, "+
			"with --check", project.Name)
	case in.Commands != issue.Commands{}:
		return actor.RequireOperator("set " + strings.Join(audit.SetFieldNames(in.Commands), ", "))
	}
	return nil
}

// pinSides fixes both sides' contexts, so that nothing that happens to the agents later reaches only a part of the trials.
func (s *Service) pinSides(ctx context.Context, actor control.Actor, companyID string, in EvaluationDraft, t *terms) error {
	agent, err := s.agentOf(ctx, actor, companyID, "agentId", in.AgentID)
	if err != nil {
		return err
	}
	t.Baseline.AgentName = agent.Name
	if t.Baseline.Arm, err = s.Runs.ArmOf(ctx, agent, t.ResponsibleUserID); err != nil {
		return err
	}
	t.Candidate = t.Baseline
	var changes []string
	if in.AgainstAgentID != "" {
		if agent, err = s.agentOf(ctx, actor, companyID, "againstAgentId", in.AgainstAgentID); err != nil {
			return err
		}
		t.Candidate.AgentName, changes = agent.Name, []string{"the agent " + agent.Name}
		if t.Candidate.Arm, err = s.Runs.ArmOf(ctx, agent, t.ResponsibleUserID); err != nil {
			return err
		}
	}
	more, err := s.applyChange(ctx, actor, agent, in, &t.Candidate)
	t.Change = cmp.Or(strings.Join(append(changes, more...), ", "), "no change")
	return err
}

// applyChange makes the draft's changes to a side, and names them.
func (s *Service) applyChange(
	ctx context.Context, actor control.Actor, agent org.Agent, in EvaluationDraft, to *side,
) (changes []string, err error) {
	name := func(what string, same bool) {
		if same {
			what += " (as it is now)"
		}
		changes = append(changes, what)
	}
	if model := strings.TrimSpace(in.Model); model != "" {
		name("the model "+model, model == to.Model)
		to.Model = model
	}
	if in.Instructions != nil {
		pinned, err := s.Runs.Pin.Org.PinDraft(ctx, actor, agent, *in.Instructions)
		if err != nil {
			return nil, err
		}
		name("new instructions", pinned == to.Context.Instructions)
		to.Context.Instructions = pinned
	}
	pins, err := s.Runs.Pin.Skills.PinsOf(ctx, agent.CompanyID, in.Skills, in.UnsavedSkills)
	if err != nil {
		return nil, err
	}
	for _, pin := range pins {
		name("the skill "+pin.Key, slices.ContainsFunc(to.Context.Skills, func(had manifest.Skill) bool {
			return had.Bundle == pin.Bundle && ptr.Value(had.Repository) == ptr.Value(pin.Repository)
		}))
		to.Context.Skills = skill.Replace(to.Context.Skills, pin)
	}
	return changes, to.Context.Seal()
}

// recordAndReport logs what was done to the evaluation, and returns its report.
func (e *evaluation) recordAndReport(ctx context.Context, tx *store.Tx, actor control.Actor, verb string) (Evaluation, error) {
	subject := audit.Subject{CompanyID: e.CompanyID, Type: "issue", ID: e.ID}
	if err := audit.Record(ctx, tx, actor, subject, verb, audit.Named{Name: e.terms.Identifier}); err != nil {
		return Evaluation{}, err
	}
	return e.report(ctx, tx.Queries)
}
