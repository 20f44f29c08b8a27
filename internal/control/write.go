package control

import (
	"context"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Write is a mutation's one unit of work. With the company locked it rechecks the actor, runs fn,
// and stores what fn returns as the receipt of the actor's claim, all in one commit. If the claim
// has a receipt already, fn does not run and the error is a *Replay.
func Write[T any](ctx context.Context, s *store.Store, actor Actor, companyID string,
	fn func(context.Context, *store.Tx) (T, error),
) (T, error) {
	var result, none T
	if !actor.Sees(companyID) {
		return none, NotFound("company")
	}
	err := s.Write(ctx, companyID, func(ctx context.Context, tx *store.Tx) error {
		binding, err := actor.recheck(ctx, tx)
		if err != nil {
			return err
		}
		if err := actor.Idempotency.CheckUnused(ctx, tx, binding); err != nil {
			return err
		}
		if result, err = fn(ctx, tx); err != nil {
			return err
		}
		return actor.Idempotency.Store(ctx, tx, actor, companyID, result)
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

// Finder looks up a row and its company, and fails if the actor that it was made for cannot see it.
type Finder[R any] func(context.Context, *db.Queries) (row R, companyID string, err error)

// Change is Write for an entity that is known only by its id, which it finds under the lock for fn.
// An actor of every company needs to find it before that too, to learn which one to lock.
func Change[R, T any](ctx context.Context, s *store.Store, actor Actor, find Finder[R],
	fn func(context.Context, *store.Tx, R) (T, error),
) (T, error) {
	var none T
	companyID := actor.CompanyID
	if companyID == "" || actor.Operator || actor.Type == ActorSystem {
		var err error
		if _, companyID, err = find(ctx, s.Queries); err != nil {
			return none, err
		}
	}
	return Write(ctx, s, actor, companyID, func(ctx context.Context, tx *store.Tx) (T, error) {
		row, owner, err := find(ctx, tx.Queries)
		if err == nil && owner != companyID {
			err = NotFound("company")
		}
		if err != nil {
			return none, err
		}
		return fn(ctx, tx, row)
	})
}

// recheck repeats what let the call in, since time has passed. The binding is nil unless the actor is a run.
func (a Actor) recheck(ctx context.Context, tx *store.Tx) (*Binding, error) {
	if a.Run == nil {
		return nil, a.recheckToken(ctx, tx.Queries)
	}
	binding, err := Bind(ctx, tx.Queries, a.Run.ID)
	if err == nil && a.Permit != nil {
		err = a.Permit(binding)
	}
	return binding, err
}
