package proc

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveTree removes a folder recursively, even if a process has made folders inside it read-only.
func RemoveTree(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // if this fails, RemoveAll below reports the error
		}
		return nil
	})
	return os.RemoveAll(root)
}
