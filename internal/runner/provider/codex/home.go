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
	// isHostHome is set if dir is the user's own Codex home, where Belay writes nothing but a refreshed login.
	isHostHome bool
	provider.SignIn
	// loginDir is the folder of the login file that Codex signs in with, or empty if it uses none.
	loginDir string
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
			return codexHome{}, fmt.Errorf("the agent's homeMode is preconfigured, but there is no Codex home at %s: "+
				"run `codex login` on the runner's machine", hostDir)
		}
		home := codexHome{dir: hostDir, isHostHome: true, SignIn: signIn, writable: []string{hostDir}}
		// There is no file if Codex keeps the login in the system's keyring.
		if _, err := os.Lstat(filepath.Join(hostDir, loginName)); err == nil && signIn.APIKey == "" {
			home.loginDir = hostDir
		}
		return home, nil
	}
	home := codexHome{dir: filepath.Join(run.Home, homeName), SignIn: signIn, writable: []string{run.Transcripts}}
	if signIn.Login != "" {
		// Codex takes a lock beside the file, and replaces the file when it refreshes the tokens.
		home.loginDir = run.LoginDir
		home.writable = append(home.writable, run.LoginDir)
	}
	// Link to the login instead of copying it. A refresh token works only once, so all runs must share one file.
	return home, run.MakeFolder(provider.Folder{
		Name: homeName, Links: map[string]string{loginName: signIn.Login, "sessions": run.Transcripts},
	})
}
