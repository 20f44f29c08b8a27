package install

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector/release"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/store"
)

// Origin says where to get a release, and how to verify and install it.
type Origin struct {
	Source       string   `json:"source" maxLength:"4096" doc:"npm:NAME or pypi:NAME, with or without @VERSION; or the absolute path of a folder, an archive, an .mcpb or a script on the server"`
	Bin          string   `json:"bin,omitempty" maxLength:"200" doc:"Which of a package's programs to start, or what to start in a folder that has no manifest"`
	With         []string `json:"with,omitempty" maxItems:"500" doc:"Packages to install beside a Python package or a script"`
	Digest       string   `json:"digest,omitempty" maxLength:"100" doc:"Refuses any other release"`
	Signature    string   `json:"signature,omitempty" maxLength:"200" doc:"For a release that carries none"`
	AllowScripts bool     `json:"allowScripts,omitempty" doc:"Runs npm packages' install scripts, unconfined"`
	Runtime      string   `json:"runtime,omitempty" maxLength:"64" doc:"A runtime's name; by default the first that fits"`
}

// Draft is a connector to install.
type Draft struct {
	Name string `json:"name,omitempty" maxLength:"64" doc:"The release's key by default"`
	Origin
	Options
}

// Upgrade is a request to switch a connector to another release.
type Upgrade struct {
	Origin
	Allow []string `json:"allow,omitempty" maxItems:"100" doc:"Must name each permission that the new release adds"`
}

// Create installs a connector.
func (s *Service) Create(ctx context.Context, actor control.Actor, companyID string, in Draft) (Connector, error) {
	if err := actor.RequireCompany(ctx, s.Store, companyID); err != nil {
		return Connector{}, err
	}
	if err := actor.RequireOperator("install a connector"); err != nil {
		return Connector{}, err
	}
	if err := s.Host.CheckPermissions(in.Allow); err != nil {
		return Connector{}, err
	}
	r := record{options: in.Options}
	r.ID, r.CompanyID, r.Name = store.NewID(), companyID, in.Name
	if in.Name != "" { // check the name now, before a slow download
		if err := requireFreeName(ctx, s.Store.Queries, r); err != nil {
			return Connector{}, err
		}
	}
	fresh, runtime, err := s.install(ctx, r, in.Origin, StageOptions{}, func(release.Release) error { return nil })
	if err != nil {
		return Connector{}, err
	}
	c, err := control.Write(ctx, s.Store, actor, companyID, func(ctx context.Context, tx *store.Tx) (Connector, error) {
		r.Name, r.CreatedAt = cmp.Or(in.Name, fresh.Key[:min(len(fresh.Key), 64)]), tx.Now
		if err := r.setRelease(ctx, tx, actor, fresh, runtime); err != nil {
			return Connector{}, err
		}
		return s.save(ctx, tx, actor, r, "installed")
	})
	if err != nil {
		s.Host.Discard(r.ID, fresh)
	}
	return c, err
}

// Upgrade installs another release and makes it current. The replaced release is kept for Rollback.
func (s *Service) Upgrade(ctx context.Context, actor control.Actor, id string, in Upgrade) (Connector, error) {
	before, err := s.findToChange(ctx, actor, id)
	if err != nil {
		return Connector{}, err
	}
	if err := s.Host.CheckPermissions(in.Allow); err != nil {
		return Connector{}, err
	}
	in.Bin = cmp.Or(in.Bin, before.current.Bin)
	if in.With == nil {
		in.With = before.current.With
	}
	fresh, runtime, err := s.install(ctx, before, in.Origin, StageOptions{}, func(next release.Release) error {
		return before.checkUpgrade(next, in.Allow)
	})
	if err != nil {
		return Connector{}, err
	}
	return s.replace(ctx, actor, before, fresh, "upgraded", func(ctx context.Context, tx *store.Tx, r *record) error {
		if !fresh.Same(before.current) { // Repeating an upgrade must not overwrite the release that a rollback returns to.
			r.previous, r.PreviousRuntimeID = &before.current, r.RuntimeID
		}
		r.options.Allow = append(r.options.Allow, without(in.Allow, slices.Concat(fresh.Permissions, r.options.Allow))...)
		return r.setRelease(ctx, tx, actor, fresh, runtime)
	})
}

// checkUpgrade refuses an upgrade whose release is of a different connector, or asks for permissions that have not been granted.
func (r record) checkUpgrade(next release.Release, allow []string) error {
	if next.Key != r.current.Key {
		return fault.New(fault.Invalid, "that is a release of %s, not of %s; add it as a connector of its own", next.Key, r.current.Key)
	}
	if added := without(next.Permissions, slices.Concat(r.permissions(), allow)); len(added) > 0 {
		return fault.New(fault.Conflict, "the new release asks for more permissions; to give them, upgrade with --allow %s",
			strings.Join(added, " --allow "))
	}
	return nil
}

// Repair rebuilds the current release's files from its stored blobs.
func (s *Service) Repair(ctx context.Context, actor control.Actor, id string) (Connector, error) {
	before, err := s.findToChange(ctx, actor, id)
	if err != nil {
		return Connector{}, err
	}
	runtime, err := runtimeOf(ctx, s.Store.Queries, before.RuntimeID)
	if err == nil && (before.current.Scripts || runtime.Kind == release.Python) { // npm's scripts and uv run the interpreter
		err = runtime.Verify()
	}
	if err != nil {
		return Connector{}, err
	}
	fresh, err := s.Host.Repair(ctx, before.ID, before.current, runtime.Profile)
	if err != nil {
		return Connector{}, err
	}
	return s.replace(ctx, actor, before, fresh, "repaired", func(_ context.Context, _ *store.Tx, r *record) error {
		r.current = fresh
		return nil
	})
}

func without(all, known []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(known, item) })
}

// install writes a release's files to disk and chooses its runtime. It does not write to the database.
func (s *Service) install(
	ctx context.Context, r record, from Origin, how StageOptions, admit func(release.Release) error,
) (fresh release.Release, runtime Runtime, err error) {
	keys, err := s.trusted(ctx, r.CompanyID)
	if err != nil {
		return fresh, runtime, err
	}
	fresh, err = s.Host.Install(ctx, release.Request{
		ConnectorID: r.ID, Source: from.Source, Bin: from.Bin, Digest: from.Digest, Scripts: from.AllowScripts, DryRun: how.DryRun,
		With: from.With, Locks: how.Locks, Signature: from.Signature, RequireSignature: r.options.RequireSignature, Keys: keys,
		Accept: func(next release.Release) error {
			if err := admit(next); err != nil {
				return err
			}
			return next.CheckArguments(r.options.Args)
		},
		Runtime: func(needs release.Requirement) (_ release.Profile, err error) {
			runtime, err = s.chooseRuntime(ctx, r, from.Runtime, needs)
			return runtime.Profile, err
		},
	})
	return fresh, runtime, err
}

func (r *record) setRelease(ctx context.Context, tx *store.Tx, actor control.Actor, fresh release.Release, runtime Runtime) (err error) {
	r.current = fresh
	r.options.RequireSignature = r.options.RequireSignature || fresh.SignedBy != ""
	r.RuntimeID, err = ensureRuntimeStored(ctx, tx, actor, runtime)
	return err
}

// replace makes the newly installed release, fresh, the connector's current release. It fails if the connector has changed
// since the caller read the record before. On any failure it deletes the new release's files.
func (s *Service) replace(ctx context.Context, actor control.Actor, before record, fresh release.Release, verb string,
	apply func(context.Context, *store.Tx, *record) error,
) (Connector, error) {
	c, err := s.change(ctx, actor, before.ID, verb, func(ctx context.Context, tx *store.Tx, r *record) error {
		if r.Generation != before.Generation {
			return fault.New(fault.Conflict, "the connector was changed meanwhile; look at it, and try again")
		}
		return apply(ctx, tx, r)
	})
	if err != nil {
		s.Host.Discard(before.ID, fresh)
	}
	return c, err
}
