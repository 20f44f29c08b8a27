// Package control holds what the packages below it share: who is acting, the unit of work that
// rechecks them and leaves a receipt, and paging. Each method of those packages takes the Actor
// and answers for another company's entity exactly as for one that does not exist.
package control

import (
	"context"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/ptr"
	"github.com/belay/belay/internal/store"
)

// ActorType says what kind of party acts.
type ActorType string

// The types of actor.
const (
	ActorUser   ActorType = "user"
	ActorAgent  ActorType = "agent"
	ActorSystem ActorType = "system"
)

// The users that are in every company and have no row: the holder of the operator's token,
// and whoever sends no token to a server that trusts its own machine.
const (
	OperatorUserID = "operator"
	LocalUserID    = "local-board"
)

// Actor is the caller of a method, as its credential showed.
type Actor struct {
	Type   ActorType
	UserID string
	// Operator may do everything in every company, and alone may decide what runs on a host.
	Operator bool
	// Role is that of any other user, in CompanyID.
	Role enum.UserRole

	AgentID   string
	CompanyID string
	// Run is the run that the agent acts in, as it was when the call arrived.
	Run *Binding
	// Permit repeats, on the binding as it is inside the write, the checks that let a run's call in.
	Permit func(*Binding) error

	// MaxShown, if set, is the size of the largest answer that reaches the caller whole.
	MaxShown int

	// Idempotency, if set, makes the call's one write happen once.
	Idempotency *IdempotencyKey

	// Chain is how many runs have led to this act since a person or a routine last had a part.
	Chain int64

	// tokenHash is set for a token that can be revoked while its request is under way.
	tokenHash string
}

// System is Belay acting on its own.
var System = Actor{Type: ActorSystem}

// Sees reports whether the company exists for this actor.
func (a Actor) Sees(companyID string) bool {
	return a.Operator || a.Type == ActorSystem || a.CompanyID == companyID
}

// IsShown reports whether the caller will get the whole of this answer.
func (a Actor) IsShown(answer any) bool {
	return a.MaxShown == 0 || len(jsonx.Encode(answer)) <= a.MaxShown
}

// Manages is true for the operator and for an owner.
func (a Actor) Manages() bool { return a.Operator || a.Role == enum.UserOwner }

// IsAgent is true for a run and for an agent's key.
func (a Actor) IsAgent() bool { return a.Type == ActorAgent }

// RunID is empty unless the actor is a run.
func (a Actor) RunID() string {
	if a.Run == nil {
		return ""
	}
	return a.Run.ID
}

// Responsible is the person whose instruction the actor follows, if there is one.
func (a Actor) Responsible() *string {
	if a.Run != nil {
		return a.Run.ResponsibleUserID
	}
	return ptr.NonZero(a.UserID)
}

// RequireOperator refuses everyone else. The message goes on "only the operator may".
func (a Actor) RequireOperator(what string) error {
	switch {
	case a.Operator:
		return nil
	case a.IsAgent():
		return fault.New(fault.AdminRestricted, "only the operator may %s; ask for it in a comment", what)
	default:
		return fault.New(fault.Forbidden, "only the operator may %s", what)
	}
}

// NotFound is the one answer for an entity that is unknown or another company's.
func NotFound(kind string) error { return fault.New(fault.NotFound, "%s not found", kind) }

// Visible turns the outcome of looking up an entity of the company into what the actor may learn.
func (a Actor) Visible(kind, companyID string, lookup error) error {
	if store.IsNoRows(lookup) || (lookup == nil && !a.Sees(companyID)) {
		return NotFound(kind)
	}
	return lookup
}

// CheckReference turns the outcome of looking up an id in a body's field into an answer that is
// the same for another company's entity as for an unknown one.
func CheckReference(field, kind string, sameCompany bool, lookup error) error {
	if store.IsNoRows(lookup) || (lookup == nil && !sameCompany) {
		return fault.New(fault.NotFound, "%s: %s not found", field, kind)
	}
	return lookup
}

// RequireCompany checks that the company exists for the actor.
func (a Actor) RequireCompany(ctx context.Context, s *store.Store, companyID string) error {
	_, err := s.GetCompany(ctx, companyID)
	return a.Visible("company", companyID, err)
}

type actorKey struct{}

// WithActor carries an actor through an http.Handler.
func WithActor(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorFrom returns the actor that WithActor put in.
func ActorFrom(ctx context.Context) (Actor, bool) {
	actor, ok := ctx.Value(actorKey{}).(Actor)
	return actor, ok
}
