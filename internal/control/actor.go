// Package control holds what its subpackages share: the caller's identity (Actor), the write transaction that rechecks the
// caller and stores a receipt (Write), and pagination. Every service method in the subpackages takes an Actor, and treats
// another company's entity exactly like one that does not exist.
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

// The built-in users, which belong to every company and have no database row: whoever has the operator's token, and a caller
// with no token on a server that trusts its own machine.
const (
	OperatorUserID = "operator"
	LocalUserID    = "local-board"
)

// Actor is the authenticated caller of a method.
type Actor struct {
	Type   ActorType
	UserID string
	// Operator may do everything in every company. Only the operator may decide what runs on a host.
	Operator bool
	// Role is the user's role in CompanyID. It does not apply to the operator.
	Role enum.UserRole

	AgentID   string
	CompanyID string
	// Run is the run that the agent acts in, as it was when the call arrived.
	Run *Binding
	// Permit, if set, repeats the permission checks of a run's call. Write calls it inside the transaction, with a freshly
	// read binding.
	Permit func(*Binding) error

	// MaxResponseBytes, if set, is the size in bytes of the largest response that the caller receives untruncated.
	MaxResponseBytes int

	// Idempotency, if set, makes the call's write happen only once, however often the call is repeated.
	Idempotency *IdempotencyKey

	// Chain counts the consecutive runs that led to this action since a person or a routine was last involved. It is used to
	// stop agents from waking each other forever.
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

// FitsResponse reports whether the caller will receive this response untruncated.
func (a Actor) FitsResponse(answer any) bool {
	return a.MaxResponseBytes == 0 || len(jsonx.Encode(answer)) <= a.MaxResponseBytes
}

// IsOwnerOrOperator is true for the operator and for an owner.
func (a Actor) IsOwnerOrOperator() bool { return a.Operator || a.Role == enum.UserOwner }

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

// RequireOperator returns an error unless the actor is the operator. what completes the message "only the operator may ...".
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

// NotFound is the error for an entity that does not exist or belongs to another company. Callers cannot tell the two apart.
func NotFound(kind string) error { return fault.New(fault.NotFound, "%s not found", kind) }

// Visible takes the error from looking up an entity of companyID. It returns NotFound if there was no row or the actor
// cannot see that company, and otherwise the lookup's error.
func (a Actor) Visible(kind, companyID string, lookup error) error {
	if store.IsNoRows(lookup) || (lookup == nil && !a.Sees(companyID)) {
		return NotFound(kind)
	}
	return lookup
}

// CheckReference takes the error from looking up an id given in a request's field. It returns the same not-found error for
// another company's entity as for an unknown one.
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
