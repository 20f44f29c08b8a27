package console

import (
	"strings"
	"testing"
)

func FuzzAPatchShowsEachOfItsLines(f *testing.F) {
	f.Add("diff --git a/a b/b\nrename from a\n--- a/a\n+++ b/b\t\n@@ -1,2 +1 @@\n-a\n+b\n c\n\\ No newline at end of file\n")
	f.Fuzz(func(t *testing.T, patch string) {
		for _, file := range parsePatch(patch) {
			counts := map[string]int{}
			for _, line := range file.lines {
				counts[line.kind]++
				if !strings.Contains(patch, line.text) {
					t.Errorf("%q is not of the patch", line.text)
				}
			}
			if counts["add"] != file.added || counts["del"] != file.removed {
				t.Errorf("%+v has the lines %v", file, counts)
			}
		}
	})
}
