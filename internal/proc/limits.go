package proc

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// The default limits, besides that on memory, which depends on the machine.
const (
	defaultProcesses = 8192
	defaultTempBytes = 32 << 30
)

// Limits bounds what one sandboxed tree may use. Zero means no limit.
type Limits struct {
	// MemoryBytes includes the files that the tree keeps in memory. Past it, the tree's largest process is killed.
	MemoryBytes int64
	// Processes counts threads too. Past it, the tree is stopped.
	Processes int64
	// TempBytes bounds the size of Sandbox.Temp. Past it, the tree is stopped.
	TempBytes int64
}

// DefaultLimits leave a quarter of the machine's memory to everything else.
func DefaultLimits() Limits {
	return Limits{MemoryBytes: machineMemory() / 4 * 3, Processes: defaultProcesses, TempBytes: defaultTempBytes}
}

// Resource names what a limit applies to.
type Resource string

// The resources that have limits.
const (
	Memory    Resource = "memory"
	Processes Resource = "processes"
	TempSpace Resource = "temp space"
)

// Describe names one limit, its value and the setting that changes it, for use in a sentence.
func (l Limits) Describe(resource Resource) string {
	switch resource {
	case Memory:
		return fmt.Sprintf("the memory limit of %s (BELAY_MEMORY_LIMIT)", humanize.IBytes(uint64(l.MemoryBytes)))
	case Processes:
		return fmt.Sprintf("the limit of %d processes and threads (BELAY_PROCESS_LIMIT)", l.Processes)
	case TempSpace:
		return fmt.Sprintf("the temp space limit of %s (BELAY_TEMP_LIMIT)", humanize.IBytes(uint64(l.TempBytes)))
	}
	return ""
}
