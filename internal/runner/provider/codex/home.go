package codex

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/runner/provider"
)

const (
	homeName  = ".codex"
	loginName = "auth.json"
)

// codexHome is a run's CODEX_HOME, and how Codex signs in there.
type codexHome struct {
	dir string
	// hosts is true if dir is the user's own, which Belay never writes to.
	hosts bool
	// apiKey is empty if Codex is to use what it finds in dir.
	apiKey string
	// writable lists the paths outside the run that Codex must be able to change.
	writable []string
}

func prepareHome(run *provider.Run) (codexHome, error) {
	hostDir := filepath.Join(run.HostHome, homeName)
	usesLogin := run.Agent.Auth == "login"
	home := codexHome{dir: filepath.Join(run.Home, homeName)}
	if !usesLogin {
		home.apiKey = strings.TrimSpace(run.Agent.Env[KeyVariable])
	}

	if run.Agent.HomeMode == "preconfigured" {
		// Its own settings may sign in some other way, so neither a key nor a login is demanded.
		if info, err := os.Stat(hostDir); err != nil || !info.IsDir() {
			return codexHome{}, fmt.Errorf("the agent's homeMode is preconfigured, but there is no Codex home at %s: run `codex login` on the runner's machine", hostDir)
		}
		home.dir, home.hosts, home.writable = hostDir, true, []string{hostDir}
		return home, nil
	}

	login := ""
	if usesLogin {
		login = filepath.Join(hostDir, loginName)
		if info, err := os.Stat(login); err != nil || !info.Mode().IsRegular() {
			return codexHome{}, fmt.Errorf("no Codex login at %s: run `codex login` on the runner's machine, or give the agent an %s", login, KeyVariable)
		}
		home.writable = []string{login}
	} else if home.apiKey == "" {
		return codexHome{}, fmt.Errorf("no API key for Codex: set %s in the agent's env, or run `codex login` and set the agent's auth to login", KeyVariable)
	}
	if err := makeFreshHome(run.Home, login); err != nil {
		return codexHome{}, fmt.Errorf("make a fresh Codex home in %s: %w", run.Home, err)
	}
	return home, nil
}

// makeFreshHome discards whatever an earlier run left in the agent's lasting home for Codex to
// load. The login is linked, never copied: its refresh token works only once.
func makeFreshHome(agentHome, login string) error {
	if err := removeHome(agentHome); err != nil {
		return err
	}
	root, err := os.OpenRoot(agentHome)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Mkdir(homeName, 0o700); err != nil || login == "" {
		return err
	}
	return root.Symlink(login, filepath.Join(homeName, loginName))
}

func removeHome(agentHome string) error {
	root, err := os.OpenRoot(agentHome)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.RemoveAll(homeName); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// The agent closed some folder. The removal below reports any that cannot be opened again.
	_ = root.Chmod(".", 0o700)
	_ = fs.WalkDir(root.FS(), homeName, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	return root.RemoveAll(homeName)
}
