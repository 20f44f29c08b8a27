package server_test

import (
	"os"
	"path/filepath"
	"testing"
)

const somePublicKey = "ed25519:WGZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmY="

// scriptConnector is the folder of a CLI connector whose one command prints its version.
func scriptConnector(t *testing.T, version, more string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"belay-connector.yaml": "key: versioned\nversion: " + version + "\nruntime: {kind: binary}\ncli:\n  entry: run.sh\n  commands: [{name: version, risk: read}]\n" + more,
		"run.sh":               "#!/bin/sh\necho " + version + "\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
