package store

import (
	"fmt"
	"testing"
)

func TestAKeptQueryCanRunAgainWhileItsRowsAreOpen(t *testing.T) {
	conn, err := openWithCompany(t, "").pool.Conn(t.Context())
	must(t, err)
	defer conn.Close()
	const query = sqlcPrefix + "Two\nSELECT $1 UNION ALL SELECT $1 + 1"
	var seen []int
	outer, err := conn.QueryContext(t.Context(), query, 10)
	must(t, err)
	defer outer.Close()
	for outer.Next() {
		var own, inner int
		must(t, outer.Scan(&own))
		must(t, conn.QueryRowContext(t.Context(), query, 20).Scan(&inner))
		seen = append(seen, own, inner)
	}
	if fmt.Sprint(seen) != "[10 20 11 20]" || outer.Err() != nil {
		t.Errorf("saw %v, %v", seen, outer.Err())
	}
}
