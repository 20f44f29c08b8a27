package provider

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/enum"
)

// Preconfigured is true if the agent uses the host's own home, where Belay writes nothing.
func (r *Run) Preconfigured() bool { return r.Agent.HomeMode == enum.HomePreconfigured }

// SignIn holds the credential that a program authenticates with. Both fields are empty if the host's own settings decide.
type SignIn struct {
	APIKey string
	// Login is the path of the login file.
	Login string
}

// SignIn finds the agent's API key or login. If there is none, the error says how to get one.
func (r *Run) SignIn(p Program) (s SignIn, err error) {
	usesLogin := r.Agent.Auth == enum.AuthLogin
	if !usesLogin {
		s.APIKey = strings.TrimSpace(r.Agent.Env[p.KeyVariable])
	}
	switch {
	case r.Preconfigured():
	case usesLogin:
		if s.Login = p.FindLogin(r.LoginDir); s.Login == "" {
			err = fmt.Errorf("no %s login%s: run `belay login %s` on the runner's machine, or give the agent a key in %s",
				p.Title, p.HostLoginNote(r.HostHome), p.Provider, p.KeyVariable)
		}
	case s.APIKey == "":
		err = fmt.Errorf("no API key for %s: set %s in the agent's env, or run `belay login %s` and set the agent's auth to login",
			p.Title, p.KeyVariable, p.Provider)
	}
	return s, err
}

// BaseURL is the endpoint that the agent's key is for: its baseUrl, or else the program's URL variable in its env.
// It is empty for the vendor's.
func (r *Run) BaseURL(p Program) string {
	_, url := p.URLFrom(func(name string) string { return r.Agent.Env[name] })
	return cmp.Or(r.Agent.BaseURL, url)
}

// Refused returns the run's error for a credential that the vendor rejected. It omits the vendor's message, which may
// quote part of the key; masking would not catch that.
func (s SignIn) Refused(p Program, status int) error {
	switch {
	case s.APIKey != "":
		return fmt.Errorf("the model's vendor refused the API key (%d): check the agent's %s", status, p.KeyVariable)
	case s.Login != "":
		return fmt.Errorf("the model's vendor refused %s's login (%d): run `belay login %s` on the runner's machine", p.Title, status, p.Provider)
	}
	return fmt.Errorf("the model's vendor refused %s's login (%d): sign in to %[1]s again on the runner's machine", p.Title, status)
}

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
		err = errors.Join(err, root.WriteFile(filepath.Join(f.Name, name), []byte(text), 0o700))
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
