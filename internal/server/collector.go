package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// busyGap is the time between two collections below which a server counts as busy.
	busyGap = 2 * time.Second
	// busyHeadroom is the garbage that a busy server may gather. Its heap is so small that Go's default,
	// as much again, spends a tenth of its time on collecting.
	busyHeadroom = 48 << 20
)

// PaceCollector trades memory for time while the process is busy, and only then. GOGC switches it off.
func PaceCollector() {
	if os.Getenv("GOGC") == "" {
		afterCollection(time.Time{})
	}
}

func afterCollection(last time.Time) {
	runtime.AddCleanup(new(*int), func(last time.Time) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetGCPercent(collectorPercent(live[0].Value.Uint64(), time.Since(last)))
		afterCollection(time.Now())
	}, last)
}

func collectorPercent(live uint64, gap time.Duration) int {
	const standard, smallestHeap = 100, 4 << 20
	if gap > busyGap {
		return standard
	}
	return max(standard, int(100*busyHeadroom/max(live, smallestHeap)))
}
