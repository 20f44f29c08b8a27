package run

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/audit"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/control/wake"
	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// ReplayTerms are the options for replaying a run. At most one of model, skill and noApiTools may be set.
type ReplayTerms struct {
	Model      string            `json:"model,omitempty" maxLength:"200"`
	Skill      *skill.Assignment `json:"skill,omitempty" doc:"A skill at another version, or one more"`
	NoAPITools bool              `json:"noApiTools,omitempty"`
	Repeat     int               `json:"repeat,omitempty" minimum:"1" maximum:"50" doc:"How many trials; 1 by default"`
	Control    bool              `json:"control,omitempty" doc:"Pair each trial with one that goes without the variation"`
	Live       bool              `json:"live,omitempty" doc:"Let the trials change other issues and outside services"`
}

// Replay repeats a run with the same task, base commit and context. Each repetition, called a trial, is queued on a new issue.
func (s *Service) Replay(ctx context.Context, actor control.Actor, id string, terms ReplayTerms) (Replay, error) {
	original, _, err := find(actor, id)(ctx, s.Store.Queries)
	if err != nil {
		return Replay{}, err
	}
	from, err := s.detailsOf(ctx, original)
	if err != nil {
		return Replay{}, err
	}
	terms.Repeat, terms.Model = cmp.Or(terms.Repeat, 1), strings.TrimSpace(terms.Model)
	stored := storedTerms{ReplayTerms: terms}
	if stored.Withheld, err = s.checkReplay(ctx, actor, original, from, terms); err != nil {
		return Replay{}, err
	}
	arms, err := s.arms(ctx, original, from, terms)
	if err != nil {
		return Replay{}, err
	}
	return control.Write(ctx, s.Store, actor, original.CompanyID, func(ctx context.Context, tx *store.Tx) (Replay, error) {
		row := db.Replay{ID: store.NewID(), CompanyID: original.CompanyID, RunID: original.ID, Terms: jsonx.Encode(stored), CreatedAt: tx.Now}
		if err := tx.InsertReplay(ctx, db.InsertReplayParams(row)); err != nil {
			return Replay{}, err
		}
		if err := audit.Record(ctx, tx, actor,
			audit.Subject{CompanyID: row.CompanyID, Type: "run", ID: original.ID}, "replayed", terms); err != nil {
			return Replay{}, err
		}
		if err := defaultToProjectCheck(ctx, tx, &from.inputs); err != nil {
			return Replay{}, err
		}
		trial := Trial{
			Kind: enum.TrialReplay, GroupID: row.ID, Inputs: from.inputs, Title: "Replay of " + from.IssueIdentifier + ": " + from.inputs.Title,
			BaseRef: ptr.Value(from.BaseCommit), Role: from.Role, WorkMode: from.WorkMode, ResponsibleUserID: from.ResponsibleUserID,
			Live: terms.Live,
		}
		for i, arm := range slices.Repeat(arms, terms.Repeat) {
			trial.Arm, trial.Control = arm, terms.Control && i%2 == 0
			if _, err := trial.Queue(ctx, tx, actor, row.CompanyID); err != nil {
				return Replay{}, err
			}
		}
		return viewReplay(ctx, tx.Queries, row)
	})
}

// checkReplay refuses a replay that cannot reproduce the original run's conditions. It returns the names of the secret
// variables that are withheld from the replay.
func (s *Service) checkReplay(
	ctx context.Context, actor control.Actor, original db.Run, from runDetails, terms ReplayTerms,
) (withheld []string, err error) {
	agent, _, err := org.FindAgent(control.System, original.AgentID)(ctx, s.Store.Queries)
	switch {
	case fault.Is(err, fault.NotFound):
		return nil, fault.New(fault.Conflict, "the run's agent was deleted, and a replay needs its settings")
	case err != nil:
		return nil, err
	case from.Live():
		return nil, fault.New(fault.Conflict, "the run is still live; replay it once it has ended")
	case wake.TerminalOf(original) != "":
		return nil, fault.New(fault.Conflict, "a person drove the run from a terminal, so it has no task to replay; choose another run")
	case isReview(original):
		return nil, fault.New(fault.Conflict, "the run reviewed a pull request, which a replay cannot reach; ask for the review again there")
	case from.inputs.Answer != nil:
		return nil, fault.New(fault.Conflict, "the run is a trial of an evaluation; for more of those, evaluate again with --repeat")
	case from.Sandbox == nil:
		return nil, fault.New(fault.Conflict,
			"the run ended before its workspace was ready, so it has no starting state; comment on its issue to try again")
	case agent.Status != enum.AgentActive:
		return nil, fault.New(fault.Conflict, "the agent %s is %s, and a replay needs it active", agent.Name, agent.Status)
	case terms.Live && !actor.IsOwnerOrOperator() && ptr.Value(original.ResponsibleUserID) != actor.UserID:
		return nil, fault.New(fault.Forbidden,
			"a live replay acts with the rights of the run's responsible person, so it is for that person or an owner")
	case terms.Skill != nil && agent.HomeMode == enum.HomePreconfigured:
		return nil, fault.New(fault.Invalid, "skill: a preconfigured agent pins no skills")
	}
	original.Contained = !terms.Live
	names := slices.Sorted(maps.Keys(agent.Env))
	err = s.asReplayed(original, &agent)
	return slices.DeleteFunc(names, func(name string) bool { _, kept := agent.Env[name]; return kept }), err
}

// asReplayed adjusts an agent's settings for a replay's run: it sets the model and the effort to those recorded on the run.
// For a contained run it also removes the agent's secrets, except model API keys, so that the agent cannot change an
// external service from its shell.
func (s *Service) asReplayed(row db.Run, agent *org.Agent) error {
	facts, err := factsOf(row)
	switch {
	case err != nil:
		return err
	case agent.Provider != facts.Provider:
		return fault.New(fault.Conflict, "the run was made by %s, and the agent %s now uses %s; set its provider back to replay",
			facts.Provider, agent.Name, agent.Provider)
	case row.Contained && agent.HomeMode == enum.HomePreconfigured:
		return fault.New(fault.Conflict, "the agent %s uses the host's own home, whose tools Belay cannot hold back; only a live replay can run",
			agent.Name)
	}
	agent.Model, agent.Effort = facts.Model, facts.Effort
	if row.Contained {
		s.withholdSecrets(agent)
	}
	return nil
}

// withholdSecrets removes the agent's secrets, except those for its model.
func (s *Service) withholdSecrets(agent *org.Agent) {
	modelKeys := s.modelKeysIn(agent.Env)
	maps.DeleteFunc(agent.Env, func(name string, value org.EnvValue) bool {
		return value.Secret != "" && !slices.Contains(modelKeys, name)
	})
}

// modelKeysIn names the variables with which an agent that has this env may reach its model.
func (s *Service) modelKeysIn(env map[string]org.EnvValue) []string {
	names := slices.Clone(s.ModelKeys)
	for selector, secrets := range s.CloudKeys {
		if !slices.Contains([]string{"", "0", "false"}, env[selector].Text) {
			names = append(names, secrets...)
		}
	}
	return names
}

// arms returns the arms of one round: the control, if there is one, and the replay itself.
func (s *Service) arms(ctx context.Context, original db.Run, from runDetails, terms ReplayTerms) ([]Arm, error) {
	same := Arm{
		AgentID: from.AgentID, Provider: from.Provider, Model: from.Model, Effort: from.Effort, ToolNames: original.ToolNames,
		Context: from.context,
	}
	varied, err := s.vary(ctx, original.CompanyID, same, terms)
	if err != nil {
		return nil, err
	}
	arms := []Arm{varied}
	if terms.Control {
		arms = []Arm{same, varied}
	}
	for _, arm := range arms {
		if _, err := s.Pin.Restore(ctx, original.CompanyID, arm.Context, arm.Context.AggregateDigest); err != nil {
			return nil, err
		}
	}
	return arms, nil
}

// vary applies the replay's variation, if it has one, to a copy of the original run's settings.
func (s *Service) vary(ctx context.Context, companyID string, t Arm, terms ReplayTerms) (_ Arm, err error) {
	variations := slices.DeleteFunc([]bool{terms.Model != "", terms.Skill != nil, terms.NoAPITools}, func(set bool) bool { return !set })
	switch {
	case len(variations) > 1:
		return t, fault.New(fault.Invalid,
			"a replay varies one thing, so that a difference has one cause; give one of model, skill and noApiTools")
	case len(variations) == 0 && terms.Control:
		return t, fault.New(fault.Invalid, "control needs a variation to compare with; give one of model, skill and noApiTools")
	case terms.Skill != nil:
		if t.Context.Skills, err = s.Pin.Skills.Repin(ctx, companyID, t.Context.Skills, *terms.Skill); err != nil {
			return t, err
		}
	case terms.NoAPITools:
		names := strings.Fields(t.ToolNames)
		if !slices.ContainsFunc(names, control.IsAPITool) {
			return t, fault.New(fault.Invalid, "noApiTools: the run had no API tools")
		}
		t.ToolNames = strings.Join(slices.DeleteFunc(names, control.IsAPITool), " ")
		t.Context.Tools.Tools = slices.DeleteFunc(slices.Clone(t.Context.Tools.Tools), func(tool manifest.ToolPin) bool {
			return control.IsAPITool(tool.Name)
		})
	default:
		t.Model = cmp.Or(terms.Model, t.Model)
		return t, nil
	}
	err = t.Context.Seal()
	return t, err
}

// defaultToProjectCheck gives the replay the project's current check, if the original run had none.
func defaultToProjectCheck(ctx context.Context, tx *store.Tx, g *StartInputs) error {
	if g.ProjectID == nil {
		return nil
	}
	project, err := tx.GetProjectBrief(ctx, *g.ProjectID)
	if store.IsNoRows(err) {
		return fault.New(fault.Conflict, "the run's project was deleted, and a replay needs its repository")
	}
	g.Check = cmp.Or(g.Check, project.CheckCommand)
	return err
}
