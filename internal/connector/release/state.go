package release

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/proc"
)

// stateDir makes the state folder of a connection and its owner, with a home in it.
func (h *Host) stateDir(connectorID, connectionID, owner string) (string, error) {
	names := []string{connectorID, "state", connectionID, "shared"}
	if owner != "" {
		names = []string{connectorID, "state", connectionID, "owners", owner}
	}
	for _, name := range names {
		if !idPattern.MatchString(name) {
			return "", fmt.Errorf("%.200q cannot name a state folder, whose ids are %s", name, idRule)
		}
	}
	dir, err := filepath.EvalSymlinks(h.Dir)
	if err != nil {
		return "", err
	}
	for _, name := range append(names, "home") {
		dir = filepath.Join(dir, name)
		if err := privateDir(dir); err != nil {
			return "", err
		}
	}
	return filepath.Dir(dir), nil
}

// ForgetState removes what a connector has kept for a connection's owner, or with no owner for the whole connection.
func (h *Host) ForgetState(connectorID, connectionID, owner string) error {
	names := []string{connectorID, "state", connectionID}
	if owner != "" {
		names = append(names, "owners", owner)
	}
	if slices.ContainsFunc(names, func(name string) bool { return !idPattern.MatchString(name) }) {
		return nil // it never had a folder
	}
	return proc.RemoveTree(filepath.Join(h.Dir, filepath.Join(names...)))
}

func privateDir(dir string) error {
	if err := os.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	switch info, err := os.Lstat(dir); {
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("the state folder %s is a link or a file; remove it", dir)
	case info.Mode().Perm() == 0o700:
		return nil
	}
	// The connector owns its home, and could put a link there now. A root follows none out of its folder.
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Chmod(filepath.Base(dir), 0o700)
}
