package clone

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOutputThatIsCutShortFailsTheStep(t *testing.T) {
	for name, script := range map[string]string{
		"killed in the index":  `*--stage*) printf H; kill -KILL $$`,
		"cut in the index":     `*--stage*) printf 'H 160000'`,
		"killed in the status": `*--porcelain*) printf '1 .M N'; kill -KILL $$`,
		"cut in a conflict":    `*--porcelain*) printf 'u UU N'`,
		"cut in a new file":    `*--porcelain*) printf '?'`,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "git"), []byte("#!/bin/sh\ncase \"$*\" in "+script+";; esac\n"), 0o755); err != nil {
				t.Fatal(err)
			}
			t.Setenv("PATH", dir)
			t.Chdir(dir)
			c := &clone{ctx: t.Context(), dir: dir, repo: openRepo(dir)}
			if changes, unresolved := c.readChanges(); c.err == nil || len(changes)+len(unresolved) > 0 {
				t.Errorf("got %+v, %q, %v", changes, unresolved, c.err)
			}
		})
	}
}
