package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/enum"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/cache"
)

// runsFolder holds a folder for each live run. Their names are short because the path of
// a Unix socket in TMPDIR is limited to about a hundred bytes.
const runsFolder = "runs"

// folders are the folders that a run uses besides its workspace.
type folders struct {
	// bin, skills and temp are in the run's own folder, which is removed when the run ends. lock is the lock on that folder.
	bin, skills, temp string
	lock              *os.File
	// home is shared by the agent's runs on this issue.
	home  string
	cache *cache.View
}

// makeRunFolder creates the run's own folder. It also sets the path of home, but does not create that.
func (r *run) makeRunFolder() error {
	for _, id := range []string{r.start.Issue.ID, r.start.Agent.ID} {
		if !isFolderName(id) {
			return fmt.Errorf("the id %q cannot name a folder", id)
		}
	}
	if err := r.makeScratch(); err != nil {
		return err
	}
	r.folders.home = filepath.Join(r.hub.issueFolder(r.start.Issue.ID), r.start.Agent.ID)
	if r.usesHostHome() {
		if r.folders.home = hostHome(); r.folders.home == "" {
			return errors.New("the agent's homeMode is preconfigured but the runner has no HOME; set it")
		}
	}
	return nil
}

// makeScratch is the part of makeRunFolder that needs no issue. It also computes r.system, the sandbox in which git runs.
func (r *run) makeScratch() error {
	root, err := os.MkdirTemp(filepath.Join(r.hub.config.Home, runsFolder), "")
	if err != nil {
		return err
	}
	lock, err := proc.Lock(r.ctx, root, nil)
	if err != nil {
		return errors.Join(err, os.Remove(root))
	}
	r.cleanUps = append(r.cleanUps, func() { r.hub.removeRunFolder(lock) })
	r.folders = folders{
		bin: filepath.Join(root, "bin"), skills: filepath.Join(root, "skills"), temp: filepath.Join(root, "tmp"), lock: lock,
	}
	if err := makeAll(r.folders.bin, r.folders.skills, r.folders.temp); err != nil {
		return err
	}
	r.system = r.baseSandbox()
	return os.Symlink(r.hub.executable, filepath.Join(r.folders.bin, "belay"))
}

func (f folders) make() error { return makeAll(f.temp, f.home) }

func makeAll(folders ...string) error {
	for _, folder := range folders {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// locks returns the locks that the supervisors of the run's processes must hold until those processes are gone.
func (r *run) locks() []*os.File {
	if r.workspace == nil {
		return []*os.File{r.folders.lock}
	}
	return []*os.File{r.workspace.Lock(), r.folders.lock}
}

func (r *run) usesHostHome() bool { return r.start.Agent.HomeMode == enum.HomePreconfigured }

// hostHome returns the home folder of the user who started the runner, or "" if there is none.
func hostHome() string {
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		return filepath.Clean(home)
	}
	return ""
}

func isFolderName(name string) bool {
	return filepath.IsLocal(name) && filepath.Base(name) == name && name != "."
}

// leftoverRunFolders lists the run folders that exist before this runner has started any run.
func (r *Runner) leftoverRunFolders() []string {
	runs := filepath.Join(r.config.Home, runsFolder)
	entries, err := os.ReadDir(runs)
	if err != nil {
		r.config.Log.Warn("could not look for the folders of earlier runs", "error", err)
	}
	var leftovers []string
	for _, entry := range entries {
		leftovers = append(leftovers, filepath.Join(runs, entry.Name()))
	}
	return leftovers
}

// removeLeftoverFolders removes the run folders left by a crash. It waits for each folder's lock, which is released
// once that run's processes are gone.
func (r *Runner) removeLeftoverFolders(ctx context.Context, leftovers []string) {
	for _, folder := range leftovers {
		// This fails if the folder's own runner removed it, or if this one stops first.
		if lock, err := proc.Lock(ctx, folder, nil); err == nil {
			r.removeRunFolder(lock)
		}
	}
}

func (r *Runner) removeRunFolder(lock *os.File) {
	if err := errors.Join(proc.RemoveTree(lock.Name()), lock.Close()); err != nil {
		r.config.Log.Warn("could not remove a run's folder", "error", err)
	}
}
