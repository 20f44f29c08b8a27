// Package testenv gives tests the outside programs and the folders that they need.
//
// A test whose program is missing is skipped on a user's machine, and fails when CI is set.
package testenv

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// TempDir is t.TempDir for a test that leaves read-only folders. Its path has no links in it.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// This runs before the removal that t.TempDir registered, which reports what is left.
	t.Cleanup(func() { MakeWritable(dir) })
	return dir
}

// MakeWritable opens every folder under dir to its owner, so that the tree can be changed or removed.
func MakeWritable(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
}

func missing(t testing.TB, message string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(message)
	}
	t.Skip(message)
}
