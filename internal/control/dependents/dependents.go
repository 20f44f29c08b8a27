// Package dependents finds what refers to an entity, so that a person can be told before deleting it.
package dependents

import (
	"context"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/budget"
	"github.com/belay/belay/internal/control/connection"
	"github.com/belay/belay/internal/control/issue"
	"github.com/belay/belay/internal/control/org"
	"github.com/belay/belay/internal/control/routine"
	"github.com/belay/belay/internal/control/secret"
	"github.com/belay/belay/internal/control/skill"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
)

// Service reads through the other services, so a caller is told only of what they may see.
type Service struct {
	Store       *store.Store
	Org         *org.Service
	Issues      *issue.Service
	Skills      *skill.Service
	Secrets     *secret.Service
	Routines    *routine.Service
	Budgets     *budget.Service
	Connections *connection.Service
}

// Dependent is something that refers to an entity.
type Dependent struct {
	Kind     string `json:"kind" enum:"agent,routine,budget,connection,forge,issue,branch"`
	ID       string `json:"id"`
	Name     string `json:"name"`
	Relation string `json:"relation" example:"is assigned to it"`
}

// InWords describes the dependent in a sentence without a full stop.
func (d Dependent) InWords() string { return "The " + d.Kind + " " + d.Name + " " + d.Relation }

// Query names an entity.
type Query struct {
	ID string `query:"id" maxLength:"100" doc:"The entity's id"`
}

// search collects the dependents of one entity.
type search struct {
	*Service
	actor         control.Actor
	companyID, id string
	// skillKey, secretKey and connectionName are set if the entity is of that kind, which others refer to by name.
	skillKey, secretKey, connectionName string

	found []Dependent
}

// List returns what refers to an entity of the company, with at most maxIssues issues for each relation. Nothing refers to an
// id that the caller cannot see.
func (s *Service) List(ctx context.Context, actor control.Actor, companyID string, q Query) ([]Dependent, error) {
	f := &search{Service: s, actor: actor, companyID: companyID, id: control.CleanID(q.ID), found: []Dependent{}}
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil || f.id == "" {
		return f.found, err
	}
	for _, step := range []func(context.Context) error{
		f.findNames, f.addAgents, f.addRoutines, f.addBudgets, f.addConnections, f.addForges, f.addIssues, f.addUnmergedWork,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return f.found, nil
}

func (f *search) addIf(refers bool, kind, id, name, relation string) {
	if refers {
		f.found = append(f.found, Dependent{Kind: kind, ID: id, Name: name, Relation: relation})
	}
}

func (f *search) is(id *string) bool { return ptr.Value(id) == f.id }

func ignoreNotFound(err error) error {
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	return err
}
