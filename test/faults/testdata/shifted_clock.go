// The campaign adds this file to the standard library's package time, in its own build of Belay.

package time

import (
	"sync/atomic"
	"syscall"
	"unsafe"
)

// clockOffset is in nanoseconds. It is mapped from the file "offset" beside the program, so that all the processes of a machine
// see a change at the same moment. A process inside the sandbox cannot open that file, and keeps the real time.
var clockOffset = mapClockOffset()

func mapClockOffset() *atomic.Int64 {
	path := make([]byte, 4096)
	length, err := syscall.Readlink("/proc/self/exe", path)
	if err != nil {
		return new(atomic.Int64)
	}
	for length > 0 && path[length-1] != '/' {
		length--
	}
	file, err := syscall.Open(string(path[:length])+"offset", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return new(atomic.Int64)
	}
	defer syscall.Close(file)
	memory, err := syscall.Mmap(file, 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	return (*atomic.Int64)(unsafe.Pointer(&memory[0]))
}

// shiftedNow leaves the monotonic reading alone, as setting a real clock does.
func shiftedNow() (sec int64, nsec int32, mono int64) {
	sec, nsec, mono = runtimeNow()
	wall := sec*1e9 + int64(nsec) + clockOffset.Load()
	return wall / 1e9, int32(wall % 1e9), mono
}
