package store

import (
	"context"
	"testing"
)

func TestAPrefetchedQueryIsNeverStale(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		prefetch := func(ctx context.Context, tx *Tx) error {
			return tx.Prefetch(ctx, func() {
				for _, id := range []string{"nobody", company, company} {
					_, _ = tx.GetCompany(ctx, id)
				}
			})
		}
		rename := execute(sqlcPrefix + "Rename :exec\nUPDATE companies SET name = '10'")
		must(t, s.Write(t.Context(), company, inOrder(prefetch, rename, increment, prefetch, increment, increment, prefetch)))
		must(t, s.Write(t.Context(), company, increment))
		if row, err := s.GetCompany(t.Context(), company); err != nil || row.Name != "14" {
			t.Errorf("the count is %s, want 14 (%v)", row.Name, err)
		}
	})
}

func TestAPrefetchServesOneUseInItsOwnWrite(t *testing.T) {
	s, url := openOnPostgres(t)
	next := func(ctx context.Context, tx *Tx) (n int) {
		_ = tx.connection.QueryRowContext(ctx, "SELECT nextval('sent')").Scan(&n)
		return n
	}
	must(t, s.Write(t.Context(), company, execute("CREATE SEQUENCE sent")))
	prefetchTwo := func(ctx context.Context, tx *Tx) error {
		return tx.Prefetch(ctx, func() { next(ctx, tx); next(ctx, tx) })
	}
	want := func(n int) unit {
		return func(ctx context.Context, tx *Tx) error {
			if got := next(ctx, tx); got != n {
				t.Errorf("got the result of query %d, want %d", got, n)
			}
			return nil
		}
	}
	runQueued(t, s, url,
		inOrder(prefetchTwo, want(1), want(2), want(3), prefetchTwo), want(6),
		inOrder(prefetchTwo, func(context.Context, *Tx) error { return errRefused }), want(9),
		func(ctx context.Context, tx *Tx) error { return tx.Prefetch(ctx, func() { panic("out of rope") }) }, want(10))
}
