package provider

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/enum"
)

// Preconfigured is true if the agent uses the host's own home, where Belay writes nothing.
func (r *Run) Preconfigured() bool { return r.Agent.HomeMode == enum.HomePreconfigured }

// Folder describes a program's settings folder in the agent's persistent home.
type Folder struct {
	Name string
	// Files maps file names to their content; the files are made executable. Links maps symlink names to their targets.
	Files, Links map[string]string
}

// MakeFolder deletes the folder and creates it again, so that the program loads nothing that an earlier run left there.
func (r *Run) MakeFolder(folder Folder) error {
	err := r.RemoveFolder(folder.Name)
	if err == nil {
		err = folder.write(r.Home)
	}
	if err != nil {
		return fmt.Errorf("make a fresh %s in %s: %w", folder.Name, r.Home, err)
	}
	return nil
}

func (f Folder) write(home string) error {
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	err = root.Mkdir(f.Name, 0o700)
	for name, text := range f.Files {
		path := filepath.Join(f.Name, name)
		err = errors.Join(err, root.MkdirAll(filepath.Dir(path), 0o700), root.WriteFile(path, []byte(text), 0o700))
	}
	for name, target := range f.Links {
		if target != "" {
			err = errors.Join(err, root.Symlink(target, filepath.Join(f.Name, name)))
		}
	}
	return err
}

// RemoveFolder removes a folder or a file from the agent's home. It does not follow symlinks that lead out of the home.
func (r *Run) RemoveFolder(name string) error {
	root, err := os.OpenRoot(r.Home)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// The agent removed the permissions of some folder, so restore them. If that fails, RemoveAll below reports the error.
	_ = root.Chmod(".", 0o700)
	_ = fs.WalkDir(root.FS(), name, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	return root.RemoveAll(name)
}
