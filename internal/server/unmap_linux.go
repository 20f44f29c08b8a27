package server

import (
	"os"
	"regexp"
	"strconv"
	"syscall"
)

// unmapProgram lets go of the binary's pages, most of which were needed once. They stay in the system's cache,
// from which the few that an idle server uses come back.
func unmapProgram() {
	maps, err := os.ReadFile("/proc/self/smaps")
	program, _ := os.Readlink("/proc/self/exe")
	if err != nil || program == "" {
		return
	}
	for _, span := range cleanSpans(string(maps), program) {
		// As huge pages, a few touches would bring nearly all of them back.
		for _, advice := range []uintptr{syscall.MADV_NOHUGEPAGE, syscall.MADV_DONTNEED} {
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, span[0], span[1]-span[0], advice) // at worst they stay
		}
	}
}

// mapping matches one entry of smaps that cannot be written, with what was written before, as by a loader.
var mapping = regexp.MustCompile(`(?m)^(\w+)-(\w+) r-.p \S+ \S+ \d+ +(.*)\n(?:[A-Z].*\n)*?Anonymous: +(\d+) kB\n(?:[A-Z].*\n)*?Swap: +(\d+) kB`)

// cleanSpans finds the mappings that hold exactly a file's bytes.
func cleanSpans(smaps, file string) (spans [][2]uintptr) {
	for _, found := range mapping.FindAllStringSubmatch(smaps, -1) {
		from, _ := strconv.ParseUint(found[1], 16, 64) // the kernel wrote them
		to, _ := strconv.ParseUint(found[2], 16, 64)
		if found[3] == file && found[4] == "0" && found[5] == "0" {
			spans = append(spans, [2]uintptr{uintptr(from), uintptr(to)})
		}
	}
	return spans
}
