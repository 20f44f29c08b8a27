package clone

import (
	"strings"
	"testing"
)

func TestPathsThatAFileSystemMayTakeForOneAreFound(t *testing.T) {
	for paths, want := range map[string]bool{
		"a b a/c a":            false,
		"src/a src/b src/a":    false,
		"README readme":        true,
		"Src/a src/b":          true,
		"x/Docs x/docs/a":      true,
		"caf\u00e9 cafe\u0301": true,
	} {
		if got := differOnlyInCase(strings.Fields(paths)); got != want {
			t.Errorf("%q: got %v, want %v", paths, got, want)
		}
	}
}
