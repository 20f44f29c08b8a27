package server

import (
	"fmt"
	"slices"
	"testing"
)

func TestOnlyPagesThatTheProgramsFileCanGiveBackAreUnmapped(t *testing.T) {
	entry := func(span, mode, file string, written, swapped int) string {
		return fmt.Sprintf("%s %s 00002000 fe:00 77    %s\nRss:  8 kB\nAnonymous:  %d kB\nSwap:  %d kB\nVmFlags: rd\n", span, mode, file, written, swapped)
	}
	smaps := entry("1000-2000", "r-xp", "/my bin/belay", 0, 0) + entry("2000-3000", "r--p", "/my bin/belay", 4, 0) +
		entry("3000-4000", "r--p", "/my bin/belay", 0, 4) + entry("4000-5000", "rw-p", "/my bin/belay", 0, 0) +
		entry("5000-6000", "r--p", "/lib/other", 0, 0) + entry("a000-b000", "r--p", "/my bin/belay", 0, 0)
	if got, want := cleanSpans(smaps, "/my bin/belay"), [][2]uintptr{{0x1000, 0x2000}, {0xa000, 0xb000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
