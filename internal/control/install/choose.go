package install

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/db"
)

func allRuntimes(ctx context.Context, q *db.Queries, companyID string) ([]Runtime, error) {
	return control.MapRows(q.ListConnectorRuntimes, viewRuntime)(ctx, companyID, "", control.Highest)
}

// chooseRuntime returns the named runtime. With no name it returns the first that meets the release's needs, trying in
// order: the connector's current runtime, those that the operator supplied, other stored ones, and the interpreter on PATH.
// One found on PATH is not stored yet, and has no id.
func (s *Service) chooseRuntime(ctx context.Context, r record, name string, needs release.Requirement) (Runtime, error) {
	if needs.Kind == release.Binary && name == "" {
		profile := release.BinaryRuntime().Profile
		return Runtime{Profile: profile}, incompatibleError(needs.Fits(profile), "get its release for this machine")
	}
	known, err := allRuntimes(ctx, s.Store.Queries, r.CompanyID)
	if err != nil {
		return Runtime{}, err
	}
	if name != "" {
		at := slices.IndexFunc(known, func(k Runtime) bool { return k.Name == name })
		if at < 0 {
			return Runtime{}, fault.New(fault.NotFound, "runtime: no runtime has that name; see `belay connector runtime list`")
		}
		if err := needs.Fits(known[at].Profile); err != nil {
			return Runtime{}, incompatibleError(err, "name another")
		}
		return known[at], known[at].named().Verify()
	}
	for _, preferred := range []func(Runtime) bool{
		func(k Runtime) bool { return k.ID == r.RuntimeID }, func(k Runtime) bool { return k.Supplied }, func(Runtime) bool { return true },
	} {
		if at := slices.IndexFunc(known, func(k Runtime) bool { return preferred(k) && needs.Fits(k.Profile) == nil }); at >= 0 {
			return known[at], known[at].named().Verify()
		}
	}
	profile, err := s.Host.Probe(ctx, needs.Kind, "")
	if err != nil {
		return Runtime{}, err
	}
	return Runtime{CompanyID: r.CompanyID, Profile: profile}, incompatibleError(needs.Fits(profile),
		"supply one that fits with `belay connector runtime add`")
}

func incompatibleError(why error, next string) error {
	if why == nil {
		return nil
	}
	return fault.New(fault.ConnectorRuntime, "the release cannot run here: %w; %s", why, next)
}

// ensureRuntimeStored returns the id of a chosen runtime, and first stores the runtime if it is new.
func ensureRuntimeStored(ctx context.Context, tx *store.Tx, actor control.Actor, r Runtime) (string, error) {
	if r.Kind == release.Binary {
		return "", nil
	}
	if r.ID != "" {
		_, _, err := findRuntime(actor, r.ID)(ctx, tx.Queries)
		return r.ID, err
	}
	known, err := allRuntimes(ctx, tx.Queries, r.CompanyID)
	if err != nil {
		return "", err
	}
	if at := slices.IndexFunc(known, func(k Runtime) bool { return k.Path == r.Path && k.SHA256 == r.SHA256 }); at >= 0 {
		return known[at].ID, nil
	}
	r.ID, r.Name, r.CreatedAt = store.NewID(), r.Kind, store.Time(tx.Now)
	for n := 2; slices.ContainsFunc(known, func(k Runtime) bool { return k.Name == r.Name }); n++ {
		r.Name = fmt.Sprintf("%s-%d", r.Kind, n)
	}
	_, err = saveRuntime(ctx, tx, actor, r, "created")
	return r.ID, err
}
