package testpath

import (
	"strings"
	"testing"
)

func FuzzALaterExclusionUndoesItsPattern(f *testing.F) {
	f.Add("tests/", "a/tests/b.go")
	f.Add("/e2e/**/*.{js,ts}", "e2e/a/b.ts")
	f.Add("*_test.[a-z]?", "a_test.go")
	f.Fuzz(func(t *testing.T, pattern, path string) {
		const maxBytes = 40 // matching takes exponential time in the number of alternatives
		if pattern = strings.TrimSpace(pattern); len(pattern) > maxBytes || Check(pattern) != nil || pattern[0] == '!' {
			return
		}
		if (Patterns{pattern, "!" + pattern}).Match(path) {
			t.Error("the path is still a test")
		}
	})
}
