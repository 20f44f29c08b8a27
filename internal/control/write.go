package control

import (
	"context"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

// Write runs a mutation in one transaction. With the company locked, it rechecks the actor, runs fn, and stores fn's result
// as the receipt for the actor's idempotency key. If the key already has a receipt, fn does not run and the error is a
// *StoredAnswer.
func Write[T any](ctx context.Context, s *store.Store, actor Actor, companyID string,
	fn func(context.Context, *store.Tx) (T, error),
) (T, error) {
	return write(ctx, s, actor, companyID, func(context.Context, *db.Queries) {}, fn)
}

// write is Write, given the first queries of fn so that they can share a round trip with the checks.
func write[T any](ctx context.Context, s *store.Store, actor Actor, companyID string,
	firstReads func(context.Context, *db.Queries), fn func(context.Context, *store.Tx) (T, error),
) (T, error) {
	var result, none T
	if !actor.Sees(companyID) {
		return none, NotFound("company")
	}
	err := s.Write(ctx, companyID, func(ctx context.Context, tx *store.Tx) error {
		if err := tx.Prefetch(ctx, func() {
			_, _ = actor.recheck(ctx, tx)
			_ = actor.Idempotency.Lookup(ctx, tx.Queries)
			firstReads(ctx, tx.Queries)
		}); err != nil {
			return err
		}
		binding, err := actor.recheck(ctx, tx)
		if err != nil {
			return err
		}
		if err := actor.Idempotency.CheckUnused(ctx, tx, binding); err != nil {
			return err
		}
		if actor.Precondition != nil {
			if err := actor.Precondition(ctx, tx); err != nil {
				return err
			}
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

// Finder looks up a row and the id of its company. Each Finder is built for one actor, and fails if that actor cannot see the row.
type Finder[R any] func(context.Context, *db.Queries) (row R, companyID string, err error)

// Change is Write for an entity that is known only by its id. It finds the row under the company's lock and passes it to fn.
// For an actor that is not tied to one company, it also finds the row beforehand, to learn which company to lock.
func Change[R, T any](ctx context.Context, s *store.Store, actor Actor, find Finder[R],
	fn func(context.Context, *store.Tx, R) (T, error),
) (T, error) {
	return ChangePrefetching(ctx, s, actor, find, func(context.Context, *db.Queries) {}, fn)
}

// ChangePrefetching is Change for a frequent mutation. firstReads makes the queries that fn begins with, as Tx.Prefetch describes.
func ChangePrefetching[R, T any](ctx context.Context, s *store.Store, actor Actor, find Finder[R],
	firstReads func(context.Context, *db.Queries), fn func(context.Context, *store.Tx, R) (T, error),
) (T, error) {
	var none T
	companyID := actor.CompanyID
	if companyID == "" || actor.Operator || actor.Type == ActorSystem {
		var err error
		if _, companyID, err = find(ctx, s.Queries); err != nil {
			return none, err
		}
	}
	reads := func(ctx context.Context, q *db.Queries) {
		_, _, _ = find(ctx, q)
		firstReads(ctx, q)
	}
	return write(ctx, s, actor, companyID, reads, func(ctx context.Context, tx *store.Tx) (T, error) {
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

// recheck repeats the authorization checks inside the transaction, since access may have been revoked after the request
// arrived. The binding is nil unless the actor is a run.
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
