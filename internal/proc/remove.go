package proc

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveTree removes a folder that a process could write, also what it made read-only.
func RemoveTree(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what this could not mend
		}
		return nil
	})
	return os.RemoveAll(root)
}
