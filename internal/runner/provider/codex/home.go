package codex

import (
	"fmt"
	"os"
	"path/filepath"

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
	provider.SignIn
	// writable lists the paths outside the run that Codex must be able to change.
	writable []string
}

func prepareHome(run *provider.Run) (codexHome, error) {
	signIn, err := run.SignIn(Program())
	if err != nil {
		return codexHome{}, err
	}
	if run.Preconfigured() {
		hostDir := filepath.Join(run.HostHome, homeName)
		if info, err := os.Stat(hostDir); err != nil || !info.IsDir() {
			return codexHome{}, fmt.Errorf("the agent's homeMode is preconfigured, but there is no Codex home at %s: run `codex login` on the runner's machine", hostDir)
		}
		return codexHome{dir: hostDir, hosts: true, SignIn: signIn, writable: []string{hostDir}}, nil
	}
	home := codexHome{dir: filepath.Join(run.Home, homeName), SignIn: signIn, writable: []string{run.Transcripts}}
	if signIn.Login != "" {
		home.writable = append(home.writable, signIn.Login)
	}
	// The login is linked, never copied: its refresh token works only once.
	return home, run.MakeFolder(provider.Folder{Name: homeName, Links: map[string]string{loginName: signIn.Login, "sessions": run.Transcripts}})
}
