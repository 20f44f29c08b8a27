package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAProofFileThatAWindowsShellSavedReadsAsTheOriginal(t *testing.T) {
	for _, saved := range []string{"\uFEFF{}", "\xff\xfe{\x00}\x00"} {
		path := filepath.Join(t.TempDir(), "attestation.json")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := readProofFile(path); err != nil || string(got) != "{}" {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}
