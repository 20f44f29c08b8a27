package claude

import (
	"os"
	"path/filepath"
	"time"
)

const (
	// refreshLockName exists beside the login while some Claude Code refreshes it. The holder touches it every five seconds.
	refreshLockName = ".oauth_refresh.lock"
	refreshLockLife = 10 * time.Second
	// refreshTimeout is slightly longer than Claude Code's own timeout for the refresh request.
	refreshTimeout = 35 * time.Second
)

// awaitRefresh waits for a token refresh in progress. It is called before Claude Code is stopped, since stopping it in
// the middle of a refresh would lose the login.
func (s *session) awaitRefresh() {
	if !s.refreshing() {
		return
	}
	s.run.Status("waiting for Claude Code to save its refreshed login")
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for timeout := time.After(refreshTimeout); s.refreshing(); {
		select {
		case <-tick.C:
		case <-s.conn.Ended():
			return
		case <-timeout:
			return
		}
	}
}

func (s *session) refreshing() bool {
	var dir string
	switch {
	case s.signIn.Login != "":
		dir = credentialsDir(s.run.LoginDir)
	case s.run.Preconfigured():
		dir = filepath.Join(s.run.HostHome, homeName)
	default:
		return false
	}
	lock, err := os.Lstat(filepath.Join(dir, refreshLockName))
	return err == nil && time.Since(lock.ModTime()) < refreshLockLife
}
