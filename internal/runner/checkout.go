package runner

import (
	"path/filepath"

	"github.com/belay/belay/internal/runner/workspace"
)

// checkout is a clone beside the workspace, with the folders that its commands use.
type checkout struct {
	folders
	// layer is the folder of its own cache layer.
	dir, layer string
}

// newCheckout makes a home, a temp folder and a cache that no agent can write to, in the named folder of the run's.
func (r *run) newCheckout(name string) (at checkout, err error) {
	root := filepath.Join(r.folders.lock.Name(), name)
	at = checkout{folders: r.folders, dir: filepath.Join(root, "repository"), layer: filepath.Join(root, "cache")}
	at.temp = filepath.Join(root, "tmp")
	if !r.usesHostHome() {
		at.home = filepath.Join(root, "home")
	}
	if err := at.make(); err != nil {
		return at, err
	}
	if err := r.writeNPMRC(at.home); err != nil {
		return at, err
	}
	at.cache, err = r.openCache(at.layer)
	return at, err
}

// checkOut puts a commit's files in the checkout, with those that the user's .worktreeinclude names.
func (r *run) checkOut(repository *workspace.Repository, at checkout, commit string) error {
	in := workspace.Confinement{Sandbox: r.system, TempDir: at.temp, Locks: r.locks()}
	if err := repository.CheckOut(r.ctx, in, at.dir, commit); err != nil {
		return err
	}
	return repository.CopyIncluded(r.ctx, at.dir, commit)
}

func (r *run) confinementOf(repository *workspace.Repository, at checkout) workspace.Confinement {
	return workspace.Confinement{
		Sandbox: r.sandboxFor(at.folders, at.dir, repository.Borrowed()), TempDir: at.temp, Env: r.environment(at.folders), Locks: r.locks(),
	}
}
