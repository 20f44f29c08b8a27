package server_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

const somePublicKey = "ed25519:WGZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmY="

// scriptConnector is the folder of a CLI connector whose one command prints its version.
func scriptConnector(t *testing.T, version, more string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"belay-connector.yaml": "key: versioned\nversion: " + version +
			"\nruntime: {kind: binary}\ncli:\n  entry: run.sh\n  commands: [{name: version, risk: read}]\n" + more,
		"run.sh": "#!/bin/sh\necho " + version + "\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// fakeNode is a program that describes itself as Node.js does, for a runtime that nothing is run with.
func fakeNode(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	const script = `#!/bin/sh
printf '{"path": "%s", "version": "22.0.0", "abi": "node127"}' "$0"
`
	// A child that is forked while the file is open for writing would make it busy when it is run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := filepath.Join(dir, "node")
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}
