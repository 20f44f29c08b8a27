//go:build integration && linux

package faults

import (
	"database/sql"
	"reflect"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"
)

// books reads the database directly, with the campaign's own SQL, to check invariants.
type books struct {
	c *campaign
	*sql.DB
}

func (c *campaign) openBooks() books {
	driver, source := "sqlite", "file:"+c.servers[0].path("belay.db")+"?_pragma=busy_timeout(60000)"
	if c.postgres != nil {
		driver, source = "pgx", c.postgres.url()
	}
	db, err := sql.Open(driver, source)
	c.need(err)
	c.t.Cleanup(func() { _ = db.Close() })
	return books{c, db}
}

// rows scans each row into the fields of a T, in order.
func rows[T any](b books, query string) (all []T) {
	found, err := b.Query(query)
	b.c.need(err)
	defer found.Close()
	for found.Next() {
		var row T
		fields := []any{&row}
		if value := reflect.ValueOf(&row).Elem(); value.Kind() == reflect.Struct {
			fields = nil
			for i := range value.NumField() {
				fields = append(fields, value.Field(i).Addr().Interface())
			}
		}
		b.c.need(found.Scan(fields...))
		all = append(all, row)
	}
	b.c.need(found.Err())
	return all
}

func (b books) number(query string) int64 { return rows[int64](b, query)[0] }

// forbid reports each row that the query returns as a violation of the invariant. A row is one column of text, the message.
func (b books) forbid(invariant, query string) {
	for _, breach := range rows[string](b, query) {
		b.c.violated(invariant, "%s", breach)
	}
}

func tally(texts []string) map[string]int {
	counts := map[string]int{}
	for _, text := range texts {
		counts[text]++
	}
	return counts
}
