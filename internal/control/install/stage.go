package install

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/connector"
	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/store"
)

// Staged is a new or changed connector whose files are on disk, but which is not in the database yet. Call Commit inside a
// transaction, and then Finish. The caller must make sure that the connector has not changed meanwhile.
type Staged struct {
	service *Service
	actor   control.Actor
	next    record
	verb    string
	// fresh is true if a new release was installed. runtimeChanged is true if the release is unchanged but will run on a
	// different interpreter.
	fresh, runtimeChanged bool
	runtime               Runtime
}

var errSameRelease = errors.New("the release is in use already")

// StageOptions say how Stage installs a release.
type StageOptions struct {
	// Label, if set, is stored as the source in place of a temporary path.
	Label string
	// With DryRun no install script runs, and the caller must roll back its transaction.
	DryRun bool
	// Locks fix the dependencies that they cover. Update resolves the others again, even for a release that is installed.
	Locks  release.Locks
	Update bool
}

// Stage prepares a connector that matches the draft, installing a release only if needed. id is the existing connector to
// change, or empty for a new connector.
func (s *Service) Stage(ctx context.Context, actor control.Actor, companyID, id string, in Draft, how StageOptions) (_ *Staged, err error) {
	if err := actor.RequireOperator("install or " + changeConnectors); err != nil {
		return nil, err
	}
	if err := checkName(in.Name); err != nil {
		return nil, err
	}
	if err := s.Host.CheckPermissions(in.Allow); err != nil {
		return nil, err
	}
	var before record
	before.ID, before.CompanyID, before.Name = store.NewID(), companyID, in.Name
	if id != "" {
		if before, err = s.findToChange(ctx, actor, id); err != nil {
			return nil, err
		}
	}
	st := &Staged{service: s, actor: actor, next: before, verb: "installed"}
	st.next.options = in.Options
	if !slices.Equal(in.Allow, before.options.Allow) {
		st.next.targets = nil
	}
	was := before.current
	wasLocks, err := s.Host.Locks(ctx, was)
	if err != nil {
		return nil, err
	}
	same := func(next release.Release) bool {
		hasScripts := in.AllowScripts && len(wasLocks) > 0 && was.Needs.Kind == release.Node
		return next.Digest == was.Digest && next.Source == was.Source && in.Bin == was.Bin && was.Scripts == hasScripts &&
			(slices.Equal(in.With, was.With) || !release.IsPackage(was.Source)) && keepsTo(wasLocks, how.Locks)
	}
	var fresh release.Release
	// Skip the download if the same version of a package is installed, since a published version never changes.
	err = errSameRelease
	if id == "" || how.Update || !release.IsPackage(in.Source) ||
		!same(release.Release{Source: in.Source, Digest: cmp.Or(in.Digest, was.Digest)}) {
		fresh, st.runtime, err = s.install(ctx, st.next, in.Origin, how, func(next release.Release) error {
			if id == "" {
				return nil
			}
			locks, err := s.Host.Locks(ctx, next)
			if err != nil {
				return err
			}
			if how.Label != "" {
				next.Source = was.Source
			}
			if same(next) && (!how.Update || keepsTo(wasLocks, locks)) {
				return errSameRelease
			}
			return before.checkUpgrade(next, in.Allow)
		})
	}
	if errors.Is(err, errSameRelease) {
		st.verb, err = "updated", was.CheckArguments(in.Args)
		if err == nil && in.Runtime != "" {
			st.runtime, err = s.chooseRuntime(ctx, before, in.Runtime, was.Needs)
			st.runtimeChanged = st.runtime.ID != before.RuntimeID
		}
		return st, err
	}
	if err != nil {
		return nil, err
	}
	fresh.Source = cmp.Or(how.Label, fresh.Source)
	if id != "" {
		st.verb, st.next.previous, st.next.PreviousRuntimeID = "upgraded", &was, before.RuntimeID
	}
	st.next.current, st.fresh = fresh, true
	return st, nil
}

// keepsTo reports whether each installed part has the lock that is wanted for it, if one is.
func keepsTo(installed, wanted release.Locks) bool {
	for part, lock := range installed {
		if other, given := wanted[part]; given && other != lock {
			return false
		}
	}
	return true
}

// Locks returns the locks of the connector's dependencies, as Commit will store them.
func (st *Staged) Locks(ctx context.Context) (release.Locks, error) {
	return st.service.Host.Locks(ctx, st.next.current)
}

// Connector returns the connector as Commit will store it.
func (st *Staged) Connector() Connector { return st.next.view(st.actor) }

// Replaces reports whether the release or its runtime changes.
func (st *Staged) Replaces() bool { return st.fresh || st.runtimeChanged }

// RunsScripts reports whether the release was installed just now, and needs its install scripts.
func (st *Staged) RunsScripts() bool { return st.fresh && st.next.current.Scripts }

// Program returns a launcher for the connector as it will be once committed.
func (st *Staged) Program(ctx context.Context, _, _ string) (_ connector.Program, generation int64, err error) {
	r, runtime := st.next, st.runtime.named()
	if !st.Replaces() || st.runtime.Kind == release.Binary {
		runtime, err = runtimeOf(ctx, st.service.Store.Queries, r.RuntimeID)
	}
	r.targets = st.service.Host.Targets(r.permissions(), r.targets)
	return st.service.programOf(r, runtime), r.Generation + 1, err
}

// Commit stores the connector inside the caller's transaction.
func (st *Staged) Commit(ctx context.Context, tx *store.Tx) (err error) {
	r := st.next
	r.CreatedAt = cmp.Or(r.CreatedAt, tx.Now)
	if st.Replaces() {
		err = r.setRelease(ctx, tx, st.actor, r.current, st.runtime)
	}
	if err == nil {
		_, err = st.service.save(ctx, tx, st.actor, r, st.verb)
	}
	return err
}

// Finish must be called after the transaction. After a commit it switches the connector's connections to the new release,
// and otherwise it deletes the staged files.
func (st *Staged) Finish(ctx context.Context, committed bool) {
	if committed && st.next.Generation > 0 {
		st.service.changed(ctx, st.next.ID)
	} else if !committed && st.fresh {
		st.service.Host.Discard(st.next.ID, st.next.current)
	}
}

// Release returns a connector's current release.
func (s *Service) Release(ctx context.Context, actor control.Actor, id string) (release.Release, error) {
	r, _, err := find(actor, id)(ctx, s.Store.Queries)
	return r.current, err
}
