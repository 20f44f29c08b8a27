package server

import (
	"slices"
	"testing"
	"time"
)

func TestOnlyABusyServerWithASmallHeapCollectsLessOften(t *testing.T) {
	got := []int{collectorPercent(12<<20, time.Second), collectorPercent(12<<20, time.Minute), collectorPercent(200<<20, time.Second), collectorPercent(0, 0)}
	if want := []int{400, 100, 100, 1200}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
