package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"reflect"
	"slices"
)

// errPrefetching is what a query returns while Prefetch is only noting it.
var errPrefetching = errors.New("the query is being prefetched")

// Prefetch sends the queries that a write is about to make in one round trip to PostgreSQL. It calls reads only to learn them:
// each query in there fails at once, and must change nothing. The write then makes them as usual. Any other statement discards
// the results, so they are never stale, and a query that was left out costs only time.
func (tx *Tx) Prefetch(ctx context.Context, reads func()) error {
	if tx.prefetch == nil {
		return nil
	}
	return tx.prefetch(ctx, reads)
}

// prefetchedQuery is a query whose rows wait for their first use.
type prefetchedQuery struct {
	query string
	args  []driver.NamedValue
	rows  bufferedRows
}

func (t postgresTx) prefetch(ctx context.Context, reads func()) error {
	var noted []*prefetchedQuery
	note := func(query string, args []driver.NamedValue) {
		noted = append(noted, &prefetchedQuery{query: query, args: slices.Clone(args)})
	}
	if err := t.use(func(c *batchingConn) error { c.note = note; return nil }); err != nil {
		return err
	}
	defer func() { _ = t.use(func(c *batchingConn) error { c.note = nil; return nil }) }()
	reads()
	return t.use(func(c *batchingConn) error {
		for _, p := range noted {
			c.hold(p.query, plainArguments(p.args)...).Query(p.rows.fill)
		}
		if err := c.send(ctx); err != nil {
			return err
		}
		c.prefetched = noted
		return nil
	})
}

// takePrefetched returns the query's rows, or nil if it was not prefetched.
func (c *batchingConn) takePrefetched(query string, args []driver.NamedValue) *bufferedRows {
	for i, p := range c.prefetched {
		if p.query == query && reflect.DeepEqual(p.args, args) {
			c.prefetched = slices.Delete(c.prefetched, i, i+1)
			return &p.rows
		}
	}
	return nil
}
