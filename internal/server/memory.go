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
	// as much again, has it collect fifty times a second.
	busyHeadroom = 48 << 20
	quietPercent = 30
	// idleGap is how long a server must take to gather even that little garbage to count as idle.
	idleGap = time.Minute
)

// PaceMemory has the process use more memory while it is busy, and give back what its start or a spell of work
// left. GOGC switches it off.
func PaceMemory() {
	if os.Getenv("GOGC") == "" {
		time.AfterFunc(busyGap, func() {
			debug.SetGCPercent(quietPercent)
			debug.FreeOSMemory()
			unmapProgram()
			awaitCollection(time.Now())
		})
	}
}

func awaitCollection(last time.Time) {
	runtime.AddCleanup(new(*int), func(last time.Time) {
		live, gap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, time.Since(last)
		metrics.Read(live)
		if debug.SetGCPercent(collectorPercent(live[0].Value.Uint64(), gap)); gap > idleGap {
			unmapProgram()
		}
		awaitCollection(time.Now())
	}, last)
}

func collectorPercent(live uint64, gap time.Duration) int {
	const standard, smallestHeap = 100, 4 << 20
	if gap > busyGap {
		return quietPercent
	}
	return max(standard, int(100*busyHeadroom/max(live, smallestHeap)))
}
