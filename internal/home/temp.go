package home

import (
	"fmt"
	"os"
)

// TempDir is the home's folder for files that the server is receiving or unpacking.
const TempDir = "server.tmp"

// ResetTemp empties TempDir, where a killed server may have left files, and returns its path. The caller holds the server's lock.
func (h Home) ResetTemp() (string, error) {
	dir := h.Path(TempDir)
	err := os.RemoveAll(dir)
	if err == nil {
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("cannot empty the temporary folder: %w; remove it and start again", err)
	}
	return dir, nil
}
