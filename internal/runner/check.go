package runner

import (
	"fmt"
	"strings"
	"time"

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
	case r.start.Answer != nil:
		r.result.Check, err = r.checkTrial()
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
	r.status("checking a clean checkout of " + commit[:12])
	at, check, err := r.setUpCheckout(repository, "check", commit)
	switch {
	case err != nil:
		return nil, err
	case !check.Passed:
		check.SetupFailed = true
		check.Output += wire.SetupFailedNote
	default:
		if check, err = r.runCheck(r.confinementOf(repository, at), at.dir); err != nil {
			return nil, err
		}
	}
	// With shared tokens the layer may hold one, and every issue could read it there.
	if check.Passed && (!r.sharesTokens() || r.maskLeftTokens(time.Time{}, at.cacheFiles()) == nil) {
		r.keepCheckCache(repository, at.layer, commit)
	}
	check.Commit = commit
	for _, path := range repository.ChangedScripts(r.ctx, check.Command, commit) {
		check.ChangedScripts = append(check.ChangedScripts, r.oneLine(path))
	}
	return check, nil
}

// setUpCheckout checks a commit out in the named folder of the run's, and runs its setup.
func (r *run) setUpCheckout(repository *workspace.Repository, name, commit string) (at checkout, setup *wire.Check, err error) {
	if at, err = r.checkOutForCheck(repository, name, commit); err != nil {
		return at, nil, err
	}
	setup, err = r.setUpForCheck(repository, at)
	if err == nil && !setup.Passed && r.withholdsTokens() {
		// The caches may lack something private. The failed setup has written to its folders, so start again in new ones.
		if trusted := repository.TrustedCommit(r.ctx, commit); trusted != "" {
			if at, err = r.checkOutAfterTrustedSetup(repository, "re"+name, trusted, commit); err == nil {
				setup, err = r.setUpForCheck(repository, at)
			}
		}
	}
	return at, setup, err
}

func (r *run) checkOutForCheck(repository *workspace.Repository, name, commit string) (at checkout, err error) {
	err = r.timed("checkout", func() (err error) {
		if at, err = r.newCheckout(name); err != nil {
			return err
		}
		return r.checkOut(repository, at, commit)
	})
	if err != nil {
		return at, fmt.Errorf("prepare the check: %w", err)
	}
	return at, nil
}

// checkOutAfterTrustedSetup returns a checkout of commit that has what the trusted commit's setup installs with the tokens.
func (r *run) checkOutAfterTrustedSetup(repository *workspace.Repository, name, trusted, commit string) (checkout, error) {
	at, err := r.checkOutForCheck(repository, name, trusted)
	if err != nil {
		return at, err
	}
	if err := r.setUpTrusted(repository, at, trusted); err != nil {
		return at, err
	}
	return at, r.checkOut(repository, at, commit)
}

func (r *run) setUpForCheck(repository *workspace.Repository, at checkout) (*wire.Check, error) {
	setup, _ := r.setupFor(at.dir)
	if setup == "" {
		return &wire.Check{Passed: true}, nil
	}
	return r.runCheckCommand(r.confinementOf(repository, at), at.dir, "setup", setup)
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
	if err != nil && (!hasExited(err) || r.start.Answer != nil && wasKilled(err)) {
		return nil, fmt.Errorf("run the check: %w", err)
	}
	return &wire.Check{Passed: err == nil, Output: output, Command: r.project().Check}, nil
}
