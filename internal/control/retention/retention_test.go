package retention

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store/db"
)

func TestDrainRemovesExactlyWhatIsPastItsPeriod(t *testing.T) {
	now, broken := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), errors.New("disk full")
	for name, c := range map[string]struct {
		period       time.Duration
		removalError error
		wantLeft     int
		wantError    error
	}{
		"zero keeps for ever":           {0, nil, 250, nil},
		"nothing is old enough":         {1000 * time.Hour, nil, 250, nil},
		"more than one batch is old":    {10*time.Hour + time.Minute, nil, 10, nil},
		"someone else removed it first": {10*time.Hour + time.Minute, fault.New(fault.NotFound, "gone"), 10, nil},
		"a failure stops the sweep":     {time.Hour, broken, 250, broken},
	} {
		// Each row is the time at which it was made: 250 hours ago, 249 hours ago, and so on.
		var rows []int64
		for age := 250; age > 0; age-- {
			rows = append(rows, now.Add(-time.Duration(age)*time.Hour).UnixMilli())
		}
		list := func(_ context.Context, before, limit int64) ([]int64, error) {
			old, _ := slices.BinarySearch(rows, before)
			return slices.Clone(rows[:min(old, int(limit))]), nil
		}
		failures := 0
		remove := func(_ context.Context, row int64) error {
			if errors.Is(c.removalError, broken) {
				failures++
				if failures > 1 {
					t.Fatalf("%s: the sweep went on after a failure", name)
				}
				return broken
			}
			rows = slices.DeleteFunc(rows, func(other int64) bool { return other == row })
			return c.removalError
		}
		if err := drain(t.Context(), now, c.period, list, remove); !errors.Is(err, c.wantError) || len(rows) != c.wantLeft {
			t.Errorf("%s: %d rows left, %v; want %d, %v", name, len(rows), err, c.wantLeft, c.wantError)
		}
	}
}

func TestADeletedIssuesRunKeepsItsEventsWhileMoreMayCome(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	lately, longAgo := now.Add(-time.Hour).UnixMilli(), now.Add(-25*time.Hour).UnixMilli()
	for row, waits := range map[db.ListRunsOfDeletedIssueRow]bool{
		{Facts: `{}`}:                                 true,
		{EndedAt: lately, Facts: `{}`}:                false,
		{EndedAt: lately, Facts: `{"givenUp":true}`}:  true,
		{EndedAt: longAgo, Facts: `{"givenUp":true}`}: false,
	} {
		if wait := waitForEvents(row, now); wait > 0 != waits {
			t.Errorf("%+v waits %s", row, wait)
		}
	}
}
