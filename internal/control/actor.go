// Package control holds what its subpackages share: the caller's identity (Actor), the write transaction that rechecks the
// caller and stores a receipt (Write), and pagination. Every service method in the subpackages takes an Actor, and treats
// another company's entity, or one outside an agent's reach, exactly like one that does not exist.
package control

import (
	"context"
	"slices"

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

// These are the ids of the two built-in users, which belong to every company and have no database row. OperatorUserID is any
// caller with the operator's token. LocalUserID is a caller with no token, on a server that trusts its own machine.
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

	// Precondition, if set, runs in the write's transaction before any change, and its error refuses the write.
	Precondition func(context.Context, *store.Tx) error

	// Chain counts the consecutive runs that led to this action since a person or a routine was last involved. It is used to
	// stop agents from waking each other forever.
	Chain int64
	// AllowanceID, if set, is the allowance that pays for any work that this action causes.
	AllowanceID string

	// reach holds an agent's projects. Read it with Reach.
	reach store.Reach
	// tokenHash is set for a stored token, which can be revoked while its request is under way.
	tokenHash string
}

// System is the actor for actions that Belay performs itself, rather than for a user or an agent.
var System = Actor{Type: ActorSystem}

// Sees reports whether the actor has access to the company. If not, the company must be treated as nonexistent.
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

// Responsible returns the id of the user on whose behalf the actor acts, or nil if there is no such user.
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

// Found checks the result of looking up a part of an entity that is known to be visible; lookup is the query's error. It
// returns NotFound if there was no row, and otherwise returns lookup.
func Found(kind string, lookup error) error {
	if store.IsNoRows(lookup) {
		return NotFound(kind)
	}
	return lookup
}

// Visible checks the result of looking up an entity that the whole company companyID shares; lookup is the query's error. It
// returns NotFound if there was no row or the actor cannot see that company, and otherwise returns lookup. An agent sees only
// the sharedKinds this way; see VisibleInReach for the others.
func (a Actor) Visible(kind, companyID string, lookup error) error {
	if lookup == nil && (!a.Sees(companyID) || a.IsAgent() && !slices.Contains(sharedKinds, kind)) {
		return NotFound(kind)
	}
	return Found(kind, lookup)
}

// CheckReference checks the result of looking up an id from a request's field; lookup is the query's error. It returns the
// same not-found error for an entity that is not visible as for an unknown id.
func CheckReference(field, kind string, visible bool, lookup error) error {
	if store.IsNoRows(lookup) || (lookup == nil && !visible) {
		return fault.New(fault.NotFound, "%s: %s not found", field, kind)
	}
	return lookup
}

// RequireCompany returns NotFound unless the company exists and the actor has access to it.
func (a Actor) RequireCompany(ctx context.Context, s *store.Store, companyID string) error {
	_, err := s.GetCompany(ctx, companyID)
	return a.Visible("company", companyID, err)
}

type actorKey struct{}

// WithActor returns a context that carries the actor, to pass the actor through an http.Handler.
func WithActor(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorFrom returns the actor that WithActor stored in ctx.
func ActorFrom(ctx context.Context) (Actor, bool) {
	actor, ok := ctx.Value(actorKey{}).(Actor)
	return actor, ok
}
