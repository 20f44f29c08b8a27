package release

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/proc"
)

const (
	sharedState = "shared"
	// sessionsState holds a folder for each process of a connector that has one for each run.
	sessionsState = "sessions"
)

// stateDir creates the state folder for a connection and a credential, with a home folder inside it.
func (h *Host) stateDir(connectorID string, l connector.Launch) (string, error) {
	names := []string{connectorID, "state", l.ConnectionID, sharedState}
	if l.Session != "" {
		names = []string{connectorID, "state", l.ConnectionID, sessionsState, l.Session}
	} else if l.Owner != "" {
		names = []string{connectorID, "state", l.ConnectionID, "owners", l.Owner, strconv.FormatInt(l.Since, 10)}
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

// ForgetState removes a connector's state for one owner's credential or, if owner is empty, for the whole connection.
func (h *Host) ForgetState(connectorID, connectionID, owner string) error {
	names := []string{connectorID, "state", connectionID}
	if owner != "" {
		names = append(names, "owners", owner)
	}
	if slices.ContainsFunc(names, func(name string) bool { return !idPattern.MatchString(name) }) {
		return nil // an invalid id never had a folder
	}
	return proc.RemoveTree(filepath.Join(h.Dir, filepath.Join(names...)))
}

// SweepState removes each state folder for which held reports that the credential no longer exists, as happens when another
// server deleted it. Call it only while no connector is running.
func (h *Host) SweepState(held func(connectorID, connectionID, owner string, since int64) (bool, error)) error {
	// The patterns are valid.
	shared, _ := fs.Glob(os.DirFS(h.Dir), "*/state/*/"+sharedState)
	owned, _ := fs.Glob(os.DirFS(h.Dir), "*/state/*/owners/*/*")
	sessions, _ := fs.Glob(os.DirFS(h.Dir), "*/state/*/"+sessionsState)
	for _, dir := range sessions {
		if err := proc.RemoveTree(filepath.Join(h.Dir, dir)); err != nil {
			return err
		}
	}
	for _, dir := range append(shared, owned...) {
		names, owner, since := strings.Split(dir, "/"), "", int64(0)
		if names[3] != sharedState {
			owner = names[4]
			since, _ = strconv.ParseInt(names[5], 10, 64) // on error 0, which matches no credential
		}
		kept, err := held(names[0], names[2], owner, since)
		if err == nil && !kept {
			err = proc.RemoveTree(filepath.Join(h.Dir, dir))
		}
		if err != nil {
			return err
		}
	}
	return nil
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
	// The connector could replace its home with a link at any moment. os.Root follows no link out of the parent folder.
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Chmod(filepath.Base(dir), 0o700)
}
