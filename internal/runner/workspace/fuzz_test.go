package workspace

import (
	"slices"
	"testing"
)

func FuzzAScriptIsNamedWhateverCommandsSurroundIt(f *testing.F) {
	f.Add("cd web && CI=1 npm test", "grep -q x README.md")
	f.Add(`(make -j2 || echo "failed")`, "python3 -u 'tools/lint.py' | tee log")
	changed := []string{"Makefile", "README.md", "ci/check", "tools/lint.py"}
	f.Fuzz(func(t *testing.T, before, after string) {
		named := scriptsNamedIn(before+"\n./ci/check --all\n"+after, changed)
		for _, file := range slices.Concat([]string{"ci/check"}, scriptsNamedIn(before, changed), scriptsNamedIn(after, changed)) {
			if !slices.Contains(named, file) {
				t.Errorf("%s is missing from %q", file, named)
			}
		}
	})
}
