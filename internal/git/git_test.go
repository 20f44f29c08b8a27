package git

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAGitThatIsKilledGivesNoOutput(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "git"), []byte("#!/bin/sh\nprintf 'cut sh'; kill -KILL $$\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	if output, err := (Repo{Dir: dir}).Output(t.Context(), "status"); output != "" || err == nil {
		t.Errorf("got %q, %v", output, err)
	}
}
