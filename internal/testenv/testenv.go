// Package testenv gives tests the outside programs and the folders that they need.
//
// A test that asks for an outside program is in the slow tier: it runs only with the build tag integration.
// There, one whose program is missing is skipped on a user's machine, and fails when CI is set.
package testenv

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
)

// Slow skips a test that takes several seconds, unless it is built with the integration tag.
// Asking for an outside program does the same.
func Slow(t testing.TB) {
	t.Helper()
	if !Integration {
		t.Skip("in the slow tier: run `make test-all`, or go test with -tags integration")
	}
}

// Overlap raises the number of parallel tests above the number of cores. Call it from TestMain in a package whose tests
// mostly wait for processes, timers or the disk. An explicit -parallel flag takes precedence.
func Overlap() {
	const testsPerCore = 3
	if err := flag.Set("test.parallel", strconv.Itoa(testsPerCore*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
}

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
