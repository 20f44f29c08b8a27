package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/git"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/mask"
	"github.com/belay/belay/internal/runner/workspace"
)

// A setup runs whatever its checkout, its home and its caches tell it to. So it gets the user's tokens only if no agent
// can have written to any of the three. Any other setup goes without, and uses what such a one has downloaded.

// unfinishedSetup is the record of a setup with tokens after which no agent has started. It is kept beside the issue's homes.
type unfinishedSetup struct {
	Dir   string    `json:"dir"`
	Began time.Time `json:"began"`
	// CleanClone and CleanHome say that nothing untrusted has run in Dir, and with the issue's homes and cache.
	CleanClone bool `json:"cleanClone"`
	CleanHome  bool `json:"cleanHome"`
}

func (r *run) unfinishedSetupFile() string {
	return filepath.Join(r.hub.issueFolder(r.start.Issue.ID), "unfinished-setup.json")
}

// forgetUnfinishedSetup must succeed before anything that is not trusted runs in the workspace.
func (r *run) forgetUnfinishedSetup() error { return os.RemoveAll(r.unfinishedSetupFile()) }

// takeUnfinishedSetup says which of the run's folders are clean. It masks what a setup that was killed has left in them.
func (r *run) takeUnfinishedSetup() (unfinishedSetup, error) {
	w := r.workspace
	now := unfinishedSetup{Dir: w.Dir, Began: time.Now(), CleanClone: w.Fresh, CleanHome: r.untouched}
	text, err := os.ReadFile(r.unfinishedSetupFile())
	if errors.Is(err, fs.ErrNotExist) {
		return now, nil
	}
	var last unfinishedSetup
	if json.Unmarshal(text, &last) == nil {
		now.CleanClone = now.CleanClone || last.CleanClone && last.Dir == w.Dir
		now.CleanHome = last.CleanHome
		if err := r.maskLeftTokens(last.Began, last.Dir, r.hub.issueFolder(r.start.Issue.ID)); err != nil {
			return now, err
		}
	}
	return now, r.forgetUnfinishedSetup()
}

// runSetup runs the setup in the workspace. If only a part of the workspace's folders is clean, it first runs it with the
// tokens in that part, and with new folders for the rest.
func (r *run) runSetup(command string, state unfinishedSetup) (output string, err error) {
	w := r.workspace
	var trusted string
	if r.withholdsTokens() {
		trusted = w.TrustedCommit(r.ctx, w.BaseCommit)
		state.CleanClone = state.CleanClone && trusted == w.BaseCommit
	}
	if trusted != "" && (state.CleanClone || state.CleanHome) {
		if err := os.WriteFile(r.unfinishedSetupFile(), jsonx.Bytes(state), 0o600); err != nil {
			return "", err
		}
		if state.CleanClone && state.CleanHome {
			return r.shellWithTokens(r.agentsConfinement(), r.folders, w.Dir, command)
		}
		if err := r.downloadAhead(state, trusted); err != nil {
			return "", err
		}
		if err := r.forgetUnfinishedSetup(); err != nil {
			return "", err
		}
	}
	output, err = r.shell(r.agentsConfinement(), w.Dir, "setup", command, setupOutputBytes)
	if r.sharesTokens() && !r.usesHostHome() {
		// The agent has the tokens anyway, but its home outlasts the setting, and the cache is shared.
		if err := r.maskLeftTokens(state.Began, r.folders.home, r.folders.cacheFiles()); err != nil {
			return output, err
		}
	}
	return output, err
}

// downloadAhead fills the clean one of the workspace and the cache, by a setup of the trusted commit.
func (r *run) downloadAhead(state unfinishedSetup, trusted string) (err error) {
	w := r.workspace
	at := checkout{dir: w.Dir, folders: r.folders}
	if state.CleanClone {
		at, err = r.newCheckout("ahead")
		at.dir = w.Dir
	} else {
		at.dir = filepath.Join(r.folders.lock.Name(), "ahead")
		err = r.checkOut(w.Repository, at, trusted)
	}
	if err != nil {
		return err
	}
	return r.setUpTrusted(w.Repository, at, trusted)
}

// setUpTrusted runs the setup of a trusted commit with the tokens. Its failure is no error, since the setup that follows
// it decides.
func (r *run) setUpTrusted(repository *workspace.Repository, at checkout, commit string) error {
	command, _ := r.setupFor(at.dir)
	if command == "" {
		return nil
	}
	r.status("no setup that an agent can have changed gets your registry tokens, so that of " + git.Short(commit) + " runs first")
	_, err := r.shellWithTokens(r.confinementOf(repository, at), at.folders, at.dir, command)
	if hasExited(err) {
		return nil
	}
	return err
}

// shellWithTokens runs a setup with the user's tokens, and then masks them in all that it could write to.
func (r *run) shellWithTokens(in workspace.Confinement, f folders, dir, command string) (string, error) {
	began := time.Now()
	granted, revoke, err := r.grantAccess(true)
	defer revoke()
	if err != nil {
		return "", fmt.Errorf("give the setup the user's registry tokens: %w", err)
	}
	defer r.allowForNow(r.registries.Private.Rules)()
	r.access.inUse = true
	defer func() { r.access.inUse = false }()
	in.Env, in.Sandbox = slices.Concat(in.Env, entriesOf(granted.env)), *in.Sandbox.With(nil, granted.paths())
	output, err := r.shell(in, dir, "setup", command, setupOutputBytes)
	if err := r.maskLeftTokens(began, dir, f.home, f.temp, f.cacheFiles()); err != nil {
		return output, err
	}
	return output, err
}

// cacheFiles is the folder that holds what was written to the cache.
func (f folders) cacheFiles() string {
	if f.cache.Overlay != nil {
		return f.cache.Overlay.Upper
	}
	return f.cache.Dir
}

// maskLeftTokens masks the user's tokens in the files that were written since a setup began. No process of it is alive.
func (r *run) maskLeftTokens(began time.Time, dirs ...string) error {
	tokens := r.registryTokens()
	if len(tokens) == 0 {
		return nil
	}
	const coarsestClock = 2 * time.Second // of a file system
	masker := mask.New(tokens...)
	var masked []string
	for _, dir := range dirs {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
				return nil // an overlay's work folder is closed to all
			} else if err != nil || !entry.Type().IsRegular() {
				return err
			}
			info, err := entry.Info()
			if err != nil || info.ModTime().Before(began.Add(-coarsestClock)) {
				return err
			}
			found, err := maskInPlace(path, info.Mode(), masker)
			if found {
				masked = append(masked, strings.TrimPrefix(path, dir+"/"))
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("look for registry tokens in what the setup wrote: %w", err)
		}
	}
	if len(masked) > 0 {
		r.status("the setup left a registry token in these files, where it is now masked: " + r.oneLine(strings.Join(masked, ", ")))
	}
	return nil
}

// maskInPlace rewrites the file itself, so that its hard links lose the secret too.
func maskInPlace(path string, mode fs.FileMode, masker *mask.Masker) (found bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	if found, err = masker.Finds(file); err != nil || !found {
		return false, err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return true, err
	}
	return true, errors.Join(os.Chmod(path, 0o600), os.WriteFile(path, masker.Bytes(content), 0o600), os.Chmod(path, mode))
}
