package budget

import (
	"testing"
	"time"

	"github.com/belay/belay/internal/store"
)

func TestPeriodsAreUTCAndAWeekStartsOnMonday(t *testing.T) {
	for _, c := range [][4]string{
		{"day", "2028-02-28T19:00:00-05:00", "2028-02-29", "2028-03-01"},
		{"week", "2027-01-03T23:59:59Z", "2026-12-28", "2027-01-04"},
		{"week", "2027-01-04T00:00:00Z", "2027-01-04", "2027-01-11"},
		{"month", "2027-01-31T12:00:00Z", "2027-01-01", "2027-02-01"},
		{"month", "2027-01-01T00:30:00+01:00", "2026-12-01", "2027-01-01"},
	} {
		now, err := time.Parse(time.RFC3339, c[1])
		start, end := bounds(c[0], now.UnixMilli())
		got := store.Time(start).Format(time.DateTime) + store.Time(end).Format(time.DateTime)
		if err != nil || got != c[2]+" 00:00:00"+c[3]+" 00:00:00" {
			t.Errorf("%v: got %s (%v)", c, got, err)
		}
	}
}
