package runner

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runner/workspace"
	"github.com/belay/belay/internal/wire"
)

const checkOutputBytes = 16 << 10

func (r *run) hasCheck() bool { return strings.TrimSpace(r.project().Check) != "" }

// checkWork runs the check on what the run has committed. A failed check is recorded in the result and is not an error.
func (r *run) checkWork() (err error) {
	w := r.workspace
	if r.ctx.Err() != nil {
		return r.ctx.Err() // the commit hooks may not have run
	}
	r.reportIgnoredFiles()
	switch {
	case !r.hasCheck(), w.HeldBack():
	case len(r.result.Problems) > 0 && (!r.start.LastTry || w.Head() == w.BranchBase):
		// Skip the check: the problems send the work back to the agent anyway, or nothing was committed.
	case w.Repository == nil:
		r.result.Check, err = r.runCheck(r.agentsConfinement(), w.Dir)
	default:
		r.result.Check, err = r.checkCommit(w.Repository, w.Head())
	}
	return err
}

// reportIgnoredFiles reports the files that the agent wrote but git ignores, since they may contain some of its work.
func (r *run) reportIgnoredFiles() {
	if r.workspace.Repository == nil {
		return
	}
	ignored, _ := r.workspace.LeftBehind(r.ctx) // this is only a hint
	for _, path := range ignored {
		r.result.LeftBehind = append(r.result.LeftBehind, r.oneLine(path))
	}
	if len(ignored) > 0 {
		r.status("the agent wrote these files, which git ignores, so no commit has them: " + strings.Join(r.result.LeftBehind, ", "))
	}
}

// checkCommit runs the setup and the check in a new checkout, with a home and caches that no agent can write to.
func (r *run) checkCommit(repository *workspace.Repository, commit string) (check *wire.Check, err error) {
	root, own := filepath.Join(r.folders.lock.Name(), "check"), r.folders
	dir := filepath.Join(root, "repository")
	layer := filepath.Join(root, "cache")
	own.temp = filepath.Join(root, "tmp")
	if !r.usesHostHome() {
		own.home = filepath.Join(root, "home")
	}
	err = r.timed("checkout", func() error {
		if err := own.make(); err != nil {
			return err
		}
		if err := r.writeNPMRC(own.home); err != nil {
			return err
		}
		if own.cache, err = r.openCache(layer); err != nil {
			return err
		}
		return repository.CheckOut(r.ctx, workspace.Confinement{Sandbox: r.system, TempDir: own.temp, Locks: r.locks()}, dir, commit)
	})
	if err != nil {
		return nil, fmt.Errorf("prepare the check: %w", err)
	}
	in := workspace.Confinement{
		Sandbox: r.sandboxFor(own, dir, repository.Borrowed()), TempDir: own.temp, Env: r.environment(own), Locks: r.locks(),
	}
	r.status("checking a clean checkout of " + commit[:12])
	if setup, _ := r.setupFor(dir); setup != "" {
		check, err = r.runCheckCommand(in, dir, "setup", setup)
	}
	switch {
	case err != nil:
		return nil, err
	case check != nil && !check.Passed:
		check.Output += "\nThe setup failed on a clean checkout of the commit, so the check could not start.\n"
	default:
		if check, err = r.runCheck(in, dir); err != nil {
			return nil, err
		}
	}
	if check.Passed {
		r.keepCheckCache(repository, layer, commit)
	}
	check.Commit = commit
	for _, path := range repository.ChangedScripts(r.ctx, check.Command, commit) {
		check.ChangedScripts = append(check.ChangedScripts, r.oneLine(path))
	}
	return check, nil
}

func (r *run) runCheck(in workspace.Confinement, dir string) (check *wire.Check, err error) {
	err = r.timed("check", func() (err error) {
		check, err = r.runCheckCommand(in, dir, "check", r.project().Check)
		return err
	})
	return check, err
}

// runCheckCommand runs the setup or the check command. A non-zero exit status gives a failed Check, not an error.
func (r *run) runCheckCommand(in workspace.Confinement, dir, name, command string) (*wire.Check, error) {
	output, err := r.shell(in, dir, name, command, checkOutputBytes)
	if _, exited := errors.AsType[*proc.ExitError](err); err != nil && !exited {
		return nil, fmt.Errorf("run the check: %w", err)
	}
	return &wire.Check{Passed: err == nil, Output: output, Command: r.project().Check}, nil
}
